package cluster_test

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/compose/compose/internal/testkit/pgtest"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/postgres"
	"github.com/compose/compose/worker"
	"github.com/compose/compose/worker/cluster"
)

// startNode starts a worker whose one spec calls step.
func startNode(t *testing.T, url string, concurrency int, step func(context.Context) error) *worker.Worker {
	tool := tools.Func("step", "", func(ctx context.Context, _ struct{}) (string, error) { return "done", step(ctx) })
	plan := rig.Plan(t, `layers: [{type: tools, config: {tools: [{func: step, idempotent: true}]}}, {type: flow, config: {steps: [{call: step}]}}]`, tools.Type(tool))
	store, err := postgres.Open(t.Context(), url)
	rig.Must(t, err)
	t.Cleanup(func() { store.Close() })
	w, err := worker.New(t.Context(), worker.Config{
		Store:       store,
		Cluster:     cluster.New(store.Pool()),
		Concurrency: concurrency,
		Prepare:     func(context.Context, session.Run) (worker.Setup, error) { return worker.Setup{Plan: plan}, nil },
		Log:         slog.New(slog.DiscardHandler),
	})
	rig.Must(t, err)
	t.Cleanup(w.Close)

	var running sync.WaitGroup
	running.Go(func() { rig.Must(t, w.Run(t.Context())) })
	t.Cleanup(running.Wait)
	return w
}

func submit(t *testing.T, w *worker.Worker) string {
	run, err := w.Submit(t.Context(), "s", session.Request{})
	rig.Must(t, err)
	return run.ID
}

func wantEnd(t *testing.T, w *worker.Worker, id string, want runner.Status) {
	t.Helper()
	run, err := w.Wait(t.Context(), id)
	rig.Must(t, err)
	rig.Equal(t, run.Status, want)
}

// At this rate most runs are handed over on the node, and the others go through River.
func TestABusyNodeKeepsItsLimitAndExecutesEachRunOnce(t *testing.T) {
	const limit, clients, runsEach = 3, 6, 20
	var inStep, calls atomic.Int64
	w := startNode(t, pgtest.Start(t).Database(t), limit, func(context.Context) error {
		calls.Add(1)
		if now := inStep.Add(1); now > limit {
			t.Errorf("%d runs at once", now)
		}
		time.Sleep(2 * time.Millisecond)
		inStep.Add(-1)
		return nil
	})

	var busy sync.WaitGroup
	for range clients {
		busy.Go(func() {
			for range runsEach {
				wantEnd(t, w, submit(t, w), runner.Succeeded)
			}
		})
	}
	busy.Wait()
	rig.Equal(t, calls.Load(), int64(clients*runsEach))
}

func TestACancelFromAnotherNodeEndsOnlyItsOwnRun(t *testing.T) {
	url := pgtest.Start(t).Database(t)
	started := make(chan struct{})
	var blocks atomic.Bool
	executor := startNode(t, url, 1, func(ctx context.Context) error {
		if blocks.Load() {
			started <- struct{}{}
			<-ctx.Done()
		}
		return ctx.Err()
	})
	other := startNode(t, url, -1, nil)

	for range 3 { // each run may be handed to the worker of the one before it
		blocks.Store(false)
		wantEnd(t, executor, submit(t, executor), runner.Succeeded)
		blocks.Store(true)
		id := submit(t, executor)
		<-started
		rig.Must(t, other.Cancel(t.Context(), id))
		wantEnd(t, executor, id, runner.Cancelled)
	}
}
