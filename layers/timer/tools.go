package timer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/internal/typedtool"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

const (
	setTool    = "timer_set"
	cancelTool = "timer_cancel"

	// digest stands for the tools' definitions. It is stored with each timer, so it
	// must never change, however the tools are reworded.
	digest = "timer-1"

	maxNoteChars = 4000
)

// A timer's arguments are checked against this again when it fires, maybe by a later
// version. So the schema must not get stricter, and set checks the rest.
type setArgs struct {
	After string `json:"after,omitempty" jsonschema:"How long from now, such as 90s, 45m, 2h30m or 3d. Give this or at."`
	At    string `json:"at,omitempty" jsonschema:"A date and time with its zone, such as 2030-01-31T09:00:00+01:00."`
	Note  string `json:"note" jsonschema:"What to do then, in words that make sense without this conversation."`
}

type cancelArgs struct {
	ID string `json:"id" jsonschema:"The id that timer_set gave."`
}

// newTools makes the tools serial, so that each call sees the timers that the calls before
// it in its turn have set or cancelled. They change nothing outside the session.
func (l *layer) newTools() []*runner.Tool {
	return []*runner.Tool{
		typedtool.Func(&runner.Tool{
			Name: setTool,
			Description: "Set a timer that wakes you once, with your note. The conversation goes on meanwhile. " +
				"The result has the timer's id, when it will fire, and the current time.",
			Digest: digest, MayWait: true, Serial: true, Idempotent: true, ReadOnly: true,
		}, l.set),
		typedtool.Func(&runner.Tool{
			Name:        cancelTool,
			Description: "Cancel a timer that has not fired yet.",
			Digest:      digest, Serial: true, Idempotent: true, ReadOnly: true,
		}, cancel),
	}
}

// set is called twice for a timer: to set it, and when it fires.
func (l *layer) set(_ context.Context, call *runner.Call, args setArgs) (runner.ToolResult, error) {
	now := call.Now()
	if call.Resumed != nil {
		return fired(call, args, now), nil
	}
	when, err := args.firesAt(now)
	if err == nil {
		err = checkNote(args.Note)
	}
	if err == nil {
		err = l.checkRoom(call)
	}
	if err != nil {
		return runner.ToolResult{}, fmt.Errorf("no timer was set: %w. %s", err, tellTime(now))
	}

	notice := struct {
		ID      string `json:"id"`
		FiresAt string `json:"fires_at"`
		Status  string `json:"status"`
	}{call.ID, format(when), "The timer is set, and a message will come when it fires. " + tellTime(now)}
	return runner.ToolResult{}, &runner.Wait{
		For:        snapshot.KindTime,
		Until:      when,
		State:      format(when),
		Background: true,
		Notice:     schema.Text(notice),
	}
}

// fired also says when the timer was due, as it is late if no worker was there then.
func fired(call *runner.Call, args setArgs, now time.Time) runner.ToolResult {
	due := gjson.ParseBytes(call.Resumed.State).Str
	return runner.ToolResult{Content: fmt.Sprintf("Your timer for %s has fired. %s Your note: %s", due, tellTime(now), args.Note)}
}

func checkNote(note string) error {
	if strings.TrimSpace(note) == "" {
		return errors.New("the note is blank")
	}
	if chars := utf8.RuneCountInString(note); chars > maxNoteChars {
		return fmt.Errorf("the note has %d characters, and may have %d", chars, maxNoteChars)
	}
	return nil
}

// checkRoom counts the timers that wait towards max_wakes too, so that every timer
// which is set may fire.
func (l *layer) checkRoom(call *runner.Call) error {
	timers, wakes := timersOf(call)
	if len(timers) >= l.config.Max {
		return fmt.Errorf("max allows %d at once, so cancel one first; %s", l.config.Max, describe(timers))
	}
	if wakes+len(timers) >= l.config.MaxWakes {
		return fmt.Errorf("max_wakes allows %d to fire until the user writes again, of which %d have fired and %d wait",
			l.config.MaxWakes, wakes, len(timers))
	}
	return nil
}

func cancel(_ context.Context, call *runner.Call, args cancelArgs) (runner.ToolResult, error) {
	timers, _ := timersOf(call)
	hasID := func(timer runner.DeferredCall) bool { return timer.ID == args.ID }
	if !slices.ContainsFunc(timers, hasID) {
		return runner.ToolResult{}, fmt.Errorf("nothing was cancelled: %q is no timer, or has fired or been cancelled already; %s. %s",
			text.Line(args.ID, 100), describe(timers), tellTime(call.Now()))
	}
	content := fmt.Sprintf("The timer %s is cancelled. %s", args.ID, tellTime(call.Now()))
	return runner.ToolResult{Content: content, CancelCalls: []string{args.ID}}, nil
}

// timersOf returns the session's timers that have yet to fire, and how many have fired
// since the last prompt. A call of timer_set that waits for an approval is no timer yet.
func timersOf(call *runner.Call) (timers []runner.DeferredCall, wakes int) {
	calls, wakes := call.BackgroundCalls()
	for _, waiting := range calls {
		if waiting.Name == setTool && waiting.Kind == snapshot.KindTime && waiting.Resumed == nil {
			timers = append(timers, waiting)
		}
	}
	return timers, wakes
}

// describe lists timers for a model that may have lost track of them.
func describe(timers []runner.DeferredCall) string {
	if len(timers) == 0 {
		return "no timer waits"
	}
	items := make([]string, len(timers))
	for i, timer := range timers {
		note := text.Line(gjson.GetBytes(timer.Args, "note").Str, 60)
		items[i] = fmt.Sprintf("%s for %s (%q)", timer.ID, format(timer.WakeAt), note)
	}
	return "these wait: " + strings.Join(items, ", ")
}
