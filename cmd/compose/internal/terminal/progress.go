package terminal

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"charm.land/lipgloss/v2"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

// Progress shows a run's events as they come. Where Notes is no terminal, it
// gets only warnings, and the failures of a provider.
type Progress struct {
	Text  io.Writer // for the streamed answer; nil to show none
	Notes io.Writer
	// ShowsPrompts shows the prompt that a run begins with, which the person has not typed.
	ShowsPrompts bool

	prompt   string          // of the run, until it is shown
	answer   strings.Builder // what the last model call has streamed
	earlier  map[string]bool // what the calls before it have
	midLine  bool
	markdown *markdown // nil if the text stays raw
	status   bool      // the last line of Notes is a tool's progress, which the next event clears
}

// Show is a [runner.Request.OnEvent].
func (p *Progress) Show(e runner.Event) {
	p.clearStatus()
	switch data := e.Data.(type) {
	case *runner.TextDelta:
		if p.Text != nil && len(e.Path) == 0 {
			p.answer.WriteString(data.Text)
			p.write(data.Text)
		}
	case *runner.ModelStarted:
		if len(e.Path) == 0 {
			p.beginAnswer()
		}
	case *runner.ModelFinished:
		if len(e.Path) == 0 {
			p.EndLine() // a form may be next
		}
	case *runner.Warning:
		p.EndLine()
		Warn(p.Notes, "%s", forCommand.Replace(data.Message))
	case *runner.ModelRetried:
		if IsTerminal(p.Notes) || data.Feedback != "" { // the latter is a part of the conversation
			p.note(e, Caution, "↻ %s", data.Message)
		} else {
			p.EndLine()
			Warn(p.Notes, "%s; %s", data.Message, nextAttempt(data))
		}
	case *runner.ToolStarted:
		p.note(e, Plain, "→ %s %s", callName(data.Step, data.Name), gist(data))
	case *runner.ToolProgress:
		if IsTerminal(p.Notes) {
			p.showStatus(e, data)
		}
	case *runner.ToolFinished:
		if data.IsError || data.Output == nil {
			p.showOutcome(e, data)
		}
	case *runner.StepStarted:
		p.showStepStart(e, data)
	case *runner.StepFinished:
		p.showStepEnd(e, data)
	case *runner.Retrieved:
		p.note(e, Faint, "· %s: %s%s", data.Layer, text.Count(len(data.Passages), "passage"), forQuery(data.Query))
	case *runner.Compacted:
		p.note(e, Faint, "· compacted (%s) from %d to %d tokens", data.Step, data.TokensBefore, data.TokensAfter)
	case *runner.RunRecovered:
		p.note(e, Faint, "· taking over the interrupted run")
	case *runner.Result:
		p.EndLine()
	default:
		p.showMessage(e)
	}
}

// RenderMarkdown has the model's text rendered from now on, if Text can show styles.
func (p *Progress) RenderMarkdown() {
	if takesStyles(p.Text) {
		p.markdown = &markdown{out: p.Text}
	}
}

// write shows a piece of the model's text.
func (p *Progress) write(piece string) {
	if p.markdown != nil {
		p.markdown.write(text.Printable(piece))
		return
	}
	p.midLine = !strings.HasSuffix(piece, "\n")
	fmt.Fprint(p.Text, text.Printable(piece))
}

// Answer writes an output that was not streamed, as it would have been.
func (p *Progress) Answer(w io.Writer, result *runner.Result) error {
	if p.markdown == nil || result.Structured {
		return Print(w, Output(w, result))
	}
	p.write(result.Text())
	p.EndLine()
	return nil
}

func (p *Progress) beginAnswer() {
	if p.answer.Len() == 0 {
		return
	}
	p.EndLine()
	if p.earlier == nil {
		p.earlier = map[string]bool{}
	}
	p.earlier[p.answer.String()] = true
	p.answer.Reset()
}

// Said writes what the model said beside a result's output, unless that was streamed.
func (p *Progress) Said(w io.Writer, result *runner.Result) {
	for _, said := range append(slices.Clip(result.EarlierAnswers), result.LastText) {
		if said != "" && !p.earlier[said] && said != p.answer.String() {
			Line(w, Plain, "%s", strings.TrimRight(said, "\n"))
		}
	}
}

