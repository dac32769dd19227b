package server

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/compose/compose/internal/queue"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

// sweepBatch bounds each kind of work that one sweep takes on.
const sweepBatch = 500

// Sweep implements [queue.Worker]. It is all that watches a waiting session,
// which is why one costs no memory.
func (n *node) Sweep(ctx context.Context) (jobs []queue.Job) {
	expiryErr := n.expire(ctx)
	open, err := n.host.Runs(ctx, session.RunFilter{Open: true})
	for _, run := range slices.Backward(open) {
		if !run.Held && n.hasTaker(&run) {
			jobs = append(jobs, queue.Job{Kind: queue.Execute, Run: run.ID, Urgent: run.Fence > 1 || run.Events > 0})
		}
	}
	if err == nil {
		var due []session.Run
		due, err = n.host.Runs(ctx, session.RunFilter{Due: true, Limit: sweepBatch})
		for _, run := range slices.Backward(due) {
			jobs = append(jobs, queue.Job{Kind: queue.Announce, Run: run.ID})
		}
	}
	if err = errors.Join(err, expiryErr); err != nil && ctx.Err() == nil {
		n.Log.Warn("the sweep failed", "error", err)
	}
	n.prune()
	return jobs
}

// hasTaker reports whether a run is worth a job. In a cluster one node sweeps for
// all, and another may have a version of the spec that this one lacks.
func (n *node) hasTaker(run *session.Run) bool {
	if n.hub.relay != nil && run.SpecPath == "" {
		return true
	}
	return n.serves(run) && !n.resting.has(run.ID)
}

// expire resumes the sessions in which a call's time is up. The runner gives
// such a call its answer. The calls of specs that are not served are not read:
// there may be many, and they stay.
func (n *node) expire(ctx context.Context) error {
	due, err := n.host.Pending(ctx, session.PendingFilter{ExpiresBefore: time.Now(), Limit: 1})
	if err != nil || len(due) == 0 {
		return err
	}
	for name := range n.Specs {
		if err := n.expireOf(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func (n *node) expireOf(ctx context.Context, specName string) error {
	filter := session.PendingFilter{Spec: specName, ExpiresBefore: time.Now(), Limit: sweepBatch}
	for resumed := 0; resumed < sweepBatch; {
		calls, err := n.host.Pending(ctx, filter)
		if err != nil {
			return err
		}
		for _, call := range calls {
			filter.After = call.Cursor
			if n.resume(ctx, call) {
				resumed++
			}
		}
		if len(calls) < filter.Limit {
			break
		}
	}
	return nil
}

var errAnswered = errors.New("it was answered meanwhile")

func (n *node) resume(ctx context.Context, call session.Pending) bool {
	// With an id that follows from the call, a resume that fails is not made again and again.
	id := fmt.Sprintf("r-%.8x", sha256.Sum256([]byte(call.RunID+call.ID)))
	if n.resting.has(id) {
		return false
	}
	req := session.Request{Session: call.Session, Announce: n.Webhook != nil}
	req.Mode, req.RunID = runner.ModeResume, id
	req.AnswerWith = func(waiting []runner.DeferredCall) (runner.Answers, error) {
		if !slices.ContainsFunc(waiting, func(c runner.DeferredCall) bool { return c.ID == call.ID }) {
			return runner.Answers{}, errAnswered
		}
		return runner.Answers{}, nil
	}
	last, err := n.host.Find(ctx, call.RunID)
	if err == nil && !n.serves(last) {
		n.resting.add(id, time.Hour)
		return false
	}
	if _, err = n.host.Accept(ctx, n.Specs[call.Spec].Plan, req); err == nil || errors.Is(err, errAnswered) {
		return err == nil
	}
	if code := runner.AsError(err).Code; code != runner.CodeConflict && code != runner.CodeStoreError {
		n.resting.add(id, time.Minute)
		n.Log.Error("a call has expired, and its session cannot be resumed", "session", call.Session, "error", err)
	}
	return false
}

// prune starts to remove old sessions, unless that was done lately.
func (n *node) prune() {
	if n.Retain == 0 || !n.pruning.TryLock() {
		return
	} else if time.Since(n.pruned) < min(n.Retain/4, time.Minute) {
		n.pruning.Unlock()
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second) // the next one goes on
	n.chores.Go(func() {
		defer n.pruning.Unlock()
		defer cancel()
		count, err := n.host.Prune(ctx, session.PruneFilter{OlderThan: n.Retain}, n.CleanUp)
		if count > 0 {
			n.Log.Info("sessions pruned", "count", count)
		}
		if ctx.Err() != nil {
			return
		} else if n.pruned = time.Now(); err != nil {
			n.Log.Warn("pruning failed", "error", err)
		}
	})
}
