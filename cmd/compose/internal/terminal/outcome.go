package terminal

import (
	"slices"
	"strings"

	"charm.land/lipgloss/v2"

	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
)

// scriptStatus matches the first line of a shell tool's result, if its script has ended.
var scriptStatus = lazy.Regexp(`^(?:job \d+ ended in an earlier run, with )?exit code (-?\d+)\n`)

// shownOfScript is how many of the last lines of a script's output are shown.
const shownOfScript = 6

// gist returns what says most about a call on one line: a script, the file that it changes,
// or else its arguments.
func gist(start *runner.ToolStarted) string {
	switch start.Name {
	case "shell_run":
		if script, ok := members(start.Args)["script"].(string); ok {
			return text.Exact(strings.ReplaceAll(strings.TrimSpace(script), "\n", " ⏎ "))
		}
	case "file_edit", "file_write":
		if path, ok := members(start.Args)["path"].(string); ok {
			return text.Exact(path)
		}
	}
	return Arguments(start.Args)
}

// showOutcome shows a call's end on one line, and below that the end of a script's output.
func (p *Progress) showOutcome(e runner.Event, end *runner.ToolFinished) {
	mark, style := outcomeMark(end)
	name := callName(end.Step, end.Name)
	if !isOfScript(end) {
		p.note(e, style, "%s %s: %s", mark, name, end.Content)
		return
	}
	status, output, _ := strings.Cut(end.Content, "\n")
	p.note(e, style, "%s %s: %s", mark, name, status)
	if hint, rest, _ := strings.Cut(output, "\n"); strings.HasPrefix(hint, "hint: ") && IsTerminal(p.Notes) {
		Line(p.Notes, Caution, "│ %s", text.Line(hint, 500))
		output = rest
	}
	if output == "(no new output)" {
		return
	}
	lines := slices.Collect(strings.Lines(strings.TrimSpace(output)))
	if more := len(lines) - shownOfScript; more > 0 {
		p.note(e, Faint, "│ (%s before these)", text.Count(more, "line"))
		lines = lines[more:]
	}
	for _, line := range lines {
		p.note(e, Faint, "│ %s", line)
	}
}

// isOfScript reports whether a result is a shell tool's report to a model.
func isOfScript(end *runner.ToolFinished) bool {
	return strings.HasPrefix(end.Name, "shell_") && end.Step == "" && !end.IsError
}

// outcomeMark returns the sign and the style of a call's end. To a model a script's exit
// code is a result like any other, but a person reads a tick as a success.
func outcomeMark(end *runner.ToolFinished) (string, lipgloss.Style) {
	if end.IsError {
		return "✗", Failure
	}
	if !isOfScript(end) {
		return "✓", Faint
	}
	status := scriptStatus().FindStringSubmatch(end.Content)
	switch {
	case status != nil && status[1] != "0":
		return "✗", Failure
	case status == nil && (strings.HasPrefix(end.Content, "still running") || strings.HasPrefix(end.Content, "job ")):
		return "·", Faint
	}
	return "✓", Faint
}
