package yamltree_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/compose/compose/internal/yamltree"
)

func TestAnOffsetInAScalarHasALineAndColumn(t *testing.T) {
	tests := []struct{ name, source, want string }{
		{"plain", "k: ab X", "1:7"},
		{"plain over lines", "k: ab\n  cd\n\n   X", "4:4"},
		{"wide characters", "k: 日本 X", "1:7"},
		{"single quotes", "k: 'it''s X'", "1:11"},
		{"double quotes", `k: "a\n\"\u00e9\x41\\ X"`, "1:23"},
		{"an escaped line break", "k: \"a\\\n   b\\ X\"", "2:7"},
		{"literal block", "k: | # a comment\n  one\n    two X\n", "3:9"},
		{"folded block", "k: >-\n  one\n\n  # X\n", "4:5"},
		{"anchor and tag", "k: &a !!str 'a X'", "1:16"},
		{"alias", "a: &a b X\nk: *a", "1:9"},
		{"in braces", "{a: b, k: \"X\"}", "1:12"},
		{"JSON", `{"k":` + "\n" + ` "\ud83d\ude00\/X"}`, "2:17"},
		{"Windows line ends", "a: b\r\nk: |\r\n  c\r\n  X\r\n", "4:3"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			root, err := yamltree.Parse("f", []byte(test.source))
			if err != nil {
				t.Fatal(err)
			}
			node := root.Field("k").Value
			pos := node.PosOf(strings.Index(node.Text, "X"))
			if got := fmt.Sprintf("%d:%d", pos.Line, pos.Column); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}
