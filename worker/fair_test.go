package worker_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/pgtest"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/postgres"
	"github.com/compose/compose/session/sqlite"
	"github.com/compose/compose/worker"
	"github.com/compose/compose/worker/cluster"
)

// A town has two specs on providers of their own. That of "noisy" answers 429 while isLimited is set.
type town struct {
	testing.TB
	worker    *worker.Worker
	isLimited atomic.Bool
	refusals  atomic.Int64
}

// newTown starts a worker, on PostgreSQL in a cluster or else on SQLite. More is added to the noisy spec,
// with NOISY for its provider's address.
func newTown(t testing.TB, inCluster bool, config worker.Config, more string) *town {
	tn := &town{TB: t}
	tn.isLimited.Store(true)
	noisy := llmtest.ServeFunc(t, func(*llmtest.Request) llmtest.Reply {
		if tn.isLimited.Load() {
			tn.refusals.Add(1)
			return llmtest.Fail(http.StatusTooManyRequests, "rate_limit_exceeded", "Too many requests.")
		}
		return llmtest.Say("At last.")
	})
	quiet := llmtest.ServeFunc(t, func(*llmtest.Request) llmtest.Reply { return llmtest.Say("At once.") })
	const source = "name: %s\nlayers:\n  - {type: model, config: {provider: openai, model: m, base_url: %q}}\n"
	plans := map[string]*compositor.Plan{
		"noisy": rig.Plan(t, fmt.Sprintf(source, "noisy", noisy.URL)+strings.ReplaceAll(more, "NOISY", noisy.URL)),
		"quiet": rig.Plan(t, fmt.Sprintf(source, "quiet", quiet.URL)),
	}

	if inCluster {
		store, err := postgres.Open(t.Context(), pgtest.Start(t).Database(t))
		rig.Must(t, err)
		t.Cleanup(func() { store.Close() })
		config.Store = store
		config.Cluster = cluster.New(store.Pool())
	} else {
		store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "sessions.db"))
		rig.Must(t, err)
		t.Cleanup(func() { store.Close() })
		config.Store = store
	}
	config.Log = slog.New(slog.DiscardHandler)
	config.Prepare = func(_ context.Context, run session.Run) (worker.Setup, error) {
		return worker.Setup{Plan: plans[run.Spec]}, nil
	}
	var err error
	tn.worker, err = worker.New(t.Context(), config)
	rig.Must(t, err)
	t.Cleanup(tn.worker.Close)
	return tn
}

func (tn *town) start() {
	var running sync.WaitGroup
	running.Go(func() { rig.Must(tn, tn.worker.Run(tn.Context())) })
	tn.Cleanup(running.Wait)
}

func (tn *town) submit(spec string, count int) (ids []string) {
	tn.Helper()
	for range count {
		run, err := tn.worker.Submit(tn.Context(), spec, session.Request{Request: runner.Request{Prompt: "Go."}})
		rig.Must(tn, err)
		ids = append(ids, run.ID)
	}
	return ids
}

func (tn *town) wantEnds(status runner.Status, ids ...string) {
	tn.Helper()
	for _, id := range ids {
		run, err := tn.worker.Wait(tn.Context(), id)
		rig.Must(tn, err)
		rig.Equal(tn, run.Status, status)
	}
}

