package terminal

import (
	"strings"
	"testing"
	"unicode"

	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/internal/text"
)

var styleCode = lazy.Regexp("\x1b\\[[0-9;]*m")

func FuzzMarkdownShowsEveryLetterHoweverItIsCut(f *testing.F) {
	f.Add("## The **cause**\n\n- a `b*c*` *d*\n  * e\n> [docs](https://example.com) \\*")
	f.Add("````sh\n# **x**\n```\n````\n| a | bb |\n|---|:-:|\n| `日本` | d |\n\x1b]0;title\a")
	lettersOf := func(s string) string {
		return strings.Join(strings.FieldsFunc(s, func(r rune) bool { return !unicode.IsLetter(r) }), "")
	}
	f.Fuzz(func(t *testing.T, source string) {
		shown := styleCode().ReplaceAllString(streamed(source), "")
		if shown != text.Printable(shown) || lettersOf(shown) != lettersOf(text.Printable(source)) {
			t.Errorf("%q is shown as %q", source, shown)
		}
		// What is held for longer is shown as it is.
		if len(text.Printable(source)) >= maxHeld {
			return
		}
		if cut := styleCode().ReplaceAllString(streamed(strings.Split(source, "")...), ""); cut != shown {
			t.Errorf("%q gives %q whole, and %q letter by letter", source, shown, cut)
		}
	})
}
