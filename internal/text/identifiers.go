package text

import (
	"iter"
	"strings"
	"unicode"
)

// Longer words are data, such as base64, and not names.
const maxIdentifier, maxReference = 80, 500

// Identifiers yields the words of s that are of use only if they are exact:
// URLs, paths, addresses, and ids such as A-1042. None holds white space.
func Identifiers(s string) iter.Seq[string] {
	if strings.HasPrefix(s, "{") || strings.HasPrefix(s, "[") {
		s = unescapeJSON.Replace(s)
	}
	return func(yield func(string) bool) {
		for field := range strings.FieldsFuncSeq(s, endsURL) {
			rest, url := cutURL(field)
			for word := range strings.FieldsFuncSeq(rest, endsWord) {
				if !identifiersOfWord(strings.Trim(word, "*"), yield) {
					return
				}
			}
			if url != "" && len(url) <= maxReference && !yield(url) {
				return
			}
		}
	}
}

var unescapeJSON = strings.NewReplacer(`\\`, `\`, `\n`, " ", `\r`, " ", `\t`, " ", `\"`, `"`, `\/`, "/", `\u0026`, "&")

func endsURL(r rune) bool {
	return r <= ' ' || strings.ContainsRune("\"`<>", r) || r > unicode.MaxASCII && (unicode.IsPunct(r) || unicode.IsSpace(r))
}

// cutURL splits a field where a URL starts, which may hold commas and brackets.
func cutURL(field string) (before, url string) {
	scheme := strings.Index(field, "://")
	if scheme < 0 {
		return field, ""
	}
	before = strings.TrimRightFunc(field[:scheme], isAlphanumeric)
	url = strings.TrimRight(field[len(before):], ".,:;!?'*]}")
	if strings.Count(url, ")") > strings.Count(url, "(") {
		url = strings.TrimSuffix(url, ")")
	}
	return before, url
}

// identifiersOfWord yields the identifiers in a word, and returns false if yield does.
func identifiersOfWord(word string, yield func(string) bool) bool {
	word = strings.TrimRight(word, ".:;!?")
	if len(word) <= maxReference && (isReference(word) || isPath(word)) {
		return yield(word)
	}
	// Chinese and Japanese put no space around an id.
	for part := range strings.FieldsFuncSeq(word, func(r rune) bool { return !isAlphanumeric(r) && !strings.ContainsRune("-_./:#+@", r) }) {
		part = strings.Trim(part, ".:")
		if isID(part) && !yield(part) {
			return false
		}
	}
	return true
}

func isPath(word string) bool {
	rooted := strings.HasPrefix(word, "/") || strings.HasPrefix(word, "./") || strings.HasPrefix(word, "~/") || strings.Contains(word, `:\`)
	return (rooted || strings.Count(word, "/") > 1) && strings.ContainsFunc(word, unicode.IsLetter)
}

// isID reports whether a word looks like an id: it has a digit and is not a short
// number, or it is in capitals with a dash or an underscore inside.
func isID(word string) bool {
	switch {
	case len(word) < 3 || len(word) > maxIdentifier:
		return false
	case strings.ContainsFunc(word, unicode.IsDigit):
		return len(word) > 3 || strings.Trim(word, "0123456789.") != ""
	}
	return strings.ContainsAny(strings.Trim(word, "-_"), "-_") && word == strings.ToUpper(word) && strings.ContainsFunc(word, unicode.IsLetter)
}

func isAlphanumeric(r rune) bool {
	return r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
}
