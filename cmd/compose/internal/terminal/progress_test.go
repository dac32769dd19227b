package terminal_test

import (
	"runtime/debug"
	"strings"
	"testing"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
)

func TestOnlyAFullTranscriptHasThePanicsStack(t *testing.T) {
	const summary = `the tool "ship" panicked in the call c1: boom`
	warning := runner.Event{Data: &runner.Warning{Message: summary, Stack: string(debug.Stack())}}
	var live, short, full strings.Builder
	(&terminal.Progress{Notes: &live}).Show(warning)
	(&terminal.Transcript{Out: &short}).Show(warning)
	(&terminal.Transcript{Out: &full, Full: true}).Show(warning)

	rig.Equal(t, live.String(), "warning: "+summary+"\n")
	rig.Equal(t, short.String(), "  warning    "+summary+"\n")
	rig.Equal(t, strings.Contains(full.String(), "progress_test.go"), true)
}

func TestAPipeIsToldOfRetriesAndFallbacks(t *testing.T) {
	var notes strings.Builder
	progress := terminal.Progress{Notes: &notes}
	for _, data := range []runner.EventData{
		&runner.ToolStarted{Name: "ship"},
		&runner.ToolProgress{Name: "ship", Message: "half way"},
		&runner.ModelRetried{Message: "openai/a: HTTP 429: slow down", Model: "a", Attempt: 2, WaitMS: 1500},
		&runner.ModelRetried{Message: "openai/a: HTTP 401: who?", Model: "b"},
		&runner.ModelRetried{Message: "it is not JSON", Feedback: "That is not a valid output."},
	} {
		progress.Show(runner.Event{Data: data})
	}
	rig.Equal(t, notes.String(), "warning: openai/a: HTTP 429: slow down; attempt 2 in 1.5s\nwarning: openai/a: HTTP 401: who?; trying b\n")
}

func TestGoingOnAfterARateLimitIsNotShownAsATakeover(t *testing.T) {
	var shown strings.Builder
	transcript := terminal.Transcript{Out: &shown}
	for _, data := range []runner.EventData{&runner.ModelPostponed{}, &runner.RunRecovered{}, &runner.RunRecovered{}} {
		transcript.Show(runner.Event{Data: data})
	}
	rig.Match(t, strings.Split(strings.TrimSpace(shown.String()), "\n"), "postponed…by a rate limit…", "…recovered…by another process…")
}
