// Package jsonscan reads and changes the values of the JSON in a text. The JSON may be
// the whole text, stand amid prose, be cut short, or be inside a JSON string.
package jsonscan

import (
	"encoding/json"
	"iter"
	"strings"

	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/internal/schema"
)

// IsDocument reports whether a text is one JSON object, array or string.
func IsDocument(text string) bool {
	text = strings.TrimSpace(text)
	return text != "" && strings.ContainsAny(text[:1], `{["`) && json.Valid([]byte(text))
}

// HoldsDocument reports whether a text is a document, or has a JSON string in it.
func HoldsDocument(text string) bool {
	for p := range pieces(text) {
		if p.kind == quoted {
			return true
		}
	}
	return IsDocument(text)
}

// Decoded returns a text with the content of each JSON string between its quotation
// marks, free of escapes. It is for reading, and may no longer parse.
func Decoded(text string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	var out strings.Builder
	for p := range pieces(text) {
		switch {
		case p.kind != quoted:
			out.WriteString(p.written)
		case IsDocument(p.value):
			out.WriteString(`"` + Decoded(p.value) + `"`)
		default:
			out.WriteString(`"` + p.value + `"`)
		}
	}
	return out.String()
}

// Replace calls change with each key, decoded string, number and stretch of prose, in
// order, and returns the text with the results in their place. Valid JSON stays valid:
// a number that is changed becomes a string.
func Replace(text string, change func(string) string) string {
	var out strings.Builder
	for p := range pieces(text) {
		changed := p.value
		switch {
		case p.kind == quoted && IsDocument(p.value):
			changed = Replace(p.value, change)
		case p.kind != syntax:
			changed = change(p.value)
		}

		switch {
		case changed == p.value:
			out.WriteString(p.written)
		case p.kind == prose:
			out.WriteString(changed)
		default:
			encoded, _ := schema.Encode(changed) // a string always encodes
			out.Write(encoded)
		}
	}
	return out.String()
}

type kind int

const (
	prose  kind = iota
	syntax      // punctuation, white space, true, false and null
	quoted
	number
)

// A piece is a stretch of a text. All the pieces together are the text.
type piece struct {
	kind    kind
	written string
	value   string // decoded; empty for syntax
}

// opening ends with the first character of what may be JSON. A string on its own counts
// only at the start of a line or a code fence, since prose has quotations too.
var opening = lazy.Regexp("[{[]|(?m:^[\ufeff`~ \t]*(?i:json)?[ \t]*\")")

func pieces(text string) iter.Seq[piece] {
	return func(yield func(piece) bool) {
		done := 0 // the text before this index has been yielded
		for from := 0; from < len(text); {
			match := opening().FindStringIndex(text[from:])
			if match == nil {
				break
			}
			start := from + match[1] - 1
			found, length := readJSON(text[start:])
			from = start + max(length, 1)
			if len(found) == 0 {
				continue
			}
			if before := text[done:start]; before != "" && !yield(piece{prose, before, before}) {
				return
			}
			for _, p := range found {
				if !yield(p) {
					return
				}
			}
			done = from
		}
		if rest := text[done:]; rest != "" {
			yield(piece{prose, rest, rest})
		}
	}
}

// readJSON reads the value that a text starts with, as far as it is valid. It returns
// the length that it has read, and the pieces unless that is no more than punctuation.
func readJSON(text string) (found []piece, length int) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	done := 0 // the text before this index is in found
	add := func(k kind, value string, end int) {
		written := strings.TrimLeft(text[length:end], " \t\r\n,:")
		found = append(found, piece{kind: syntax, written: text[done : end-len(written)]}, piece{k, written, value})
		done = end
	}
	for depth := 0; length == 0 || depth > 0; {
		token, err := decoder.Token()
		if err != nil {
			break
		}
		end := int(decoder.InputOffset())
		switch token := token.(type) {
		case string:
			add(quoted, token, end)
		case json.Number:
			add(number, token.String(), end)
		case json.Delim:
			if token == '{' || token == '[' {
				depth++
			} else {
				depth--
			}
		}
		length = end
	}
	if len(found) > 0 {
		found = append(found, piece{kind: syntax, written: text[done:length]})
	}
	return found, length
}
