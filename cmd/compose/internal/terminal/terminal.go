// Package terminal shows a run to a person, and asks them what it waits for.
// Text from a model, a tool or a file reaches the screen only through
// [text.Printable], and what a person has to judge also through [Exact].
package terminal

import (
	"fmt"
	"io"
	"os"
	"strings"

	"charm.land/lipgloss/v2"
	"golang.org/x/term"

	"github.com/compose/compose/internal/text"
)

// IsTerminal reports whether a stream is a terminal.
func IsTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// Width returns the number of columns of the terminal that w is, or 100.
func Width(w io.Writer) int {
	if f, ok := w.(*os.File); ok {
		if width, _, err := term.GetSize(int(f.Fd())); err == nil && width > 0 {
			return width
		}
	}
	return 100
}

// The styles of [Line].
var (
	Plain   = lipgloss.NewStyle()
	Faint   = lipgloss.NewStyle().Faint(true)
	Strong  = lipgloss.NewStyle().Bold(true)
	Caution = lipgloss.NewStyle().Foreground(lipgloss.Yellow)
	Failure = lipgloss.NewStyle().Foreground(lipgloss.Red)
)

// Line writes printable text and a line feed. The style applies only on a
// terminal, and not under NO_COLOR.
func Line(w io.Writer, style lipgloss.Style, format string, args ...any) {
	for line := range strings.SplitSeq(text.Printable(fmt.Sprintf(format, args...)), "\n") {
		if takesStyles(w) {
			line = style.Render(line)
		}
		fmt.Fprintln(w, line)
	}
}

func takesStyles(w io.Writer) bool {
	return IsTerminal(w) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// Warn writes a warning.
func Warn(w io.Writer, format string, args ...any) { Line(w, Caution, "warning: "+format, args...) }

// Print writes a result and ends its line: as it is to a pipe or a file, and
// printable to a terminal.
func Print(w io.Writer, result string) error {
	if IsTerminal(w) {
		result = text.Printable(result)
	}
	_, err := io.WriteString(w, strings.TrimSuffix(result, "\n")+"\n")
	return err
}

// Command joins words into a line that a POSIX shell reads back as those words.
func Command(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = text.ShellWord(word)
	}
	return strings.Join(quoted, " ")
}
