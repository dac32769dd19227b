package worker_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/snapshot"
	"github.com/compose/compose/spec"
	"github.com/compose/compose/worker"
)

// lastStart returns the first event of the newest run.
func (s *shop) lastStart(w *worker.Worker) *runner.RunStarted {
	runs, err := s.store.Runs(s.t.Context(), session.RunFilter{Limit: 1})
	rig.Must(s.t, err)
	events, err := w.Host().Events(s.t.Context(), runs[0].ID, 0, 1)
	rig.Must(s.t, err)
	return events[0].Data.(*runner.RunStarted)
}

func TestLimitsAndToolsOverASuspension(t *testing.T) {
	prepared := runner.Request{Limits: spec.Limits{MaxTurns: 9, MaxTotalTokens: 9000}, Tools: []string{"ship", "ask_human"}}
	submitted := runner.Request{Prompt: "Ship it.", Limits: spec.Limits{MaxTurns: 3}, Tools: []string{"ship"}}
	merged := spec.Limits{MaxTurns: 3, MaxTotalTokens: 9000}
	approval := runner.Answers{Approvals: map[string]runner.Approval{"c1": {Approved: true}}}

	for name, test := range map[string]struct {
		expires string
		resume  *runner.Request
		want    spec.Limits
	}{
		"an expiry":     {"1ms", nil, merged},
		"an approval":   {"1h", &runner.Request{Answers: approval}, prepared.Limits},
		"a bare resume": {"1h", &runner.Request{}, prepared.Limits},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t, "- type: ask-human\n  - {type: policy, config: {rules: [{tools: ship, action: confirm, expires: "+test.expires+"}]}}")
			w := s.worker(worker.Config{Prepare: s.prepareWith(prepared)})
			_, err := w.Submit(t.Context(), "shop", session.Request{Session: "ada", Request: submitted})
			rig.Must(t, err)
			rig.Must(t, w.RunOnce(t.Context()))
			rig.Equal(t, s.lastStart(w).Limits, merged)

			if test.resume != nil {
				_, err := w.Submit(t.Context(), "shop", session.Request{Session: "ada", Request: *test.resume})
				rig.Must(t, err)
			}
			time.Sleep(5 * time.Millisecond) // past the short expiry
			rig.Must(t, w.RunOnce(t.Context()))
			resumed := s.lastStart(w)
			rig.Equal(t, resumed.Revision, 1)
			rig.Equal(t, resumed.Limits, test.want)
			rig.Equal(t, resumed.Tools, submitted.Tools)
		})
	}
}

func TestAPanicOfTheProgramLeavesTheWorkerRunning(t *testing.T) {
	s := newShop(t, "")
	s.submit(s.worker(worker.Config{Announce: func(context.Context, runner.Event) error { return nil }}), "ada")

	unprepared := s.worker(worker.Config{Prepare: func(context.Context, session.Run) (worker.Setup, error) { panic("boom") }})
	rig.Must(t, unprepared.RunOnce(t.Context()))
	rig.Equal(t, s.statuses(), []runner.Status{session.Queued})

	w := s.worker(worker.Config{
		Prepare:  s.prepareWith(runner.Request{OnEvent: func(runner.Event) { panic("boom") }}),
		Announce: func(context.Context, runner.Event) error { panic("boom") },
	})
	ends := 0
	w.OnEnd(func(worker.RunEnd) { panic("boom") })
	w.OnEnd(func(worker.RunEnd) { ends++ })
	rig.Must(t, w.RunOnce(t.Context()))
	rig.Equal(t, s.statuses(), []runner.Status{runner.Succeeded})
	rig.Equal(t, ends, 1)
	rig.Equal(t, w.Stats(), worker.Stats{AnnouncementsFailed: 1})
}

func TestAPanicInCleanUpIsAnError(t *testing.T) {
	s := newShop(t, "")
	w := s.worker(worker.Config{Retain: time.Nanosecond, CleanUp: func(context.Context, *snapshot.Snapshot) error { panic("boom") }})
	s.submit(w, "ada")

	var err error
	for err == nil && len(s.statuses()) > 0 {
		err = w.RunOnce(t.Context())
	}
	if err == nil || !strings.Contains(err.Error(), "CleanUp panicked: boom") {
		t.Errorf("got %v", err)
	}
}

