package server

import (
	"encoding/base64"
	"encoding/json"
	"html"
	"math/rand/v2"
	"net/url"
	"regexp"
	"strings"
	"testing"
)

// leakLength is how many characters of a secret in a row count as a leak.
const leakLength = 14

// A planter makes secrets of several shapes and texts that are full of them, and
// finds what is left of them afterwards.
type planter struct {
	random  *rand.Rand
	pieces  []string        // the secrets, with a key file's lines one by one
	windows map[string]bool // every run of leakLength bytes in them
}

// newPlanter puts its secrets into the variables KEY, PASSWORD and PEM.
func newPlanter(t *testing.T) *planter {
	p := &planter{random: rand.New(rand.NewPCG(1, 2)), windows: map[string]bool{}}
	key := p.word(16) + "/" + p.word(6) + "+" + p.word(16)
	password := p.word(15) + `"ä& <\` + p.word(15)
	lines := []string{p.word(64), p.word(30) + "/" + p.word(33), p.word(20) + "=="}
	t.Setenv("KEY", key)
	t.Setenv("PASSWORD", password)
	t.Setenv("PEM", "-----BEGIN PRIVATE KEY-----\n"+strings.Join(lines, "\n")+"\n-----END PRIVATE KEY-----\n")
	p.pieces = append([]string{key, password}, lines...)
	for _, piece := range p.pieces {
		for i := range len(piece) - leakLength + 1 {
			p.windows[piece[i:i+leakLength]] = true
		}
	}
	return p
}

func (p *planter) word(length int) string {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	word := make([]byte, length)
	for i := range word {
		word[i] = letters[p.random.IntN(len(letters))]
	}
	return string(word)
}

func asJSON(v any) string { return string(must(json.Marshal(v))) }

var echoes = []func(string) string{
	func(s string) string { return s },
	func(s string) string { return s },
	func(s string) string { return strings.NewReplacer("/", `\/`, "+", `\u002B`).Replace(asJSON(s)) },
	func(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "%2F", "%2f") },
	func(s string) string { return strings.ReplaceAll(html.EscapeString(s), "/", "&#x2F;") },
	func(s string) string { return base64.StdEncoding.EncodeToString([]byte("user:" + s)) },
}

// text returns about so many bytes of little but secrets, so that wherever it is
// cut, a secret is likely to be.
func (p *planter) text(size int) string {
	var text strings.Builder
	text.WriteString("otter")
	for text.Len() < size {
		piece := p.pieces[p.random.IntN(len(p.pieces))]
		echo := echoes[p.random.IntN(len(echoes))]
		text.WriteString(" " + echo(piece))
		if p.random.IntN(20) == 0 {
			text.WriteString("\notter")
		}
	}
	return text.String()
}

var base64Run = regexp.MustCompile(`[A-Za-z0-9+/]{20,}`)

// readings returns a text without the padding of UTF-16, and the same of all the
// base64 in it.
func readings(text string) []string {
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\x00", ""), "\uFFFD", "")
	all := []string{text}
	for _, run := range base64Run.FindAllString(text, -1) {
		for start := range 4 {
			decoded, _ := base64.RawStdEncoding.DecodeString(run[start:]) // it returns all before a stray last character
			all = append(all, readings(string(decoded))...)
		}
	}
	return all
}

// leak returns the surroundings of a part of a secret in a text, or "".
func (p *planter) leak(text string) string {
	for i := range len(text) - leakLength + 1 {
		if p.windows[text[i:i+leakLength]] {
			return text[max(0, i-80):min(len(text), i+80)]
		}
	}
	return ""
}
