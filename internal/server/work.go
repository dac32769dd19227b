package server

import (
	"context"
	"errors"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/queue"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

func (n *node) enqueue(ctx context.Context, job queue.Job) {
	if err := n.queue.Add(ctx, job); err != nil {
		n.Log.Warn("a job is left for the sweep", "run", job.Run, "error", err)
	}
}

// Work implements [queue.Worker].
func (n *node) Work(ctx context.Context, job queue.Job) {
	run, err := n.host.Find(context.WithoutCancel(ctx), job.Run)
	switch {
	case errors.Is(err, session.ErrNotFound) || closed(n.draining):
	case err != nil:
		n.Log.Warn("a job is left for the sweep", "run", job.Run, "error", err)
	case job.Kind == queue.Announce:
		n.announce(ctx, run)
	case n.serves(run) && !n.resting.has(run.ID):
		n.execute(ctx, run)
	}
}

// serves reports whether this node may execute a run. One that the command line
// began is left alone unless its spec is the very file.
func (n *node) serves(run *session.Run) bool {
	s, ok := n.Specs[run.Spec]
	return ok && (run.SpecPath == "" || sameFile(run.SpecPath, s.Path))
}

// rolloutTime is how long a queued run waits for a node with the version of its
// spec that accepted it. After that, a node whose version refuses it fails it.
const rolloutTime = 15 * time.Minute

// execute takes an open run as far as it goes on this node. If the node does not
// serve the run, it can only end one that was cancelled.
func (n *node) execute(ctx context.Context, run *session.Run) {
	if run.Held || !run.Ended.IsZero() {
		return
	}
	var plan *compositor.Plan
	if n.serves(run) {
		plan = n.Specs[run.Spec].Plan
	}
	execute := n.host.Execute
	if time.Since(run.Created) < rolloutTime {
		execute = n.host.TryExecute
	}
	n.metrics.running.Add(1)
	defer n.metrics.running.Add(-1)
	log, start, seq := n.Log.With("run", run.ID, "spec", run.Spec), time.Now(), 0
	var ended *runner.Result
	req := runner.Request{Durability: runner.Durability{Pause: n.draining}}
	req.OnEvent = func(e runner.Event) {
		switch data := e.Data.(type) {
		case *runner.RunRecovered:
			n.metrics.recovered.Add(1)
			log.Info("run taken over")
		case *runner.Result:
			if e.Seq == 0 || seq == 0 && e.Seq > 1 { // it could not be stored, or another node made it
				return
			}
			ended = data
		}
		seq = max(seq, e.Seq)
		n.hub.publish(newsOf(e, seq))
	}
	result, err := execute(ctx, plan, run.ID, req)
	switch {
	case ended != nil:
		n.metrics.ended(run.Spec, ended, time.Since(start))
		if log = log.With("status", ended.Status, "took", time.Since(start).Round(time.Millisecond)); ended.Error != nil {
			log = log.With("code", ended.Error.Code, "error", ended.Error.Message)
		}
		if log.Info("run ended"); run.Announce {
			n.enqueue(context.WithoutCancel(ctx), queue.Job{Kind: queue.Announce, Run: run.ID})
		}
	case errors.Is(err, runner.ErrPaused):
		log.Info("run handed on")
	case err == nil || errors.Is(err, session.ErrNotFound) || result == nil && runner.AsError(err).Code == runner.CodeConflict:
	case result != nil || runner.AsError(err).Code == runner.CodeStoreError:
		log.Warn("run interrupted, to be taken over", "error", err)
	default:
		n.resting.add(run.ID, time.Minute)
		log.Error("run does not fit this node's spec: serve the version that it began with, or cancel it", "error", err)
	}
}