func TestAPrepareThatWaitsIsGivenUp(t *testing.T) {
	for name, call := range map[string]func(ctx context.Context, w *worker.Worker, id string) error{
		"Run": func(ctx context.Context, w *worker.Worker, _ string) error {
			if err := w.Run(ctx); err != nil {
				return err
			}
			return ctx.Err()
		},
		"RunOnce": func(ctx context.Context, w *worker.Worker, _ string) error { return w.RunOnce(ctx) },
		"Cancel":  func(ctx context.Context, w *worker.Worker, id string) error { return w.Cancel(ctx, id) },
		"Submit": func(ctx context.Context, w *worker.Worker, _ string) error {
			_, err := w.Submit(ctx, "shop", session.Request{})
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t, "")
			id := s.submit(s.worker(worker.Config{}), "ada")
			caller, giveUp := context.WithCancel(t.Context())
			defer giveUp()
			w := s.worker(worker.Config{Prepare: func(ctx context.Context, _ session.Run) (worker.Setup, error) {
				giveUp()
				<-ctx.Done()
				return worker.Setup{}, ctx.Err()
			}})
			if err := call(caller, w, id); !errors.Is(err, context.Canceled) {
				t.Errorf("got %v", err)
			}
			rig.Equal(t, s.statuses(), []runner.Status{session.Queued})
		})
	}
}

func TestADrainGivesUpThePrepareOfAnExpiry(t *testing.T) {
	s := newShop(t, "- {type: policy, config: {rules: [{tools: ship, action: confirm, expires: 1ms}]}}")
	first := s.worker(worker.Config{})
	s.submit(first, "ada")
	rig.Must(t, first.RunOnce(t.Context()))

	running, drain := context.WithCancel(t.Context())
	defer drain()
	w := s.worker(worker.Config{Prepare: func(ctx context.Context, _ session.Run) (worker.Setup, error) {
		drain()
		<-ctx.Done()
		return worker.Setup{}, ctx.Err()
	}})
	rig.Must(t, w.Run(running))
	rig.Equal(t, s.statuses(), []runner.Status{runner.Suspended})
}

func TestPrepareAlwaysGetsTheNameOfTheSession(t *testing.T) {
	s := newShop(t, "")
	var names []string
	w := s.worker(worker.Config{Prepare: func(_ context.Context, run session.Run) (worker.Setup, error) {
		names = append(names, run.Session)
		return worker.Setup{Plan: s.plan}, nil
	}})
	req := session.Request{Key: "once", Request: runner.Request{Prompt: "Ship it."}}
	run, err := w.Submit(t.Context(), "shop", req)
	rig.Must(t, err)
	rig.Must(t, w.RunOnce(t.Context()))
	repeat, err := w.Submit(t.Context(), "shop", req)
	rig.Must(t, err)

	rig.Equal(t, repeat.ID, run.ID)
	rig.Equal(t, names, []string{run.Session, run.Session, run.Session})
}

func TestAWorkerWithoutTheGuardSaysWhyARunStaysQueued(t *testing.T) {
	s := newShop(t, "")
	allow := runner.GuardFunc(func(context.Context, *runner.Call) runner.Verdict { return runner.Verdict{} })
	s.submit(s.worker(worker.Config{Prepare: s.prepareWith(runner.Request{Guard: allow})}), "ada")

	var log strings.Builder
	w, err := worker.New(t.Context(), worker.Config{
		Store: s.store, Prepare: s.prepareWith(runner.Request{}), Log: slog.New(slog.NewTextHandler(&log, nil)),
	})
	rig.Must(t, err)
	defer w.Close()
	rig.Must(t, w.RunOnce(t.Context()))

	for words, want := range map[string]bool{"stays queued": true, "Guard": true, "version": false, "taken over": false} {
		if strings.Contains(log.String(), words) != want {
			t.Errorf("%q should be in the log: %v; it is %s", words, want, log.String())
		}
	}
}

func TestAFlowTakesNoSteering(t *testing.T) {
	s := newShop(t, "")
	id := s.submit(s.worker(worker.Config{}), "ada")
	s.plan = rig.Plan(t, `
name: shop
layers:
  - {type: tools, config: {tools: [{name: ship, description: Ship., deferred: true}]}}
  - {type: flow, config: {steps: [{id: ship, call: ship}]}}
`)
	err := s.worker(worker.Config{}).Steer(t.Context(), id, "Stop.")
	if err == nil || runner.AsError(err).Code != runner.CodeInvalidRequest || !strings.Contains(err.Error(), "no steering") {
		t.Errorf("got %v", err)
	}
}
