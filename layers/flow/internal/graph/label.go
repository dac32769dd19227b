package graph

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/compose/compose/layers/flow/internal/tree"
)

// caption returns the lines that say which step this is and what it does.
func caption(step *tree.Step) []string {
	var lines []string
	if step.ID != "" {
		lines = append(lines, step.ID)
	}
	does := string(step.Kind)
	switch step.Kind {
	case tree.Call:
		does += " " + step.Tool
	case tree.WaitFor:
		does = "wait for " + step.Show(does)
	case tree.Generate, tree.Value, tree.Sleep, tree.Return, tree.Fail:
		does += " " + step.Show(does)
	}
	lines = append(lines, does)
	if step.Kind == tree.WaitFor && step.Duration != nil {
		lines = append(lines, "at most "+step.Show("timeout"))
	}
	if step.Retries > 0 {
		lines = append(lines, fmt.Sprintf("at most %d tries", step.Retries+1))
	}
	if step.Continue {
		lines = append(lines, "continues on error")
	}
	return lines
}

// label joins lines into the text between a label's quotes.
func label(lines ...string) string {
	escaped := make([]string, len(lines))
	for i, line := range lines {
		escaped[i] = escape(line)
	}
	return strings.Join(escaped, "<br>")
}

// escape writes as an entity each character that Mermaid, Markdown or HTML
// could take for more than text.
func escape(line string) string {
	var out strings.Builder
	for i, r := range line {
		if isPlain(line[:i], r) {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, "#%d;", r)
		}
	}
	return out.String()
}

// isPlain reports whether a character is mere text after the given ones.
func isPlain(before string, r rune) bool {
	switch r {
	case ' ': // Mermaid takes any line with "direction TB" in it for a command
		return !strings.HasSuffix(before, "direction")
	case '.': // Markdown makes a link of a web address
		return !strings.HasSuffix(strings.ToLower(before), "www")
	case '_': // it can start emphasis only at the start of a word
		return before != "" && isWordCharacter(rune(before[len(before)-1]))
	}
	return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(",-+=?!/'()…", r)
}

func isWordCharacter(r rune) bool {
	return r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
}
