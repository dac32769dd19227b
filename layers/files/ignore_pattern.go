package files

import "strings"

// namedClasses has the ranges of each class such as [:digit:].
var namedClasses = map[string]string{
	"alnum": "0-9A-Za-z", "alpha": "A-Za-z", "blank": " \t", "cntrl": "\x01-\x1f\x7f", "digit": "0-9", "graph": `\!-~`,
	"lower": "a-z", "print": " -~", "punct": "\\!-/:-@\\[-`\\{-~", "space": " \t\n\r", "upper": "A-Z", "xdigit": "0-9A-Fa-f",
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

// bracketSet rewrites the set in brackets that a pattern starts with. It also returns
// the length of that, which is 0 if it is malformed.
func bracketSet(pattern string) (string, int) {
	var set strings.Builder
	first := 1
	if strings.HasPrefix(pattern, "[!") || strings.HasPrefix(pattern, "[^") {
		first = 2
	}
	set.WriteString(pattern[:first])
	for i := first; i < len(pattern); i++ {
		name, isNamed := className(pattern[i:])
		switch {
		case isNamed && namedClasses[name] == "":
			return "", 0
		case isNamed:
			set.WriteString(namedClasses[name])
			i += len("[::]") + len(name) - 1
		case pattern[i] == '\\' && i+1 < len(pattern):
			set.WriteString(pattern[i : i+2])
			i++
		case pattern[i] == ']' && i == first:
			set.WriteString(`\]`)
		case pattern[i] == ']':
			return set.String() + "]", i + 1
		default:
			set.WriteByte(pattern[i])
		}
	}
	return "", 0
}

// className returns "digit" for a text that starts with [:digit:].
func className(s string) (string, bool) {
	const longest = len("[:xdigit:]")
	rest, isOpened := strings.CutPrefix(s[:min(len(s), longest)], "[:")
	name, _, isClosed := strings.Cut(rest, ":]")
	return name, isOpened && isClosed
}
