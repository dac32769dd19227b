// Package secret keeps known secret values out of text.
//
// A secret is found as it is, in base64, and with any of its characters escaped
// as JSON, a URL, HTML or XML would. The time that this takes is linear in the
// length of the text, though a byte costs more where it stands in a run of one
// character that a secret also has. Masking a text twice is the same as masking it once.
package secret

import (
	"cmp"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/compose/compose/internal/lazy"
)

// Mask stands in for a secret.
const Mask = "[redacted]"

const (
	// Shorter values, such as the 1 of DEBUG=1, would match innocent text.
	minLength = 8
	// A line of a longer secret is a secret of its own from this length on.
	minLineLength = 12
)

// A Set holds secrets, longest first. The zero value holds none. Any number of
// goroutines may use one at once.
type Set []string

// With returns s and the given values. Of a value that has several lines it also
// adds each substantial line, since tools show lines one by one.
func (s Set) With(values ...string) Set {
	s = slices.Clone(s)
	for _, value := range values {
		value = strings.TrimSpace(value)
		if len(value) >= minLength {
			s = append(s, commonSpellings(value)...)
			s = append(s, substantialLines(value)...)
		}
	}
	slices.SortFunc(s, func(a, b string) int {
		return cmp.Or(len(b)-len(a), strings.Compare(a, b))
	})
	return slices.Compact(s)
}

// TooShort reports whether [Set.With] leaves out a value that is not blank.
func TooShort(value string) bool {
	length := len(strings.TrimSpace(value))
	return length > 0 && length < minLength
}

// Most encoders of JSON leave these as they are.
var unescapeHTML = strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0026`, "&")

// commonSpellings returns a value as it is, and as JSON and a URL usually spell
// it. A set lists these for the layers of other authors, which search for its
// items as plain text, and so that they are found inside base64 too.
func commonSpellings(value string) []string {
	quoted, _ := json.Marshal(value) // a string always encodes
	escaped := string(quoted[1 : len(quoted)-1])
	return []string{value, escaped, unescapeHTML.Replace(escaped), url.QueryEscape(value), url.PathEscape(value)}
}

// A key in a variable often has \n for its line breaks. A mask counts as a break
// too, because no search looks across one.
var lineBreak = lazy.Regexp(`[\r\n]|\\[rn]|` + regexp.QuoteMeta(Mask))

// substantialLines leaves out short lines, and those that every PEM file has.
func substantialLines(value string) []string {
	var lines []string
	for _, line := range lineBreak().Split(value, -1) {
		line = strings.TrimSpace(line)
		isArmor := strings.Contains(line, "-----BEGIN ") || strings.Contains(line, "-----END ")
		if len(line) >= minLineLength && !isArmor {
			lines = append(lines, line)
		}
	}
	return lines
}

// Redact masks every secret in text. Secrets that overlap share one mask.
func (s Set) Redact(text string) string {
	if len(s) == 0 {
		return text
	}
	stream := Stream{Set: s}
	return stream.mask(text, false)
}

// RedactStart is Redact for a text whose rest was not read. It drops an ending
// that may be the start of a secret.
func (s Set) RedactStart(text string) string {
	stream := Stream{Set: s}
	return stream.Next(text)
}

// RedactJSON masks every secret in a JSON value, which stays valid.
func (s Set) RedactJSON(value json.RawMessage) json.RawMessage {
	if len(s) == 0 {
		return value
	}
	text := string(value)
	masked := s.Redact(text)
	if masked == text {
		return value
	}
	if !json.Valid([]byte(masked)) { // the secret was not inside a string: a bare number, say
		masked = `{"value":"` + Mask + `"}`
	}
	return json.RawMessage(masked)
}
