package jsonscan

import (
	"encoding/json"
	"strings"
	"testing"
)

var cases = []struct{ written, decoded, replaced string }{
	{`cat in "C:\new" [sic]`, `cat in "C:\new" [sic]`, `"x" in "C:\new" [sic]`},
	{`{"a": "1\ncat", "\u00fc": [7, true]}`, "{\"a\": \"1\ncat\", \"ü\": [7, true]}", `{"a": "1\n\"x\"", "\u00fc": ["seven", true]}`},
	{"cat\n```json\n[\"\\u0063at\"]\n```", "cat\n```json\n[\"cat\"]\n```", "\"x\"\n```json\n[\"\\\"x\\\"\"]\n```"},
	{`"\u0063at"`, `"cat"`, `"\"x\""`},
	{`["[\"\\u0063at\"]"]`, `["["cat"]"]`, `["[\"\\\"x\\\"\"]"]`},
	{`["\u0063at", "cat is cu`, `["cat", "cat is cu`, `["\"x\"", ""x" is cu`},
}

func TestValuesAreReadAndReplacedWhereverTheJSONStands(t *testing.T) {
	for _, c := range cases {
		if got := Decoded(c.written); got != c.decoded {
			t.Errorf("Decoded(%q) = %q, want %q", c.written, got, c.decoded)
		}
		if got := Replace(c.written, strings.NewReplacer("cat", `"x"`, "7", "seven").Replace); got != c.replaced {
			t.Errorf("Replace(%q) = %q, want %q", c.written, got, c.replaced)
		}
	}
}

func FuzzReplaceKeepsWhatItDoesNotChange(f *testing.F) {
	for _, c := range cases {
		f.Add(c.written)
	}
	f.Fuzz(func(t *testing.T, written string) {
		if got := Replace(written, func(value string) string { return value }); got != written {
			t.Errorf("%q became %q", written, got)
		}
		changed := Replace(written, func(value string) string { return strings.ReplaceAll(value, "a", `"\`) })
		if IsDocument(written) && json.Valid([]byte(written)) && !json.Valid([]byte(changed)) {
			t.Errorf("%q became %q, which is not valid", written, changed)
		}
	})
}
