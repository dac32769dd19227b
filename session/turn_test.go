//go:build unix

package session_test

import (
	"fmt"
	"syscall"
	"testing"
	"time"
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
