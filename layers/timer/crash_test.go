package timer_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// A journal keeps what a crash after each commit would have left.
type journal struct {
	events []runner.Event
	left   [][]runner.Event
}

func (j *journal) Append(_ context.Context, events []runner.Event) error {
	j.events = append(j.events, events...)
	j.left = append(j.left, slices.Clone(j.events))
	return nil
}

func (*journal) Finish(context.Context, []runner.Event, *snapshot.Snapshot) error { return nil }

func TestACrashAtAnyCommitNeitherLosesATimerNorRepeatsIt(t *testing.T) {
	const asks = "timer_set {after: 1h, note: Call Ann.}"
	plan := rig.Plan(t, rig.Spec([]string{`{type: timer, config: {max: 2, max_wakes: 2}}`}, rig.Calls(asks, asks, asks), "{text: Set.}"))
	now := time.Date(2030, 1, 7, 9, 0, 0, 0, time.UTC)

	// crashing makes a run, and checks how it and a recovery from each of its commits end.
	crashing := func(req runner.Request, check func(*snapshot.Snapshot)) *snapshot.Snapshot {
		whole := new(journal)
		req.Now = func() time.Time { return now }
		req.Journal = whole
		res, err := runner.Run(t.Context(), plan, req)
		rig.Must(t, err)
		check(res.Snapshot)
		for _, stored := range whole.left {
			req.Journal = new(journal)
			req.Recover = stored
			recovered, err := runner.Run(t.Context(), plan, req)
			rig.Must(t, err)
			check(recovered.Snapshot)
		}
		return res.Snapshot
	}

	saved := crashing(runner.Request{Snapshot: snapshot.Start("s"), Prompt: "Go."}, func(s *snapshot.Snapshot) {
		rig.Equal(t, len(s.BackgroundCalls), 2)
	})
	now = now.Add(time.Hour)
	crashing(runner.Request{Snapshot: saved, Mode: runner.ModeWake}, func(s *snapshot.Snapshot) {
		outcomes := slices.DeleteFunc(slices.Clone(s.Messages), func(m *llm.Message) bool { return m.Kind != llm.KindOutcome })
		rig.Match(t, rig.Lines(outcomes), `…Your note: Call Ann."}`, `…Your note: Call Ann."}`)
		rig.Equal(t, len(s.BackgroundCalls), 0)
		rig.Equal(t, s.Wakes, 2)
	})
}
