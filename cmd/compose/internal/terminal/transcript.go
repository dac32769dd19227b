package terminal

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"charm.land/lipgloss/v2"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
)

// A Transcript writes stored events for reading. Each entry begins with a label
// in the margin, which no text from a model or a tool can reach.
type Transcript struct {
	Out  io.Writer
	Full bool // tool results are not shortened, and reasoning and a panic's stack are shown

	depth  int                        // of the event's sub-agent
	waited map[string]json.RawMessage // the arguments that each call last waited with
	sender string                     // of the last message that was delivered

	isPostponed bool // the run has stopped for a rate limit, so going on is no sign of a crash
}

// Recall takes note of calls that wait, so that an edit of their arguments can be shown beside
// those. It is needed only for calls that began to wait before the first event.
func (t *Transcript) Recall(calls ...runner.DeferredCall) {
	if t.waited == nil {
		t.waited = map[string]json.RawMessage{}
	}
	for _, call := range calls {
		t.waited[call.ID] = json.RawMessage(editable(call))
	}
}

// Show writes one event.
func (t *Transcript) Show(e runner.Event) {
	t.depth = len(e.Path)
	switch data := e.Data.(type) {
	case *runner.RunStarted:
		t.opening(data)
	case *runner.ModelPostponed:
		t.isPostponed = true
		t.entry(Caution, "postponed", "by a rate limit, until %s", Moment(data.Until))
	case *runner.RunRecovered:
		if !t.isPostponed {
			t.entry(Caution, "recovered", "by another process, at %s", e.Time.Local().Format(time.DateTime))
		}
		t.isPostponed = false
	case *runner.Steered:
		t.entry(Strong, "user", "%s", data.Text)
	case *runner.ModelFinished:
		t.answer(data)
	case *runner.ModelRetried:
		t.entry(Caution, "retry", "%s: %s", data.Code, data.Message)
	case *runner.ToolStarted:
		t.entry(Plain, "call", "%s %s (%s)", callName(data.Step, data.Name), Arguments(data.Args), text.Exact(data.ID))
	case *runner.ToolFinished:
		t.result(data)
	case *runner.ToolDeferred:
		t.Recall(data.DeferredCall)
		t.wait(data.DeferredCall)
	case *runner.AllowanceUsed:
		t.allowance(data)
	case *runner.StepStarted:
		t.stepStart(data)
	case *runner.StepFinished:
		t.stepEnd(data)
	case *runner.Retrieved:
		t.entry(Faint, "retrieved", "%s from %s%s", text.Count(len(data.Passages), "passage"), data.Layer, forQuery(text.Line(data.Query, 80)))
	case *runner.Compacted:
		t.entry(Faint, "compacted", "from %d to %d tokens (%s)", data.TokensBefore, data.TokensAfter, data.Step)
	case *runner.Warning:
		t.warning(data)
	case *runner.Result:
		t.end(data)
	default:
		t.message(e)
	}
}

func (t *Transcript) wait(call runner.DeferredCall) {
	entry := fmt.Sprintf("%s (%s)", Headline(call), text.Exact(call.ID))
	if !isPauseStep(call) {
		entry += "\n" + details(call)
	}
	t.entry(Caution, "waits", "%s", entry)
}

func (t *Transcript) warning(data *runner.Warning) {
	message := data.Message
	if t.Full && data.Stack != "" {
		message += "\n" + data.Stack
	}
	t.entry(Caution, "warning", "%s", message)
}

func (t *Transcript) opening(data *runner.RunStarted) {
	t.prompt(data.Prompt, data.Attachments)
	if data.By != "" {
		t.entry(Faint, "started", "by %s", text.Exact(data.By))
	}
	for _, id := range data.Answers.IDs() {
		if approval, isApproval := data.Answers.Approvals[id]; isApproval {
			t.approval(id, approval, data.By)
		} else if data.By != "" {
			t.entry(Strong, "answered", "%s by %s", text.Exact(id), text.Exact(data.By))
		}
	}
}

// allowance says what a call adds to the counts of a rule with up_to.
func (t *Transcript) allowance(data *runner.AllowanceUsed) {
	counted := []string{"1 call"}
	for _, name := range slices.Sorted(maps.Keys(data.Amounts)) {
		counted = append(counted, text.Exact(name)+" "+data.Amounts[name].String())
	}
	t.entry(Faint, "counted", "%s towards a rule's up_to (%s)", strings.Join(counted, ", "), text.Exact(data.ID))
}

func (t *Transcript) answer(data *runner.ModelFinished) {
	facts := []string{cmp.Or(data.Model, "model"), data.Purpose, Span(time.Duration(data.LatencyMS) * time.Millisecond), Usage(data.Usage), string(data.Error)}
	t.entry(Faint, "model", "%s", strings.Join(slices.DeleteFunc(facts, func(fact string) bool { return fact == "" }), "; "))
	if m := data.Message; m != nil {
		if t.Full && m.Reasoning != "" {
			t.entry(Faint, "reasoning", "%s", m.Reasoning)
		}
		if m.Text != "" {
			t.entry(Plain, "assistant", "%s", m.Text)
		}
	}
}

func (t *Transcript) result(data *runner.ToolFinished) {
	style := Faint
	label := "result"
	if data.IsError {
		style = Failure
		label = "error"
	}
	about := data.ID
	if data.DurationMS > 0 {
		about += ", " + Span(time.Duration(data.DurationMS)*time.Millisecond)
	}
	t.entry(style, label, "%s (%s): %s", callName(data.Step, data.Name), text.Exact(about), t.shorten(data.Content))
}

func (t *Transcript) end(result *runner.Result) {
	if result.Structured {
		t.entry(Plain, "output", "%s", result.Output)
	}
	for _, f := range result.Files {
		t.entry(Faint, "file", "%s (%d bytes)", f.Name, f.Size)
	}
	if result.CancelledBy != "" {
		t.entry(Caution, "cancelled", "by %s", text.Exact(result.CancelledBy))
	}
	if result.Error != nil {
		t.entry(Failure, "failure", "%s: %s", result.Error.Code, result.Error.Message)
	}
}

func (t *Transcript) entry(style lipgloss.Style, label, format string, args ...any) {
	nesting := strings.Repeat("│ ", t.depth)
	body := strings.TrimRight(text.Printable(fmt.Sprintf(format, args...)), "\n")
	Line(t.Out, style, "  %s%-10s %s", nesting, label, strings.ReplaceAll(body, "\n", "\n  "+nesting+strings.Repeat(" ", 11)))
}

// forQuery says what passages were retrieved for. Memories have no query.
func forQuery(query string) string {
	if query == "" {
		return ""
	}
	return fmt.Sprintf(" for %q", query)
}
