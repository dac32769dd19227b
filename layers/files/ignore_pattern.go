package files

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// namedClasses has the ranges of each class such as [:digit:], each as its first and last character.
var namedClasses = map[string]string{
	"alnum": "09AZaz", "alpha": "AZaz", "blank": "  \t\t", "cntrl": "\x01\x1f\x7f\x7f", "digit": "09", "graph": "!~",
	"lower": "az", "print": " ~", "punct": "!/:@[`{~", "space": "  \t\n\r\r", "upper": "AZ", "xdigit": "09AFaf",
}

// asGlob rewrites a pattern of git's for doublestar, to which braces are special, and
// which has no named classes. It reports false for one that git matches with nothing.
func asGlob(pattern string) (string, bool) {
	var glob strings.Builder
	for pattern != "" {
		used := 1
		switch pattern[0] {
		case '\\':
			used = min(2, len(pattern))
			glob.WriteString(pattern[:used])
		case '*': // to git, more than two are the same as two
			used = len(pattern) - len(strings.TrimLeft(pattern, "*"))
			glob.WriteString(pattern[:min(used, 2)])
		case '{', '}':
			glob.WriteString(`\` + pattern[:1])
		case '[':
			var set string
			set, used = bracketSet(pattern)
			if used == 0 {
				return "", false
			}
			glob.WriteString(set)
		default:
			glob.WriteByte(pattern[0])
		}
		pattern = pattern[used:]
	}
	return glob.String(), true
}

// bracketSet rewrites the set in brackets that a pattern starts with, as a list of ranges.
// It also returns the length of that, which is 0 if it is malformed. In git, unlike in
// doublestar, no set matches a slash.
func bracketSet(pattern string) (string, int) {
	var set strings.Builder
	rest := pattern[1:]
	if strings.HasPrefix(rest, "!") || strings.HasPrefix(rest, "^") {
		set.WriteString("[!/-/")
		rest = rest[1:]
	} else {
		set.WriteString("[\x00-\x00") // no name has this, and a set must not be empty
	}
	for rest != "" {
		name, isNamed := className(rest)
		if isNamed {
			ranges, isKnown := namedClasses[name]
			if !isKnown {
				return "", 0
			}
			for i := 0; i < len(ranges); i += 2 {
				writeRange(&set, rune(ranges[i]), rune(ranges[i+1]))
			}
			rest = rest[len("[::]")+len(name):]
		} else {
			var first, last rune
			first, last, rest = cutRange(rest)
			writeRange(&set, first, max(first, last))
		}
		if strings.HasPrefix(rest, "]") {
			return set.String() + "]", len(pattern) - len(rest) + 1
		}
	}
	return "", 0
}

// cutRange reads the range, such as a-z, or the single character that s starts with.
func cutRange(s string) (first, last rune, rest string) {
	first, rest = cutCharacter(s)
	if !strings.HasPrefix(rest, "-") || strings.HasPrefix(rest, "-]") {
		return first, first, rest
	}
	last, rest = cutCharacter(rest[1:])
	return first, last, rest
}

func cutCharacter(s string) (rune, string) {
	s = strings.TrimPrefix(s, `\`)
	c, size := utf8.DecodeRuneInString(s)
	return c, s[size:]
}

// writeRange writes the parts of a range that lie before and after the slash.
func writeRange(set *strings.Builder, first, last rune) {
	if first < '/' {
		fmt.Fprintf(set, `\%c-\%c`, first, min(last, '/'-1))
	}
	if last > '/' {
		fmt.Fprintf(set, `\%c-\%c`, max(first, '/'+1), last)
	}
}

// className returns "digit" for a text that starts with [:digit:].
func className(s string) (string, bool) {
	const longest = 4096 // keeps the time for a long line linear
	rest, isOpened := strings.CutPrefix(s[:min(len(s), longest)], "[:")
	if !isOpened {
		return "", false
	}
	inside, _, isClosed := strings.Cut(rest, "]")
	name, isClass := strings.CutSuffix(inside, ":")
	return name, isClosed && isClass
}
