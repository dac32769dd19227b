package queue

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
)

// A slowWorker takes a minute over each job.
type slowWorker struct {
	mu    sync.Mutex
	begun []string
	found chan Job // by the next sweep
}

func (w *slowWorker) Work(_ context.Context, job Job) {
	w.mu.Lock()
	w.begun = append(w.begun, job.Run)
	w.mu.Unlock()
	time.Sleep(time.Minute)
}

func (w *slowWorker) Sweep(context.Context) []Job {
	if len(w.found) == 0 {
		return nil
	}
	return []Job{<-w.found}
}

func TestLocalDoesUrgentJobsFirstAndEachOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, w, start := new(Local), &slowWorker{found: make(chan Job, 2)}, time.Now()
		if err := q.Start(t.Context(), w, 1); err != nil {
			t.Fatal(err)
		}
		for _, run := range []string{"first", "second", "first", "second", "too late"} {
			q.add(Job{Kind: Execute, Run: run})
		}
		synctest.Wait()
		w.found <- Job{Kind: Execute, Run: "interrupted", Urgent: true}
		w.found <- Job{Kind: Announce, Run: "ended"}
		time.Sleep(150 * time.Second)
		q.Stop()
		if diff := cmp.Diff([]string{"first", "ended", "interrupted", "second"}, w.begun); diff != "" || time.Since(start) != 3*time.Minute {
			t.Errorf("stopped after %v: %s", time.Since(start), diff)
		}
	})
}

func TestGroupsTakeTurns(t *testing.T) {
	var q turns
	for _, run := range []string{"a1", "a2", "a3", "b1", "c1", "b2"} {
		q.push(Job{Run: run, Group: run[:1]})
	}
	var got []string
	for !q.isEmpty() {
		got = append(got, q.pop().Run)
	}
	if diff := cmp.Diff([]string{"a1", "b1", "c1", "a2", "b2", "a3"}, got); diff != "" {
		t.Error(diff)
	}
}
