package yamltree

import (
	"strings"

	"gopkg.in/yaml.v3"
)

// Inside brackets, yaml.v3 takes every ? for the mark of a key, and a : at the start of a
// value for the mark of a value. In YAML 1.2 they are text, as in {description: Why?} and
// [echo, :8080]. So the library is given stand-ins, which Unicode reserves for a program's
// own use. Each is one character, so columns stay true.
const (
	hiddenQuestion = "\ufdd0"
	hiddenColon    = "\ufdd1"
)

var revealer = strings.NewReplacer(hiddenQuestion, "?", hiddenColon, ":")

// hideIndicators replaces each ? and : that is text and that the library may misread. It
// need not know whether one is in quotes or in a comment, since all are put back.
func hideIndicators(source string) (hidden string, changed bool) {
	var out strings.Builder
	copied := 0
	for i := range len(source) {
		var standIn string
		switch {
		case source[i] == '?' && !marksKey(source[:i], source[i+1:]):
			standIn = hiddenQuestion
		case source[i] == ':' && startsText(source[:i], source[i+1:]):
			standIn = hiddenColon
		default:
			continue
		}
		out.WriteString(source[copied:i])
		out.WriteString(standIn)
		copied = i + 1
	}
	if copied == 0 || hasStandIns(source) {
		return source, false
	}
	out.WriteString(source[copied:])
	return out.String(), true
}

// hasStandIns reports whether a text may have such characters of its own, also as escapes.
func hasStandIns(source string) bool {
	lower := strings.ToLower(source)
	return strings.ContainsAny(source, hiddenQuestion+hiddenColon) || strings.Contains(lower, `\ufdd`) || strings.Contains(lower, `\u0000fdd`)
}

// marksKey reports whether a ? between two texts may be YAML's mark of a key.
func marksKey(before, after string) bool {
	if after != "" && !startsWithAny(after, " \t\r\n") {
		return false
	}
	before = strings.TrimRight(before, " \t")
	return before == "" || endsWithAny(before, "\r\n[{,-?:")
}

// startsText reports whether a : between two texts is the first character of a word.
func startsText(before, after string) bool {
	if after == "" || startsWithAny(after, " \t\r\n[{") || !endsWithAny(before, " \t\n[,") {
		return false
	}
	before = strings.TrimRight(before, " \t\r\n")
	if startsWithAny(after, ",]}") { // alone, it is text only where no key precedes it
		return endsWithAny(before, "[,:")
	}
	return !endsWithAny(before, `"']}`) // as in {"a" :1}
}

func startsWithAny(text, chars string) bool {
	return text != "" && strings.IndexByte(chars, text[0]) >= 0
}

func endsWithAny(text, chars string) bool {
	return text != "" && strings.IndexByte(chars, text[len(text)-1]) >= 0
}

// revealIndicators puts back what hideIndicators has replaced.
func revealIndicators(node *yaml.Node) {
	node.Value = revealer.Replace(node.Value)
	for _, inner := range node.Content {
		revealIndicators(inner)
	}
}
