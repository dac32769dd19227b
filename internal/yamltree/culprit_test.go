package yamltree_test

import (
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
)

func TestQuestionMarksAndColonsInBracketsAreText(t *testing.T) {
	for source, want := range map[string]string{
		"{description: Is it urgent?}":               `{"description":"Is it urgent?"}`,
		"[echo, :8080, ::1, :, ?a=1, ?, a ? b]":      `["echo",":8080","::1",":","?a=1","?","a ? b"]`,
		"{url: http://x/?a=1, port: :80, q: Quoi ?}": `{"url":"http://x/?a=1","port":":80","q":"Quoi ?"}`,
		"[x, # why?\n :80]":                          `["x",":80"]`,
		// These have always been read so.
		"? a\n: b?":                  `{"a":"b?"}`,
		"{? a : b, 'c' :1}":          `{"a":"b","c":1}`,
		"a?: |\n  why?\n  :x\n":      `{"a?":"why?\n:x\n"}`,
		"[\"\\uFDD0?\", '\ufdd1 ?']": "[\"\ufdd0?\",\"\ufdd1 ?\"]",
	} {
		rig.Equal(t, read(source), want)
	}
}

func TestAnErrorNamesTheCharacterAtFault(t *testing.T) {
	for source, want := range map[string]string{
		"a: {q: Why?, d: Note: this}": `1:21: inside brackets YAML takes this ":" for the end of a key`,
		"a: {é: 'x[', p: ^[a-z]+$}":   `1:18: inside brackets YAML takes this "[" for its own syntax`,
		"a: {p: ^a{2}$}":              `1:10: inside brackets YAML takes this "{" for its own syntax`,
		"a: [x, - y]":                 `1:8: inside brackets a value cannot start with "-"`,
		"a: [sh, -c, > out]":          `1:13: inside brackets a value cannot start with ">"`,
		"a: {d: |\n  x}":              `1:8: inside brackets a value cannot start with "|"`,
		"a: [a, !b]":                  `1:8: inside brackets a value cannot start with "!"`,
		"a: [a, #b]\nc: 1":            `1:8: this "#" starts a comment`,
		"a: {d: order #5}\nc: 1":      `1:14: this "#" starts a comment`,
		`a: ["a" "b"]`:                `1:9: a comma is missing here`,
		"a: [a,, b]":                  `1:7: no value stands before this comma`,
		"a: [a, b]]":                  `1:10: this "]" closes nothing`,
		`a: "Hi" she said`:            `1:9: text follows the closing quote`,
		"a: {d: 'It's'}":              `1:11: an apostrophe ends this text`,
		"a: [file] [mode]":            `1:4: YAML takes a value that starts with "[" for a list`,
		"- {name} is here":            `1:3: YAML takes a value that starts with "{" for a list or a mapping`,
		"a: > 5":                      `1:4: after ">" the text starts on the next line`,
		"a: - x":                      `1:4: a value cannot start with "-"`,
		"a: as follows:":              `1:14: a value cannot end with ":"`,
		"a: [a, b\nc: 1":              `1:1: did not find expected ',' or ']'; a bracket is not closed`,
	} {
		if got := read(source); !strings.HasPrefix(got, "f:"+want) {
			t.Errorf("%q: got %s, want %s", source, got, want)
		}
	}
}
