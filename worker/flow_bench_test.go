//go:build unix

package worker_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/sqlite"
	"github.com/compose/compose/worker"
)

var widths = []int{100, 1000, 10_000}

// A wideFlow is a worker on a new SQLite file, and a flow that makes one call for each item.
type wideFlow struct {
	*testing.B
	path    string
	store   *countingStore
	worker  *worker.Worker
	stop    func()
	waiting []session.Pending
}

type countingStore struct {
	*sqlite.Store
	commits atomic.Int64 // that hold events
}

func (s *countingStore) Write(ctx context.Context, commits ...session.Commit) ([]session.Reply, error) {
	if len(commits[0].Events) > 0 {
		s.commits.Add(1)
	}
	return s.Store.Write(ctx, commits...)
}

func widePlan(b *testing.B, items, concurrency int, confirm bool) *compositor.Plan {
	type item struct {
		N int `json:"n"`
	}
	echo := tools.Func("echo", "", func(_ context.Context, args item) (item, error) { return args, nil })
	return rig.Plan(b, fmt.Sprintf(`
layers:
  - {type: tools, config: {tools: [{func: echo, confirm: %t}]}}
  - type: flow
    config:
      steps:
        - {for_each: "${1..%d}", concurrency: %d, steps: [{id: each, call: echo, with: {n: "${item}"}}]}
`, confirm, items, concurrency), tools.Type(echo))
}

func newWideFlow(b *testing.B, plan *compositor.Plan) *wideFlow {
	f := &wideFlow{B: b, path: filepath.Join(b.TempDir(), "sessions.db")}
	store, err := sqlite.Open(b.Context(), f.path)
	rig.Must(b, err)
	f.store = &countingStore{Store: store}
	f.worker, err = worker.New(b.Context(), worker.Config{
		Store:   f.store,
		Prepare: func(context.Context, session.Run) (worker.Setup, error) { return worker.Setup{Plan: plan}, nil },
		Log:     slog.New(slog.DiscardHandler),
	})
	rig.Must(b, err)

	ctx, cancel := context.WithCancel(b.Context())
	stopped := make(chan error)
	go func() { stopped <- f.worker.Run(ctx) }()
	f.stop = func() {
		cancel()
		rig.Must(b, <-stopped)
		f.worker.Close()
		rig.Must(b, store.Close())
	}
	return f
}

// run submits a request, waits for its end and reads its result, as a client does.
func (f *wideFlow) run(name string, req runner.Request, want runner.Status) {
	run, err := f.worker.Submit(f.Context(), "s", session.Request{Session: name, Request: req})
	rig.Must(f, err)
	_, err = f.worker.Wait(f.Context(), run.ID)
	rig.Must(f, err)
	result, err := f.worker.Host().Result(f.Context(), run.ID)
	rig.Must(f, err)
	if result.Status != want {
		f.Fatalf("got %s, want %s", rig.Outcome(result), want)
	}
}

// usage returns the CPU that this process has used, and the bytes that it has allocated.
func usage() (cpu time.Duration, allocated uint64) {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used) // it fails only on a bad argument
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return time.Duration(used.Utime.Nano() + used.Stime.Nano()), memory.TotalAlloc
}

// measure does some work, and reports its cost for each of so many units.
func (f *wideFlow) measure(units int, unit string, work func()) {
	cpuBefore, allocatedBefore := usage()
	commitsBefore := f.store.commits.Load()
	began := time.Now()
	work()
	took := time.Since(began)
	cpu, allocated := usage()

	n := float64(units)
	f.ReportMetric(float64(took.Microseconds())/n, "µs/"+unit)
	f.ReportMetric(float64((cpu-cpuBefore).Microseconds())/n, "cpu-µs/"+unit)
	f.ReportMetric(float64(allocated-allocatedBefore)/n, "alloc-B/"+unit)
	f.ReportMetric(float64(f.store.commits.Load()-commitsBefore)/n, "commits/"+unit)
}

// BenchmarkFlowItem runs 10,000 items in all, as flows of each width.
func BenchmarkFlowItem(b *testing.B) {
	const all = 10_000
	for _, kind := range []struct {
		name        string
		concurrency int
		want        runner.Status
	}{
		{"in sequence", 1, runner.Succeeded},
		{"8 at once", 8, runner.Succeeded},
		{"that wait", 8, runner.Suspended},
	} {
		for _, items := range widths {
			b.Run(fmt.Sprint(items, " ", kind.name), func(b *testing.B) {
				plan := widePlan(b, items, kind.concurrency, kind.want == runner.Suspended)
				for b.Loop() {
					f := newWideFlow(b, plan)
					f.measure(all, "item", func() {
						for i := range all / items {
							f.run(fmt.Sprint("s", i), runner.Request{}, kind.want)
						}
					})
					f.stop()
					file, err := os.Stat(f.path)
					rig.Must(b, err)
					b.ReportMetric(float64(file.Size())/all, "stored-B/item")
				}
			})
		}
	}
}

// BenchmarkFlowAnswer approves 20 waiting items at random, one in each run, of each of five flows.
func BenchmarkFlowAnswer(b *testing.B) {
	const flows, answers = 5, 20
	for _, items := range widths {
		b.Run(fmt.Sprint("one of ", items), func(b *testing.B) {
			plan := widePlan(b, items, 8, true)
			for b.Loop() {
				f := newWideFlow(b, plan)
				for i := range flows {
					f.suspend(fmt.Sprint("s", i), answers)
				}
				runtime.GC()
				f.measure(flows*answers, "answer", f.approveEach)
				f.stop()
			}
		})
	}
}

// suspend starts a flow, and chooses some of its calls to answer.
func (f *wideFlow) suspend(name string, answers int) {
	f.run(name, runner.Request{}, runner.Suspended)
	calls, err := f.worker.Host().Pending(f.Context(), session.PendingFilter{Session: name})
	rig.Must(f, err)
	random := rand.New(rand.NewPCG(1, 2))
	for _, i := range random.Perm(len(calls))[:answers] {
		f.waiting = append(f.waiting, calls[i])
	}
}

func (f *wideFlow) approveEach() {
	for _, call := range f.waiting {
		answers := runner.Answers{Approvals: map[string]runner.Approval{call.ID: {Approved: true}}}
		f.run(call.Session, runner.Request{Answers: answers}, runner.Suspended)
	}
}
