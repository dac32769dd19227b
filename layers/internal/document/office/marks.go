package office

import (
	"cmp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A file says some things by layout or by font, which its letters alone would misstate:
// 10⁶ would be 106, and 5 μg would be 5 g.

var raiser = strings.NewReplacer(
	"0", "⁰", "1", "¹", "2", "²", "3", "³", "4", "⁴", "5", "⁵", "6", "⁶", "7", "⁷", "8", "⁸", "9", "⁹",
	"+", "⁺", "-", "⁻", "−", "⁻", "–", "⁻")

// raisedNumber returns the text of a run that is a number in superscript, or else "".
func raisedNumber(run *node) string {
	format := run.at("rPr")
	isRaised := format.at("vertAlign").attr("val") == "superscript" || format.intAttr("baseline", 0) > 0
	content := run.at("t").content()
	if !isRaised || len(run.children) != 2 || strings.Trim(content, "0123456789+-−–,. ") != "" {
		return ""
	}
	return raiser.Replace(content)
}

// The font Symbol has these in the places of a to z and A to Z.
var (
	smallGreek   = []rune("αβχδεφγηιϕκλμνοπθρστυϖωξψζ")
	capitalGreek = []rune("ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ")
)

var (
	symbolSigns = map[rune]rune{
		0x2D: '−', 0xA2: '′', 0xA3: '≤', 0xA5: '∞', 0xAC: '←', 0xAE: '→', 0xB0: '°', 0xB1: '±', 0xB3: '≥',
		0xB4: '×', 0xB7: '•', 0xB8: '÷', 0xB9: '≠', 0xBB: '≈', 0xD2: '®', 0xD3: '©', 0xD4: '™', 0xD6: '√',
	}
	wingdings = map[rune]rune{0x6F: '☐', 0xA8: '☐', 0xE0: '→', 0xFB: '✗', 0xFC: '✓', 0xFD: '☒', 0xFE: '☑'}
)

// symbol returns a character that Word gives by its place in a font. One that is not
// known is U+FFFD, so that a reader sees that something stood there.
func symbol(n *node) rune {
	code, _ := strconv.ParseUint(n.attr("char"), 16, 16) // no font has anything at 0
	place := rune(code) &^ 0xF000
	switch font := n.attr("font"); {
	case font == "Wingdings":
		return cmp.Or(wingdings[place], utf8.RuneError)
	case font != "Symbol":
		return utf8.RuneError
	case place >= 'a' && place <= 'z':
		return smallGreek[place-'a']
	case place >= 'A' && place <= 'Z':
		return capitalGreek[place-'A']
	case strings.ContainsRune(" %()+,./0123456789<=>[]", place):
		return place
	}
	return cmp.Or(symbolSigns[place], utf8.RuneError)
}

// checkBox returns the box of a form's field.
func checkBox(n *node) rune {
	if isOn(cmp.Or(n.at("checked"), n.at("default"))) {
		return '☒'
	}
	return '☐'
}

// equationMarks returns what stands before and after a part of an equation when that is
// written on one line. Any other element has neither.
func equationMarks(n *node) (before, after string) {
	setting := func(fallback string, path ...string) string {
		if given := n.at(path...); given != nil {
			return given.attr("val")
		}
		return fallback
	}
	if len(n.children) == 0 {
		return "", ""
	}
	switch n.name {
	case "num":
		return "(", ")/"
	case "den":
		return "(", ")"
	case "sup":
		return "^(", ")"
	case "sub":
		return "_(", ")"
	case "rad":
		return "√(", ")"
	case "deg":
		return "root ", " of "
	case "d":
		return setting("(", "dPr", "begChr"), setting(")", "dPr", "endChr")
	case "nary":
		return setting("∫", "naryPr", "chr"), ""
	}
	return "", ""
}
