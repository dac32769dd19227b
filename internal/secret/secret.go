// Package secret keeps known secret values out of text.
package secret

import (
	"encoding/json"
	"net/url"
	"slices"
	"strings"
)

// Mask stands in for a secret.
const Mask = "[redacted]"

// Shorter values, such as the 1 of DEBUG=1, would match innocent text.
const minLength = 8

// A Set holds secrets, longest first. The zero value holds none.
type Set []string

// Most encoders of JSON leave these as they are.
var unescapeHTML = strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0026`, "&")

// With returns s and the given values, each also as JSON and a URL spell it.
func (s Set) With(values ...string) Set {
	s = slices.Clone(s)
	for _, value := range values {
		if value = strings.TrimSpace(value); len(value) >= minLength {
			quoted, _ := json.Marshal(value) // a string always encodes
			escaped := string(quoted[1 : len(quoted)-1])
			s = append(s, value, escaped, unescapeHTML.Replace(escaped), url.QueryEscape(value), url.PathEscape(value))
		}
	}
	slices.SortFunc(s, func(a, b string) int {
		if len(a) != len(b) {
			return len(b) - len(a)
		}
		return strings.Compare(a, b)
	})
	return slices.Compact(s)
}

// Redact masks every secret in text.
func (s Set) Redact(text string) string {
	for _, value := range s {
		text = strings.ReplaceAll(text, value, Mask)
	}
	return text
}

// RedactJSON masks every secret in a JSON value, which stays valid.
func (s Set) RedactJSON(value json.RawMessage) json.RawMessage {
	if len(s) == 0 {
		return value
	}
	text := s.Redact(string(value))
	if text == string(value) {
		return value
	}
	if !json.Valid([]byte(text)) { // the secret was a bare number
		text = `{"value":"` + Mask + `"}`
	}
	return json.RawMessage(text)
}

// A Stream redacts text that arrives in pieces.
type Stream struct {
	Set  Set
	held string
}

// Next returns what can be shown of the text so far. It holds back an ending
// that may turn out to be the start of a secret.
func (s *Stream) Next(piece string) string {
	if len(s.Set) == 0 {
		return piece
	}
	text := s.held + piece
	keep := len(text)
	for i := max(0, len(text)-len(s.Set[0])+1); i < len(text) && keep == len(text); i++ {
		for _, value := range s.Set {
			if len(value) > len(text)-i && strings.HasPrefix(value, text[i:]) {
				keep = i
			}
		}
	}
	for before := -1; before != keep; { // never cut through a whole secret, and they may overlap
		before = keep
		for _, value := range s.Set {
			from := max(0, keep-len(value)+1)
			if i := strings.Index(text[from:], value); i >= 0 && from+i < keep {
				keep = from + i
			}
		}
	}
	s.held = text[keep:]
	return s.Set.Redact(text[:keep])
}

// Flush returns what was held back, at the end of the text.
func (s *Stream) Flush() string {
	rest := s.Set.Redact(s.held)
	s.held = ""
	return rest
}
