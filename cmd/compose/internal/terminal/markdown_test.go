package terminal

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"github.com/compose/compose/internal/testkit/rig"
)

// streamed returns what a terminal gets for a text that comes in the pieces.
func streamed(pieces ...string) string {
	var out strings.Builder
	progress := Progress{markdown: &markdown{out: &out}}
	for _, piece := range pieces {
		progress.write(piece)
	}
	progress.EndLine()
	return out.String()
}

func TestMarkdownLosesOnlyItsMarks(t *testing.T) {
	for source, want := range map[string]string{
		"## The **cause**\n\n- a `b*c*` *d*\n  * e\n1. f\n> g": "The cause\n\n• a b*c* d\n  • e\n1. f\n▎ g",
		"2*3*4, __init__, a * b, *.go and *.py, \\*x, `open":   "2*3*4, __init__, a * b, *.go and *.py, *x, `open",
		"[docs](https://example.com) [1] f[i](x) #1":           "docs (https://example.com) [1] f[i](x) #1",
		"````sh\n# **x**\n```\n\t- y\n````\n**z**":             "─── sh\n# **x**\n```\n\t- y\n───\nz",
		"| a | bb |\n|---|:-:|\n| `日本` | d |\nafter":           "a     bb\n日本  d\nafter",
		"| a | b\n---":                        "| a | b\n---",
		"**\x1b[2J** `\x1b]0;title\a` \u202e": "␛[2J ␛]0;title␇ \ufffd",
	} {
		rig.Equal(t, ansi.Strip(streamed(source)), want+"\n")
		rig.Equal(t, ansi.Strip(streamed(strings.Split(source, "")...)), want+"\n")
	}
	rig.Equal(t, streamed("a **b**"), "a \x1b[1mb\x1b[m\n")
}

func TestMarkdownShowsALineBeforeItEnds(t *testing.T) {
	var out strings.Builder
	m := markdown{out: &out}
	m.write("- Once **upon** a `ti")
	rig.Equal(t, ansi.Strip(out.String()), "• Once upon a ")
	m.write(strings.Repeat("x", maxHeld))
	rig.Match(t, []string{ansi.Strip(out.String())}, "• Once upon a `tix…x")
}

func TestMarkdownIsTheSameHoweverItIsCut(t *testing.T) {
	parts := []string{"*", "**", "`", "```", "~", "[", "](", ")", "\\", "#", "- ", ">", "|", " ", " ", "\n", "a", "é"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		var source string
		for range random.IntN(14) {
			source += parts[random.IntN(len(parts))]
		}
		whole := ansi.Strip(streamed(source))
		if cut := ansi.Strip(streamed(strings.Split(source, "")...)); cut != whole || strings.Count(whole, "a") != strings.Count(source, "a") {
			t.Fatalf("%q gives %q whole, and %q letter by letter", source, whole, cut)
		}
	}
}
