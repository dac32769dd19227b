package terminal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/askhuman"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// maxListed is how many waiting calls are shown. A flow may have thousands.
const maxListed = 50

// listed returns the calls that there is room for.
func listed(calls []runner.DeferredCall) []runner.DeferredCall {
	if len(calls) > maxListed && calls[maxListed].Step != "" {
		return calls[:maxListed]
	}
	return calls
}

func list(w io.Writer, calls []runner.DeferredCall) {
	shown := listed(calls)
	for _, call := range shown {
		showHeadline(w, call)
		if !isPauseStep(call) {
			Line(w, Plain, "  %s", strings.ReplaceAll(details(call), "\n", "\n  "))
		}
	}
	if more := calls[len(shown):]; len(more) > 0 {
		command := "compose pending --limit 0"
		if !more[0].Kind.TakesAnswer() {
			command += " --all"
		}
		Line(w, Strong, "%d more calls wait. %q lists them all.", len(more), command)
	}
}

func showHeadline(w io.Writer, call runner.DeferredCall) {
	Line(w, Strong, "%s: %s", text.Exact(call.ID), Headline(call))
}

// isPauseStep reports whether a call stands for a flow's sleep or wait_for. Its arguments
// say nothing that its headline does not.
func isPauseStep(call runner.DeferredCall) bool { return !call.Kind.TakesAnswer() && !call.AskedByTool }

// showAnswers completes a resume command with the flags that answer the calls. It names each by
// its id: the command may be used much later, when another call waits in the same step.
func showAnswers(w io.Writer, title string, calls []runner.DeferredCall, resume []string) {
	questions := 0
	for _, call := range calls {
		if askhuman.FormOf(call) != nil {
			questions++
		}
	}
	resume = slices.Clone(resume)
	for _, call := range listed(calls) {
		form := askhuman.FormOf(call)
		switch {
		case call.Kind == snapshot.KindApproval:
			resume = append(resume, "--approve", call.ID)
		case form == nil:
			resume = append(resume, "--result", call.ID+`="RESULT"`)
		case questions == 1 && len(form.Fields)+len(form.Actions) <= 2:
			resume = append(resume, "--answer", shortAnswer(form))
		default:
			resume = append(resume, "--result", call.ID+"="+schema.Text(longAnswer(form)))
		}
	}
	Line(w, Plain, "\n%s:\n  %s", title, Command(resume...))
	if slices.ContainsFunc(calls, func(c runner.DeferredCall) bool { return c.Kind == snapshot.KindUncertain }) {
		Line(w, Faint, "For a call that was interrupted, --approve ID runs it again and --deny ID does not.")
	} else if slices.Contains(resume, "--approve") {
		Line(w, Faint, "To refuse a call, write --deny in place of its --approve.")
	}
}

// Headline says what a call waits for, and where.
func Headline(call runner.DeferredCall) string {
	switch {
	case isPauseStep(call):
		return "the step " + text.Exact(call.Step) + " waits " + Pause(call)
	case call.Step != "":
		return stateOf(call) + ", in the step " + text.Exact(call.Step)
	case call.Background:
		return stateOf(call) + ", in the background"
	}
	return stateOf(call)
}

func stateOf(call runner.DeferredCall) string {
	name := text.Exact(call.Name)
	switch {
	case !call.Kind.TakesAnswer():
		return name + " waits " + Pause(call)
	case askhuman.FormOf(call) != nil:
		return "a question waits for an answer"
	case call.Kind == snapshot.KindApproval:
		return name + " waits for approval"
	case call.Kind == snapshot.KindUncertain:
		return name + " was interrupted, and may have taken effect"
	}
	return name + " waits for its result"
}

// Pause words a wait for a time or a signal, to follow "waits".
func Pause(call runner.DeferredCall) string {
	if call.Kind == snapshot.KindTime {
		return "until " + Moment(call.WakeAt)
	}
	if call.ExpiresAt.IsZero() {
		return "for the signal " + text.Exact(call.Signal)
	}
	return "for the signal " + text.Exact(call.Signal) + " until " + Moment(call.ExpiresAt)
}

// details shows a call's arguments whole: what is approved is what runs. The
// reason and the target come last, where long arguments cannot push them off the screen.
func details(call runner.DeferredCall) string {
	if form := askhuman.FormOf(call); form != nil {
		return formDetails(form)
	}
	shown := laidOut(call.Args)
	if call.EditedArgs != nil {
		shown += "\nAn earlier approver has changed these arguments."
	}
	if call.UnusedEditedArgs != nil {
		shown += "\nIt was approved with " + Arguments(call.UnusedEditedArgs) + ", but that run failed first. A new approval replaces that one."
	}
	if approvers := Approvers(call); approvers != "" {
		shown += "\nApprovers: " + approvers
	}
	if call.Reason != "" {
		shown += "\nReason: " + Reason(call)
	}
	if call.Target != "" {
		shown += "\nTarget: " + text.Exact(call.Target)
	}
	return shown
}

// Reason returns why a call needs approval. It is one line, since a guard may quote
// the model, which must not be able to add a line that passes for the target.
func Reason(call runner.DeferredCall) string { return text.Line(text.ExactProse(call.Reason), 500) }

// Arguments returns a call's arguments on one line, with nothing hidden.
func Arguments(args json.RawMessage) string {
	var compact bytes.Buffer
	if json.Compact(&compact, args) != nil {
		return text.Exact(string(args))
	}
	return text.Exact(compact.String())
}

func formDetails(form *askhuman.Form) string {
	lines := []string{form.Title, form.Question, form.Markdown}
	for _, field := range form.Fields {
		lines = append(lines, fmt.Sprintf("- %s (%s)", field.Label, placeholder(field)))
	}
	if len(form.Actions) > 1 {
		for _, action := range form.Actions {
			lines = append(lines, fmt.Sprintf("[%s] %s", action.ID, action.Label))
		}
	}
	lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" })
	return text.ExactProse(strings.Join(lines, "\n"))
}

func placeholder(field askhuman.Field) string {
	var values []string
	for _, option := range field.Options {
		values = append(values, option.Value)
	}
	switch field.Type {
	case askhuman.Select:
		return strings.Join(values, " | ")
	case askhuman.Paragraph:
		return "text"
	}
	return string(field.Type) + ": {name, media_type, data}"
}

func shortAnswer(form *askhuman.Form) string {
	switch {
	case len(form.Actions) > 1:
		return form.Actions[0].ID
	case len(form.Fields) == 1 && form.Fields[0].Type == askhuman.Select:
		return form.Fields[0].Options[0].Value
	}
	return "YOUR ANSWER"
}

func longAnswer(form *askhuman.Form) askhuman.Answer {
	answer := askhuman.Answer{Action: form.Actions[0].ID, Values: map[string]any{}}
	for _, field := range form.Fields {
		answer.Values[field.Name] = "…"
		if field.Type == askhuman.Select {
			answer.Values[field.Name] = field.Options[0].Value
		}
	}
	if len(form.Fields) == 0 {
		answer.Message = "…"
	}
	return answer
}
