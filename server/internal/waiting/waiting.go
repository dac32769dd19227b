// Package waiting words what a run waits for, for a person who reaches a spec through
// a protocol that shows only text.
package waiting

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/askhuman"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// These keep the text short, however wide a flow is and whatever the model has written.
const (
	maxCalls    = 10
	maxQuestion = 2000
	maxDetail   = 300
)

// Text says what a result's session waits for, a call a line, and where it can be answered.
// It returns "" if nothing waits. A result that succeeded can still have calls that wait
// in the background.
//
// The text is for a person to read. It shortens arguments, so it is not enough to approve by.
// The caller adds how a client of its protocol gets the outcome.
func Text(result *runner.Result) string {
	return word(result, "Answer in the server's inbox, or with this command")
}

// TextWithoutInbox is [Text] for a process that serves no inbox.
func TextWithoutInbox(result *runner.Result) string {
	return word(result, "Answer with this command")
}

func word(result *runner.Result, howToAnswer string) string {
	var forAnswers, others []runner.DeferredCall
	for _, call := range slices.Concat(result.Deferred, result.BackgroundCalls) {
		if call.Kind.TakesAnswer() {
			forAnswers = append(forAnswers, call)
		} else {
			others = append(others, call)
		}
	}
	calls := slices.Concat(forAnswers, others)
	if len(calls) == 0 {
		return ""
	}

	var out strings.Builder
	out.WriteString(Heading(result.Session) + "\n")
	shown := calls[:min(len(calls), maxCalls)]
	for _, call := range shown {
		fmt.Fprintf(&out, "- %s\n", describe(call))
	}
	if more := len(calls) - len(shown) + result.MoreDeferred; more > 0 {
		fmt.Fprintf(&out, "- %d more\n", more)
	}

	session := text.ShellWord(result.Session) // a client chooses it, and a shell will read it
	if len(forAnswers) > 0 {
		fmt.Fprintf(&out, "\n%s, where SPEC is the spec's file:\n\n    compose resume SPEC --session %s\n", howToAnswer, session)
	}
	isSignal := func(call runner.DeferredCall) bool { return call.Kind == snapshot.KindSignal }
	if slices.ContainsFunc(others, isSignal) {
		fmt.Fprintf(&out, "\nSend a signal with this command, where SPEC is the spec's file:\n\n    compose send SPEC --session %s --signal SIGNAL\n", session)
	}
	return strings.TrimSpace(out.String())
}

// Heading is the first line of a session's [Text].
func Heading(session string) string { return "The session " + session + " is waiting for:" }

// describe says in one line what a call waits for.
func describe(call runner.DeferredCall) string {
	var notes []string
	if call.Step != "" {
		notes = append(notes, "step "+text.Line(call.Step, maxDetail))
	}
	if call.Background {
		notes = append(notes, "in the background")
	}
	if call.Reason != "" {
		notes = append(notes, text.Line(call.Reason, maxDetail))
	}
	if !call.ExpiresAt.IsZero() && call.Kind != snapshot.KindTime {
		notes = append(notes, "until "+moment(call.ExpiresAt))
	}
	if len(notes) == 0 {
		return subject(call)
	}
	return fmt.Sprintf("%s (%s)", subject(call), strings.Join(notes, "; "))
}

func subject(call runner.DeferredCall) string {
	if form := askhuman.FormOf(call); form != nil {
		return "an answer to the question: " + text.Line(form.Question+choices(form), maxQuestion)
	}
	args := call.Args
	if call.EditedArgs != nil {
		args = call.EditedArgs
	}
	tool := text.Line(text.Exact(call.Name+" "+string(args)), maxDetail)

	switch call.Kind {
	case snapshot.KindApproval:
		return "approval to run " + tool
	case snapshot.KindUncertain:
		return "a decision on " + tool + ", which was started and may or may not have taken effect"
	case snapshot.KindTime:
		return "the time " + moment(call.WakeAt)
	case snapshot.KindSignal:
		return "the signal " + text.Line(call.Signal, maxDetail)
	default:
		return "the result of " + tool
	}
}

// choices lists, in brackets, what an answer to a form can choose from.
func choices(form *askhuman.Form) string {
	var out strings.Builder
	for _, field := range form.Fields {
		var labels []string
		for _, option := range field.Options {
			labels = append(labels, option.Label)
		}
		if len(labels) > 0 {
			fmt.Fprintf(&out, " [%s: %s]", field.Label, strings.Join(labels, " / "))
		}
	}
	var actions []string
	for _, action := range form.Actions {
		actions = append(actions, action.Label)
	}
	if len(actions) > 1 {
		fmt.Fprintf(&out, " [%s]", strings.Join(actions, " / "))
	}
	return out.String()
}

func moment(t time.Time) string {
	return t.UTC().Format("2006-01-02 15:04:05 UTC")
}
