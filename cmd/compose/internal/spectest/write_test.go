package spectest

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/spec"
)

func TestACaseThatIsWrittenReadsBackAsItWas(t *testing.T) {
	for _, text := range []string{
		"yes", "null", "true", "2.40", "1e400", "0755", " outer space ", "key: value # note", "a, b]", "${env.HOME}", "- item", "*alias",
		"two\nlines\n", "tab\n\tand\n  indent\n\n", "space \nat the end ", "line\r\nends", "bell\a\x1b[31m\u202e\u0085\u2028", "ünï 🙂", "doc\n---\nnext",
	} {
		for _, text := range []string{text, text + strings.Repeat(" and more", 20) + text} {
			value := encoded(map[string]any{text: []any{text, json.Number("1.50"), nil, false, map[string]any{}}})
			want := Case{Name: "case", Prompt: text, Stubs: []Stub{{Match: Match{Tool: "t"}, Result: encoded(text)}}, Expect: Expect{Output: value}}
			written, err := want.YAML()
			var file File
			if err == nil {
				err = spec.Unmarshal("case", []byte(written), &file)
			}
			if err != nil {
				t.Fatalf("%q: %v\n%s", text, err, written)
			}
			got := file.Cases[0]
			if got.Prompt != text || !equal(want.Stubs[0].Result, got.Stubs[0].Result) || !equal(value, got.Expect.Output) {
				t.Errorf("%q came back as %s from\n%s", text, schema.Text(got), written)
			}
		}
	}
}
