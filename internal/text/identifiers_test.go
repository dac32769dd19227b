package text_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/compose/compose/internal/text"
)

func TestIdentifiers(t *testing.T) {
	for input, want := range map[string]string{
		"Nothing here, and/or there: 12 of 3.5 well-known WORDS.":    "",
		"Order #48213 (A-17), **ORD-ALPHA**, 90417 and v2.4.1.":      "#48213 A-17 ORD-ALPHA 90417 v2.4.1",
		"See [it](https://example.com/a_(b)?c=1,2), or ada@acme.org": "https://example.com/a_(b)?c=1,2 ada@acme.org",
		`In /tmp, ./run, src/app/main, C:\Users\ada and résumé.pdf.`: `/tmp ./run src/app/main C:\Users\ada résumé.pdf`,
		"订单号A12345已发货，见https://example.cn/x。":                        "A12345 https://example.cn/x",
		`{"log":"start\nb7f3c2\tdone","id":9007199254740993}`:        "b7f3c2 9007199254740993",
		"550e8400-e29b-41d4-a716-446655440000":                       "550e8400-e29b-41d4-a716-446655440000",
		strings.Repeat("Zm9v1", 100):                                 "",
	} {
		if got := strings.Join(slices.Collect(text.Identifiers(input)), " "); got != want {
			t.Errorf("%.80s: got %q, want %q", input, got, want)
		}
	}
}