// showStatus draws a tool's progress on a line that is not ended, so that a thousand
// reports take one line.
func (p *Progress) showStatus(e runner.Event, progress *runner.ToolProgress) {
	p.EndLine()
	fmt.Fprint(p.Notes, p.fit(e, "… "+text.Exact(progress.Name)+": "+progress.Message))
	p.status = true
}

func (p *Progress) clearStatus() {
	if p.status {
		fmt.Fprint(p.Notes, ClearLine)
		p.status = false
	}
}

func nextAttempt(retry *runner.ModelRetried) string {
	switch {
	case retry.Attempt > 0:
		return fmt.Sprintf("attempt %d in %s", retry.Attempt, time.Duration(retry.WaitMS)*time.Millisecond)
	case retry.Model != "":
		return "trying " + retry.Model
	}
	return "asking the model again"
}

// Streamed reports whether a result's output is on the screen already.
func (p *Progress) Streamed(result *runner.Result) bool {
	return p.answer.Len() > 0 && p.answer.String() == result.Text()
}

func (p *Progress) note(e runner.Event, style lipgloss.Style, format string, args ...any) {
	if IsTerminal(p.Notes) {
		p.EndLine()
		Line(p.Notes, style, "%s", p.fit(e, fmt.Sprintf(format, args...)))
	}
}

// fit makes one printable line of a message, indented for the event's sub-agent.
func (p *Progress) fit(e runner.Event, message string) string {
	indent := strings.Repeat("  ", len(e.Path))
	room := max(Width(p.Notes)-len(indent)-1, 10)
	return indent + text.Printable(text.Line(message, room))
}

// EndLine ends the line of streamed text, if one is open.
func (p *Progress) EndLine() {
	if p.markdown != nil {
		p.markdown.end()
	}
	if p.midLine {
		p.midLine = false
		fmt.Fprintln(p.Text)
	}
}

// Output returns a result's output, with its JSON laid out if w is a terminal.
func Output(w io.Writer, result *runner.Result) string {
	if result.Structured && IsTerminal(w) {
		return indented(string(result.Output))
	}
	return result.Text()
}

// Usage returns tokens and cost in a few words.
func Usage(u llm.Usage) string {
	line := fmt.Sprintf("%d tokens in, %d out", u.InputTokens, u.OutputTokens)
	if u.Cost != nil {
		line += fmt.Sprintf(", %s %s", u.Cost, u.Currency)
	}
	return line
}

// Retrieval returns what follows [Usage] for embedding and reranking, which are
// counted apart. It is empty if there was none.
func Retrieval(u llm.Usage) string {
	if u.Requests == 0 && u.InputTokens == 0 {
		return ""
	}
	line := fmt.Sprintf("; retrieval: %d tokens", u.InputTokens+u.OutputTokens)
	if u.Cost != nil {
		line += fmt.Sprintf(", %s %s", u.Cost, u.Currency)
	}
	return line
}

// Citation returns a passage's number and place on one line.
func Citation(c runner.Citation) string {
	place := fmt.Sprintf("[%d] %s", c.Number, c.Source)
	first, last := c.Lines[0], c.Lines[1]
	switch {
	case last > first:
		place += fmt.Sprintf(":%d-%d", first, last)
	case first > 0:
		place += fmt.Sprintf(":%d", first)
	}
	if c.Page > 0 {
		place += fmt.Sprintf(", page %d", c.Page)
	}
	if c.Place != "" {
		place += ", " + c.Place
	}
	if c.ID != "" {
		place += ", id " + c.ID
	}
	return strings.ReplaceAll(place, "\n", " ")
}

// Extras lists a result's citations and files.
func Extras(w io.Writer, result *runner.Result) {
	for _, c := range result.Citations {
		if c.Unknown {
			Line(w, Caution, "[%d] cites nothing that was retrieved", c.Number)
		} else {
			Line(w, Faint, "%s", Citation(c))
		}
	}
	for _, f := range result.Files {
		Line(w, Faint, "file %s (%d bytes): %s", f.Name, f.Size, f.Path)
	}
}

// forCommand turns a warning's advice for a program into what a person can do with the command.
var forCommand = strings.NewReplacer("name its charset in its media type", "name its encoding with --encoding when you attach it")
