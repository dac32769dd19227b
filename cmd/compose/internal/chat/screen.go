package chat

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/snapshot"
)

const recapChars = 600 // of each message that is shown again

const startsAnew = "a new message starts the flow anew, and repeats its steps"

// modelChanged is a run's warning when nothing but the main model differs from the last run's.
const modelChanged = `since the last run, the layer "` + runner.MainModel + `" changed`

// A screen shows one run, with a mark while the model has yet to speak.
type screen struct {
	terminal.Progress
	out      io.Writer
	listen   func(runner.Event) // is given each event too, if it is set
	marked   bool
	swapped  bool // the person has changed the model, and needs no warning of that
	compacts bool // the run was made for that, and may have no answer
}

func (c *Chat) newScreen() *screen {
	s := &screen{Progress: terminal.Progress{Notes: c.Notes}, out: c.Out, swapped: c.hasSwapped}
	if terminal.IsTerminal(c.Out) {
		s.Text = c.Out
	}
	if !slices.ContainsFunc(c.Plan.Layers, compositor.Provides[runner.Shaper]) { // else the text is JSON
		s.RenderMarkdown()
	}
	return s
}

func (s *screen) show(e runner.Event) {
	if s.listen != nil {
		s.listen(e)
	}
	switch data := e.Data.(type) {
	case *runner.RunStarted:
		s.compacts = data.CompactOnly
	case *runner.ReasoningDelta, *runner.LayerChanged:
		return
	case *runner.Warning:
		if s.swapped && data.Message == modelChanged {
			return
		}
	}
	if s.marked {
		fmt.Fprint(s.Text, terminal.ClearLine)
	}
	s.Show(e)
	_, started := e.Data.(*runner.ModelStarted)
	s.marked = started && s.Text != nil
	if s.marked {
		s.EndLine()
		fmt.Fprint(s.Text, "…")
	}
}

func (s *screen) answer(result *runner.Result) {
	s.Said(s.out, result)
	if result.Status == runner.Succeeded && !s.Streamed(result) && !s.compacts {
		_ = s.Answer(s.out, result) // the session has it, if nobody reads
	}
}

func (c *Chat) greet() {
	terminal.Line(c.Notes, terminal.Strong, "%s", c.Plan.Spec.Name)
	if about := c.Plan.Spec.Description; about != "" {
		terminal.Line(c.Notes, terminal.Plain, "%s", strings.TrimSpace(about))
	}
	terminal.Line(c.Notes, terminal.Faint, "/help for keys and commands, Ctrl-D to leave")
	if !runner.HasHistory(c.Plan) && !runner.HasFlow(c.Plan) {
		terminal.Line(c.Notes, terminal.Caution, "The spec has no history layer, so the model forgets each message.")
	}
	if c.Last == nil {
		return
	}
	for i, m := range slices.Backward(c.Last.Messages) {
		if m.Role != llm.RoleUser || m.Kind != "" {
			continue
		}
		terminal.Line(c.Notes, terminal.Faint, "\n> %s", text.Line(m.Text, recapChars))
		answer := c.Last.Messages[len(c.Last.Messages)-1]
		if i+1 < len(c.Last.Messages) && answer.Role == llm.RoleAssistant && answer.Text != "" {
			terminal.Line(c.Notes, terminal.Faint, "%s", text.Line(answer.Text, recapChars))
		}
		return
	}
}

// showEnd says how a turn ended, and what it used.
func (c *Chat) showEnd(result *runner.Result) {
	used := result.Usage
	terminal.Extras(c.Notes, result)
	switch {
	case result.Status == runner.Cancelled:
		if terminal.IsTerminal(c.Notes) {
			fmt.Fprint(c.Notes, terminal.ClearLine) // of the terminal's own ^C
		}
		terminal.Line(c.Notes, terminal.Caution, "Stopped.")
		if c.Interactive() && c.inFlow() {
			c.showWaysOn()
		}
	case result.Error != nil:
		terminal.Line(c.Notes, terminal.Failure, "%s: %s%s", result.Error.Code, result.Error.Message, c.Advice(result.Error))
		if c.Interactive() && (result.RunID != "" || result.Error.Reason == session.ReasonInterrupted) {
			c.showWaysOn()
		}
	}
	if len(result.Deferred) > 0 && c.Interactive() {
		c.showWaiting()
	}
	if result.RunID != "" && c.Interactive() {
		c.remindOfBackground()
	}
	if used.InputTokens == 0 && (result.Status != runner.Succeeded || runner.HasFlow(c.Plan)) {
		return
	}
	line := terminal.Usage(used)
	if c.Last != nil && c.Last.Usage.Cost != nil && c.Last.Usage.Requests > used.Requests {
		line += fmt.Sprintf(" (%s in all)", c.Last.Usage.Cost)
	}
	terminal.Line(c.Notes, terminal.Faint, "%s%s", line, terminal.Retrieval(result.RetrievalUsage))
}

// showWaysOn says what can be done with a run that has stopped short.
func (c *Chat) showWaysOn() {
	if c.inFlow() && !c.isPaused() {
		terminal.Line(c.Notes, terminal.Faint, "/resume goes on from there; %s.", startsAnew)
		return
	}
	terminal.Line(c.Notes, terminal.Faint, "/resume goes on from there.")
}

func (c *Chat) showWaiting() {
	if !c.waiting() {
		return
	}
	for _, call := range c.Last.Deferred {
		name := text.Exact(call.Name)
		if call.Step != "" {
			name = text.Exact(call.Step) + ": " + name
		}
		switch {
		case !call.Kind.TakesAnswer():
			terminal.Line(c.Notes, terminal.Caution, "Paused: %s.", terminal.Headline(call))
		case call.Kind == snapshot.KindUncertain:
			terminal.Line(c.Notes, terminal.Caution, "%s was cut, and may have taken effect.", name)
		default:
			terminal.Line(c.Notes, terminal.Caution, "%s (%s) waits for its %s.", name, text.Exact(call.ID), call.Kind)
		}
	}
	switch {
	case c.isPaused() && c.NoStore:
		terminal.Line(c.Notes, terminal.Faint, "A time ends its wait by itself. With no store, no signal can come and no message can be held.")
	case c.isPaused():
		terminal.Line(c.Notes, terminal.Faint, `It goes on by itself, and a new message is held until then. "compose cancel" ends the wait.`)
	case c.inFlow():
		terminal.Line(c.Notes, terminal.Faint, "/resume asks again; %s.", startsAnew)
	default:
		terminal.Line(c.Notes, terminal.Faint, "/resume asks again; a new message moves on without it.")
	}
}

// showBackground lists the calls in the background.
func (c *Chat) showBackground() {
	for _, call := range c.Last.BackgroundCalls {
		terminal.Line(c.Notes, terminal.Caution, "%s: %s.", text.Exact(call.ID), terminal.Headline(call))
	}
	c.remindOfBackground()
}

func (c *Chat) remindOfBackground() {
	if c.Last != nil && slices.ContainsFunc(c.Last.BackgroundCalls, terminal.CanAsk) {
		terminal.Line(c.Notes, terminal.Faint, "/resume answers what waits in the background.")
	}
}
