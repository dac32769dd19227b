package terminal

import (
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// Commands has the first words of the commands that go on with a session. Resume is nil if
// the session is not kept, and Send and Pending are nil if no store keeps it.
type Commands struct{ Resume, Send, Pending []string }

// Next lists what a run has left waiting, and the commands that go on from there.
func Next(w io.Writer, result *runner.Result, commands Commands) {
	calls := slices.Concat(result.Deferred, result.BackgroundCalls)
	if commands.Resume == nil {
		list(w, calls)
		if result.Status != runner.Succeeded || len(calls) > 0 {
			Line(w, Faint, "With no store and no --snapshot, nothing is kept to resume.")
		}
		if slices.ContainsFunc(calls, waitsForTime) {
			Line(w, Faint, "With --wait, the command itself waits for a time.")
		}
		return
	}

	answerable, pauses := splitByAnswer(result.Deferred)
	list(w, pauses)
	if len(answerable) > 0 || hasStoppedMidway(result) {
		list(w, answerable)
		showAnswers(w, "To continue", answerable, commands.Resume)
	}
	showBackground(w, result.BackgroundCalls, commands)
	showSignals(w, calls, commands)
	showFirstTime(w, calls, commands)
	showHeldPrompts(w, result, commands)
}

// hasStoppedMidway reports whether a run failed or was cancelled, and left work for a resume.
// One that never got past the check of its prompt leaves none.
func hasStoppedMidway(result *runner.Result) bool {
	if result.Status != runner.Failed && result.Status != runner.Cancelled {
		return false
	}
	left := result.Snapshot
	if left == nil { // another process made the run
		return true
	}
	hasBegun := len(left.Messages) > 0 || left.Flow != nil
	return hasBegun && !left.NothingToResume
}

// showBackground lists the calls in the background. That is repeated after every answer, so
// each gets one line if "compose pending" can show the rest.
func showBackground(w io.Writer, background []runner.DeferredCall, commands Commands) {
	answerable, pauses := splitByAnswer(background)
	for _, call := range pauses {
		showHeadline(w, call)
	}
	if len(answerable) == 0 {
		return
	}
	if commands.Pending == nil {
		list(w, answerable)
		showAnswers(w, "To answer what is in the background, at any time", answerable, commands.Resume)
		return
	}
	for _, call := range answerable {
		showHeadline(w, call)
	}
	Line(w, Faint, "To see what needs an answer: %s", Command(commands.Pending...))
}

// showHeldPrompts says that the mailbox has prompts which the run did not take.
func showHeldPrompts(w io.Writer, result *runner.Result, commands Commands) {
	switch {
	case result.UndeliveredPrompts == 0:
		return
	case result.Status == runner.Succeeded:
		Line(w, Plain, "\nThe mailbox still has %s. A worker delivers what is there, or else:\n  %s", text.Count(result.UndeliveredPrompts, "prompt"), Command(commands.Resume...))
	default:
		Line(w, Faint, "The mailbox holds %s for later.", text.Count(result.UndeliveredPrompts, "prompt"))
	}
}

// splitByAnswer parts the calls that take an answer from those that wait for a time or a signal.
func splitByAnswer(calls []runner.DeferredCall) (answerable, pauses []runner.DeferredCall) {
	for _, call := range calls {
		if call.Kind.TakesAnswer() {
			answerable = append(answerable, call)
		} else {
			pauses = append(pauses, call)
		}
	}
	return answerable, pauses
}

func waitsForTime(call runner.DeferredCall) bool { return call.Kind == snapshot.KindTime }

func showSignals(w io.Writer, calls []runner.DeferredCall, commands Commands) {
	var names []string
	for _, call := range calls {
		if call.Kind == snapshot.KindSignal && len(names) < maxListed && !slices.Contains(names, call.Signal) {
			names = append(names, call.Signal)
		}
	}
	if len(names) == 0 {
		return
	}
	if commands.Send == nil {
		Line(w, Plain, "\nA signal is sent through a store. Resume the snapshot once with a --store, and then use \"compose send\".")
		return
	}
	Line(w, Plain, "\nTo send a signal, with =JSON after its name if it has a value:")
	for _, name := range names {
		Line(w, Plain, "  %s", Command(append(slices.Clip(commands.Send), "--signal", name)...))
	}
	Line(w, Plain, "A worker then goes on, or else:\n  %s", Command(commands.Resume...))
}

func showFirstTime(w io.Writer, calls []runner.DeferredCall, commands Commands) {
	var first time.Time
	for _, call := range calls {
		if waitsForTime(call) && (first.IsZero() || call.ExpiresAt.Before(first)) {
			first = call.ExpiresAt
		}
	}
	if first.IsZero() {
		return
	}
	title := "A worker goes on at that time. To wait for it here"
	if commands.Send == nil {
		title = "To wait for that time"
	}
	wait := append(slices.Clip(commands.Resume), "--wait", roundUp(time.Until(first)))
	Line(w, Faint, "%s: %s", title, Command(wait...))
}

// roundUp returns a duration as a flag takes it: in one unit, and no shorter than it is.
func roundUp(d time.Duration) string {
	switch {
	case d <= time.Hour:
		return fmt.Sprintf("%.0fm", max(math.Ceil(d.Minutes()), 1))
	case d <= 48*time.Hour:
		return fmt.Sprintf("%.0fh", math.Ceil(d.Hours()))
	}
	return fmt.Sprintf("%.0fd", math.Ceil(d.Hours()/24))
}

// Moment returns a time as the local clock shows it, with its zone.
func Moment(t time.Time) string { return t.Local().Format(time.DateTime + " MST") }
