package terminal

import (
	"fmt"
	"io"
	"strings"

	"charm.land/lipgloss/v2"

	"github.com/compose/compose/internal/lazy"
)

// maxHeld is how many bytes of a line are held back while it is open what they are.
const maxHeld = 500

var (
	prose     = lipgloss.NewStyle().TabWidth(lipgloss.NoTabConversion)
	codeStyle = prose.Foreground(lipgloss.Cyan)
)

// blockMark matches the start of a heading, of an item of a list, or of a quotation.
var blockMark = lazy.Regexp(`^(?:#{1,6} |[-*+] |> ?)`)

// A markdown renders printable text as it streams. It never moves the cursor back, so it
// holds text only until its meaning is known: a span until it closes, and a table until it ends.
// It drops nothing but the marks, and shows the address of each link.
type markdown struct {
	out io.Writer

	held    string // of the line at hand
	hasKind bool   // the start of that line has been dealt with
	spans   spans  // for the rest of it
	fence   string // that has opened the block of code at hand, or ""
	table   []string
}

// write takes the next piece of the text.
func (m *markdown) write(piece string) {
	for line := range strings.Lines(piece) {
		line, isEnded := strings.CutSuffix(line, "\n")
		m.held += line
		m.render(isEnded)
	}
}

// end shows all that is held, and ends the line if one is open.
func (m *markdown) end() {
	if m.held != "" || m.hasKind {
		m.render(true)
	}
	m.endTable()
	m.fence = ""
}

// render shows as much of the line at hand as it can.
func (m *markdown) render(isEnded bool) {
	if !m.hasKind && !m.beginLine(isEnded) {
		return
	}
	if m.fence != "" {
		fmt.Fprint(m.out, styled(codeStyle, m.held))
		m.held = ""
	} else {
		var shown string
		shown, m.held = m.spans.render(m.held, isEnded)
		fmt.Fprint(m.out, shown)
	}
	if isEnded {
		fmt.Fprintln(m.out)
		m.hasKind = false
	}
}

// beginLine deals with the start of a line. It reports whether the rest is to be shown now.
func (m *markdown) beginLine(isEnded bool) bool {
	line := strings.TrimLeft(m.held, " \t")
	indent := m.held[:len(m.held)-len(line)]
	isRow := m.fence == "" && strings.HasPrefix(line, "|")
	fence := fenceOf(line)
	isOpen := isRow || fence != "" || strings.Trim(line, "#-*+>`~ ") == ""
	if !isEnded && isOpen && len(m.held) < maxHeld {
		return false
	}
	if isEnded && isRow {
		m.table = append(m.table, m.held)
		m.held = ""
		return false
	}

	m.endTable()
	m.spans = spans{style: prose}
	if isEnded && fence != "" && m.passFence(fence, strings.TrimSpace(line[len(fence):]), indent) {
		m.held = ""
		return false
	}
	m.hasKind = true
	if m.fence != "" {
		return true
	}
	mark := blockMark().FindString(line)
	m.held = line[len(mark):]
	fmt.Fprint(m.out, indent)
	switch {
	case strings.HasPrefix(mark, "#"):
		m.spans.style = prose.Bold(true)
	case strings.HasPrefix(mark, ">"):
		fmt.Fprint(m.out, Faint.Render("▎ "))
	case mark != "":
		fmt.Fprint(m.out, "• ")
	}
	return true
}

// fenceOf returns the three or more backticks or tildes that a line starts with, or "".
func fenceOf(line string) string {
	if strings.HasPrefix(line, "```") || strings.HasPrefix(line, "~~~") {
		return runAt(line)
	}
	return ""
}

// passFence opens or closes a block of code, with a rule that shows its language. It
// reports false if the line does neither.
func (m *markdown) passFence(fence, language, indent string) bool {
	switch {
	case m.fence == "" && !strings.Contains(language, "`"):
		m.fence = fence
	case m.fence != "" && strings.HasPrefix(fence, m.fence) && language == "":
		m.fence = ""
	default:
		return false
	}
	fmt.Fprintln(m.out, indent+Faint.Render(strings.TrimSpace("─── "+language)))
	return true
}

func styled(style lipgloss.Style, s string) string {
	if s == "" {
		return ""
	}
	return style.Render(s)
}
