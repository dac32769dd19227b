package text

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Head returns the first n characters of s.
func Head(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for i := range s {
		n--
		if n < 0 {
			return s[:i]
		}
	}
	return s
}

// Tail returns the last n characters of s.
func Tail(s string, n int) string {
	i := len(s)
	for ; n > 0 && i > 0; n-- {
		_, size := utf8.DecodeLastRuneInString(s[:i])
		i -= size
	}
	return s[i:]
}

// Cut keeps the head and the tail of s, about limit characters in all. A marker
// between them says how much was kept and lists the files and URLs that the
// middle mentioned.
func Cut(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	total := utf8.RuneCountInString(s)
	if total <= limit {
		return s
	}
	head := Head(s, limit*2/3)
	tail := Tail(s, limit/3)
	// The search starts and ends on word boundaries, so that a reference that
	// is cut in two is listed whole.
	from := strings.LastIndexFunc(head, endsWord) + 1
	to := len(s) - len(tail) + strings.IndexFunc(tail+" ", endsWord)
	note := ""
	if refs := References(s[from:to], max(limit/10, 200)); len(refs) > 0 {
		note = "; the rest mentions " + strings.Join(refs, " ")
	}
	return fmt.Sprintf("%s\n[cut: kept %d of %d characters%s]\n%s", head, limit*2/3+limit/3, total, note, tail)
}

// References lists the distinct URLs and file paths in s, in order, up to
// budget bytes of them.
func References(s string, budget int) []string {
	var refs []string
	seen := map[string]bool{}
	for word := range strings.FieldsFuncSeq(s, endsWord) {
		if strings.IndexByte(word, '.') < 0 && strings.IndexByte(word, '/') < 0 { // most words end here
			continue
		}
		if colon := strings.IndexByte(word, ':'); colon > 1 && !strings.Contains(word, "://") {
			if isReference(word[:colon]) { // main.go:12:7, as compilers and grep write it
				word = word[:colon]
			}
		}
		word = strings.TrimRight(word, ".,:;!?")
		if len(word) > budget || seen[word] || !isReference(word) {
			continue
		}
		seen[word] = true
		refs = append(refs, word)
		budget -= len(word) + 1
	}
	return refs
}

func endsWord(r rune) bool {
	switch r {
	case '"', '\'', '`', '<', '>', '(', ')', '[', ']', '{', '}', ',', '|':
		return true
	}
	return r <= ' '
}

func isReference(word string) bool {
	if strings.Contains(word, "://") {
		return true
	}
	if slash := strings.IndexByte(word, '/'); slash == 0 && strings.Count(word, "/") > 1 && len(word) > 4 {
		return true
	}
	dot := strings.LastIndexByte(word, '.')
	extension := word[dot+1:]
	least := 2 // or "e.g" and "a.m" would count
	if strings.ContainsAny(word, `/\`) {
		least = 1
		extension = strings.ToLower(extension)
	}
	return dot > 1 && len(extension) >= least && len(extension) <= 5 && unicode.IsLower(rune(extension[0])) &&
		!strings.ContainsFunc(extension, func(r rune) bool { return !unicode.IsLower(r) && !unicode.IsDigit(r) })
}
