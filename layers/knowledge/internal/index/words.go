package index

import (
	"path"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/internal/document"
)

// Text is cut into words here, the same way for chunks and queries. FTS5 only
// stems them.

const maxLeadChars = 200

var stopWords = func() map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(`
		a about above after again all also am an and any are as at be because been before being between both but
		by can could did do does doing during each for from had has have having he her here him his how i if in
		into is it its itself me more most my no nor not of on or other our out over own s same she should so some
		such t than that the their them then there these they this those through to too under until up very was
		we were what when where which while who whom why will with would you your`) {
		set[word] = true
	}
	return set
}()

// indexedWords returns a chunk's words, and those that say what it is about:
// its heading's, or else its first sentence's.
func indexedWords(source string, chunk document.Chunk) (lead, body string) {
	lead = chunk.Heading
	body = chunk.Text
	if lead == "" {
		lead, _, _ = strings.Cut(text.Head(body, maxLeadChars), ". ")
	}
	name := chunk.Record
	if name == "" {
		name = strings.TrimSuffix(path.Base(source), path.Ext(source))
	}
	return strings.Join(words(lead, true), " "), strings.Join(words(name+" "+body, true), " ")
}

// words returns the searchable words of s. Scripts that put no spaces between
// words give every pair of neighbours, and with singles each ideograph too.
func words(s string, singles bool) []string {
	var found []string
	s = fold(s)
	for s != "" {
		first, _ := utf8.DecodeRuneInString(s)
		class := classOf(first)
		end := strings.IndexFunc(s, func(r rune) bool { return classOf(r) != class })
		if end < 0 {
			end = len(s)
		}
		switch class {
		case spaced:
			found = appendWord(found, s[:end])
		case unspaced:
			found = appendPairs(found, []rune(s[:end]), singles)
		}
		s = s[end:]
	}
	return found
}

// appendWord adds a word, and the parts of one such as parseHTTPHeader.
func appendWord(found []string, word string) []string {
	lower := strings.ToLower(word)
	if acronym := len(word) > 1 && lower != word && word == strings.ToUpper(word); acronym || !stopWords[lower] {
		found = append(found, lower) // "IT" and "WHO" are no stop words
	}
	if lower == word {
		return found
	}
	letters := []rune(word)
	start := 0
	for i := 1; i <= len(letters); i++ {
		if i == len(letters) && start > 0 || i < len(letters) && startsPart(letters, i) {
			if part := strings.ToLower(string(letters[start:i])); !stopWords[part] {
				found = append(found, part)
			}
			start = i
		}
	}
	return found
}

func startsPart(letters []rune, i int) bool {
	return unicode.IsUpper(letters[i]) &&
		(unicode.IsLower(letters[i-1]) || i+2 < len(letters) && unicode.IsLower(letters[i+1]))
}

func appendPairs(found []string, run []rune, singles bool) []string {
	ideograph := func(i int) bool { return i >= 0 && i < len(run) && unicode.Is(unicode.Han, run[i]) }
	for i := range run {
		// An ideograph between kana is a word by itself.
		if len(run) == 1 || ideograph(i) && (singles || !ideograph(i-1) && !ideograph(i+1)) {
			found = append(found, string(run[i]))
		}
		if i+1 < len(run) {
			found = append(found, string(run[i:i+2]))
		}
	}
	return found
}

type class int

const (
	separator class = iota
	spaced
	unspaced
)

var unspacedScripts = []*unicode.RangeTable{
	unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar,
}

func classOf(r rune) class {
	switch {
	case !unicode.IsLetter(r) && !unicode.IsNumber(r) && (r < utf8.RuneSelf || !unicode.IsMark(r)):
		return separator
	case r >= utf8.RuneSelf && (r == 'ー' || unicode.IsOneOf(unspacedScripts, r)):
		return unspaced
	}
	return spaced
}

// plainLetters spells the letters that Unicode does not decompose.
var plainLetters = strings.NewReplacer(
	"ß", "ss", "æ", "ae", "Æ", "Ae", "œ", "oe", "Œ", "Oe", "ø", "o", "Ø", "O",
	"ł", "l", "Ł", "L", "đ", "d", "Đ", "D", "ı", "i", "ς", "σ", "\u00ad", "")

// accents are the marks that writers may leave out: those of Latin, Greek and
// Cyrillic, the vowel points of Hebrew and Arabic, and variation selectors.
var accents = &unicode.RangeTable{R16: []unicode.Range16{
	{Lo: 0x0300, Hi: 0x036f, Stride: 1},
	{Lo: 0x05b0, Hi: 0x05bd, Stride: 1},
	{Lo: 0x064b, Hi: 0x0652, Stride: 1},
	{Lo: 0xfe00, Hi: 0xfe0f, Stride: 1},
}}

// fold removes accents, ligatures and differences of width.
func fold(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return s
	}
	return plainLetters.Replace(norm.NFC.String(strings.Map(func(r rune) rune {
		if unicode.Is(accents, r) {
			return -1
		}
		return r
	}, norm.NFKD.String(s))))
}
