//go:build unix

package session_test

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

// cpuTime returns what this process has used, in the kernel too.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only on a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func BenchmarkTurn(b *testing.B) {
	for _, turns := range []int{10, 100, 1000} {
		b.Run(fmt.Sprint(turns, " turns"), func(b *testing.B) {
			w, began := workload(b), cpuTime()
			for b.Loop() {
				w.work("", worker{calls: turns - 1, answer: "Done."})
			}
			all := float64(b.N * turns)
			b.ReportMetric(float64((cpuTime()-began).Microseconds())/all, "cpu-µs/turn")
			b.ReportMetric(float64(b.Elapsed().Microseconds())/all, "µs/turn")
			b.ReportMetric(float64(w.store.commits)/all, "commits/turn")
		})
	}
}

func BenchmarkRun(b *testing.B) {
	for _, runs := range []int{10, 100, 1000} {
		b.Run(fmt.Sprint(runs, " runs of a session"), func(b *testing.B) {
			w, began := workload(b), cpuTime()
			for b.Loop() {
				last := w.work("", worker{calls: 1, answer: "Done."})
				for range runs - 1 {
					last = w.work(last.Session, worker{calls: 1, answer: "Done."})
				}
			}
			b.ReportMetric(float64((cpuTime()-began).Microseconds())/float64(b.N*runs), "cpu-µs/run")
		})
	}
}

func BenchmarkStoreSize(b *testing.B) {
	for _, test := range []struct {
		name  string
		runs  int
		model worker
	}{
		{"1 run of 1000 calls", 1, worker{1000, "Done."}},
		{"1000 runs of 1 call", 1000, worker{1, "Done."}},
		{"1000 runs of a 2 KiB answer", 1000, worker{0, twoKiB}},
	} {
		b.Run(test.name, func(b *testing.B) {
			for b.Loop() {
				b.ReportMetric(workload(b).overhead(test.runs, test.model), "store/conversation")
			}
		})
	}
}

func BenchmarkPending(b *testing.B) {
	for _, sessions := range []int{1000, 100_000} {
		w := newWorld(b, sending)
		w.suspendMany(sessions)
		for _, test := range []struct {
			name   string
			filter session.PendingFilter
		}{
			{"all", session.PendingFilter{}},
			{"spec", session.PendingFilter{Spec: "rare"}},
			{"context", session.PendingFilter{Context: map[string]string{"tenant": "rare"}}},
			{"expired", session.PendingFilter{ExpiresBefore: time.Now()}},
		} {
			b.Run(fmt.Sprint(test.name, " of ", sessions), func(b *testing.B) {
				began := cpuTime()
				for test.filter.Limit = 50; b.Loop(); {
					if calls, err := w.host.Pending(b.Context(), test.filter); err != nil || len(calls) != 50 {
						b.Fatal(len(calls), err)
					}
				}
				b.ReportMetric(float64((cpuTime()-began).Microseconds())/float64(b.N), "cpu-µs/page")
			})
		}
	}
}

// suspendMany stores sessions with a waiting call each, of which the last 50 are rare.
func (w *world) suspendMany(sessions int) {
	var ends []session.Commit
	for i := range sessions {
		name := fmt.Sprint(i)
		call := session.Pending{Session: name, Spec: "usual", DeferredCall: runner.DeferredCall{ID: "c1", Since: time.Now()}}
		if call.ExpiresAt = time.Now().Add(time.Hour); i >= sessions-50 {
			call.Spec, call.ExpiresAt = "rare", time.Now()
		}
		call.Context = map[string]string{"tenant": call.Spec}
		head := &session.Head{Session: name, State: []byte("{}")}
		w.check(w.store.Begin(w.Context(), &session.Opening{Run: session.Run{ID: name, Session: name}, Adopt: head}))
		head.Waiting = []session.Pending{call}
		ends = append(ends, session.Commit{Run: name, Fence: 1, Step: session.End, Status: runner.Suspended, Head: head})
	}
	_, err := w.store.Write(w.Context(), ends...)
	w.check(err)
}