// awaitPostponed returns once a run waits out a rate limit, and nobody holds it.
func (tn *town) awaitPostponed(id string) {
	tn.Helper()
	for {
		run, err := tn.worker.Find(tn.Context(), id)
		rig.Must(tn, err)
		if !run.Ended.IsZero() {
			tn.Fatalf("the run has ended, as %s", run.Status)
		}
		if !run.ResumesAt.IsZero() {
			return
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func TestARunThatMeetsARateLimitHoldsNoWorkerAndGoesOnLater(t *testing.T) {
	t.Parallel()
	const inSubAgent = `  - {name: hand, type: agent, config: {spec: hand.yaml}}
  - {type: flow, config: {steps: [{call: hand, with: {task: Go.}, retry: {max: 1}, on_error: continue}]}}
-- hand.yaml --
description: Helps.
limits: {max_turns: 1}
layers:
  - {type: model, config: {provider: openai, model: m, base_url: "NOISY"}}
`
	for name, more := range map[string]string{
		"a turn":      "limits: {max_turns: 1}",
		"a step":      "  - {type: flow, config: {steps: [{generate: Go., on_error: continue}]}}",
		"a sub-agent": inSubAgent,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tn := newTown(t, false, worker.Config{Concurrency: 1}, more)
			tn.start()
			noisy := tn.submit("noisy", 10)
			for _, id := range noisy {
				tn.awaitPostponed(id)
			}
			tn.wantEnds(runner.Succeeded, tn.submit("quiet", 1)...)
			rig.Must(t, tn.worker.Cancel(t.Context(), noisy[0]))
			tn.wantEnds(runner.Cancelled, noisy[0])

			tn.isLimited.Store(false)
			tn.wantEnds(runner.Succeeded, noisy[1:]...)
			result, err := tn.worker.Host().Result(t.Context(), noisy[1])
			rig.Must(t, err)
			rig.Equal(t, result.Text(), "At last.")
			rig.Equal(t, tn.worker.Stats().TakenOver, 0)
		})
	}
}

func TestARunIsPostponedOnlyForABoundedTime(t *testing.T) {
	t.Parallel()
	tn := newTown(t, false, worker.Config{RateLimitWait: 1500 * time.Millisecond}, "")
	tn.start()
	id := tn.submit("noisy", 1)[0]
	tn.wantEnds(runner.Failed, id)
	result, err := tn.worker.Host().Result(t.Context(), id)
	rig.Must(t, err)
	rig.Equal(t, result.Error.Code, llm.CodeRateLimit)
	rig.Equal(t, tn.refusals.Load(), 2)
}

func TestABacklogStarvesNoOtherSpec(t *testing.T) {
	t.Parallel()
	for name, inCluster := range map[string]bool{"alone": false, "in a cluster": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const backlog = 100
			tn := newTown(t, inCluster, worker.Config{Concurrency: 1, MaxQueued: backlog}, "")
			tn.isLimited.Store(false)
			noisy := tn.submit("noisy", backlog)
			_, err := tn.worker.Submit(t.Context(), "noisy", session.Request{Request: runner.Request{Prompt: "Go."}})
			rig.Equal(t, runner.AsError(err).Reason, worker.ReasonQueueFull)
			quiet := tn.submit("quiet", 1)

			var before atomic.Int64 // the noisy runs that end before the quiet one
			var isServed atomic.Bool
			tn.worker.OnEnd(func(end worker.RunEnd) {
				if end.Spec == "quiet" {
					isServed.Store(true)
				} else if !isServed.Load() {
					before.Add(1)
				}
			})
			tn.start()
			tn.wantEnds(runner.Succeeded, append(noisy, quiet...)...)
			if before.Load() > backlog/2 {
				t.Errorf("%d runs of the backlog came first", before.Load())
			}
		})
	}
}

// BenchmarkAHealthySpecBesideARateLimit reports how long the runs of one spec take while 1,000 of
// another meet 429, and then lifts the limit.
func BenchmarkAHealthySpecBesideARateLimit(b *testing.B) {
	for name, inCluster := range map[string]bool{"sqlite": false, "postgres": true} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				tn := newTown(b, inCluster, worker.Config{}, "")
				noisy := tn.submit("noisy", 1000)
				tn.start()
				var took []time.Duration
				for start := time.Now(); time.Since(start) < 15*time.Second; time.Sleep(125 * time.Millisecond) {
					began := time.Now()
					tn.wantEnds(runner.Succeeded, tn.submit("quiet", 1)...)
					took = append(took, time.Since(began))
				}
				lifted := time.Now()
				tn.isLimited.Store(false)
				tn.wantEnds(runner.Succeeded, noisy...)

				slices.Sort(took)
				b.ReportMetric(float64(took[len(took)/2].Milliseconds()), "median-ms")
				b.ReportMetric(float64(took[len(took)-1].Milliseconds()), "worst-ms")
				b.ReportMetric(float64(tn.refusals.Load()), "refused-calls")
				b.ReportMetric(time.Since(lifted).Seconds(), "recovery-s")
			}
		})
	}
}
