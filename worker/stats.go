package worker

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/compose/compose/runner"
)

// Stats describes what one worker is doing, and has done since [New]. It does
// not count the work of other processes.
type Stats struct {
	// Draining says that the context of Run has ended. A program's health check
	// should fail from then on, so that requests go elsewhere.
	Draining bool

	Running   int64 // runs that it is executing
	TakenOver int64 // interrupted runs that it has carried on
	Postponed int64 // times that it has put a run off for a rate limit

	AnnouncementsDelivered int64
	AnnouncementsFailed    int64 // tries that will be repeated
	AnnouncementsDropped   int64 // last tries that failed
}

// Stats returns the worker's counts. It does not read the store.
func (w *Worker) Stats() Stats {
	return Stats{
		Draining:               w.draining.Err() != nil,
		Running:                w.stats.running.Load(),
		TakenOver:              w.stats.takenOver.Load(),
		Postponed:              w.stats.postponed.Load(),
		AnnouncementsDelivered: w.stats.delivered.Load(),
		AnnouncementsFailed:    w.stats.failed.Load(),
		AnnouncementsDropped:   w.stats.dropped.Load(),
	}
}

// A RunEnd describes a run that has ended in this worker.
type RunEnd struct {
	Spec   string
	Result *runner.Result // shared with others, so it must not be changed
	Took   time.Duration  // since this worker started the run or took it over
}

// OnEnd adds a function that is called after each run that ends in this worker,
// for metrics. It is called concurrently, and should be quick. A crash can lose
// a call; [Config.Announce] is for what must not be lost. A panic in it is logged.
func (w *Worker) OnEnd(f func(RunEnd)) {
	w.stats.mu.Lock()
	defer w.stats.mu.Unlock()
	w.stats.onEnd = append(w.stats.onEnd, f)
}

type counters struct {
	running, takenOver, postponed atomic.Int64
	delivered, failed, dropped    atomic.Int64

	mu    sync.Mutex
	onEnd []func(RunEnd) // only ever appended to
}

func (w *Worker) notifyEnd(end RunEnd) {
	w.stats.mu.Lock()
	listeners := w.stats.onEnd
	w.stats.mu.Unlock()

	for _, f := range listeners {
		w.notify("OnEnd", func() { f(end) })
	}
}
