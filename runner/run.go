// Package runner drives a plan's model and tools until there is an output, or
// until a call has to wait for the outside world.
//
// [Run] is the way in. Suspension is a result, not an error: keep the result's
// snapshot, and pass it to a later Run, in any process, with the answers.
//
// A snapshot alone can be continued twice. The package session adds the store
// that prevents that, and that recovers a run from a crash.
package runner

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/snapshot"
)

const maxLineage = 32

// A run is what a conversation shares with its sub-agents.
type run struct {
	log
	req     Request
	base    *snapshot.Snapshot
	root    *conversation
	secrets secret.Set
	drift   drift
	spent   time.Duration             // of the timeout, before a recovery
	retired []*compositor.Composition // of the sub-agents that are done; under the log's lock
}

// Run makes one run of a plan.
//
// If the request is refused, the result is nil and the error is an [*Error]: no
// model or tool was called, and the session is as it was. Otherwise there is a
// result, with an error beside it if the run failed (an [*Error]) or was
// cancelled (the cause of ctx).
func Run(ctx context.Context, plan *compositor.Plan, req Request) (*Result, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	r, start, err := admit(ctx, stop, plan, req)
	if err != nil {
		return nil, err
	}
	defer r.observe(ctx)()
	var refusal error
	output, err := r.root.live(ctx, nil, func() error {
		r.drift.compareLiveTools(r.root)
		if refusal = cmp.Or(r.root.checkReach(), r.drift.refuse(r.req.AllowDrift)); refusal == nil {
			refusal = r.importFiles(start)
		}
		if refusal == nil {
			r.begin(start)
		}
		return refusal
	})
	if refusal != nil {
		return nil, refusal
	}
	if !r.opened { // a layer could not be entered, which fails the run
		r.begin(start)
	}
	return r.end(ctx, output, err)
}

// end writes the terminal event.
func (r *run) end(ctx context.Context, output []byte, err error) (*Result, error) {
	result := newResult(r.runID, r.base.Session, Succeeded)
	if err = r.conclude(ctx, result, err); errors.Is(err, ErrPaused) {
		result.Status, result.Usage = Running, r.root.usage
		return result, cmp.Or(r.seal(nil), err)
	}
	if result.Status == Succeeded {
		result.Output, result.Structured = output, r.root.shaper != nil
		for _, reporter := range entered[Reporter](r.root.layers) {
			reporter.Report(result)
		}
	} else {
		r.root.takeSteering()
		r.windDown(nil, r.root.state)
	}
	result.Reasoning, result.Usage, result.Deferred = r.root.reasoning, r.root.usage, r.root.deferred()
	result.RetrievalUsage = r.root.retrieval
	result.Files = append(result.Files, r.root.files...)
	result.Snapshot = r.next(result)
	if failure := r.seal(result); failure != nil {
		// The journal knows a run that has not ended, and recovery starts from that.
		lost := newResult(r.runID, r.base.Session, Failed)
		lost.Usage, lost.Files, lost.Error = result.Usage, result.Files, r.redactError(failure)
		r.show(nil, lost)
		return lost, lost.Error
	}
	return result, cmp.Or(err, r.deleteLayers(ctx, result))
}

// conclude sets the status that the loop's error stands for, and returns the
// error for the caller. A cancel beats whatever came after it.
func (r *run) conclude(ctx context.Context, result *Result, err error) error {
	if cause := context.Cause(ctx); cause != nil {
		if _, coded := errors.AsType[*Error](cause); !coded {
			result.Status = Cancelled
			return cause
		}
		err = cause
	}
	switch {
	case err == nil || errors.Is(err, ErrPaused):
		return err
	case errors.Is(err, errSuspended):
		result.Status = Suspended
		return nil
	}
	result.Status, result.Error = Failed, r.redactError(err)
	return result.Error
}

// next returns the snapshot that the run leaves.
func (r *run) next(result *Result) *snapshot.Snapshot {
	plan, last := r.root.plan, *r.root.state
	if result.Status == Succeeded {
		last.dropGrounding()
	}
	next := &snapshot.Snapshot{
		Version: snapshot.Version, Session: r.base.Session, UID: r.base.UID, Revision: r.base.Revision + 1, Status: result.Status,
		Lineage: append(slices.Clone(r.base.Lineage[max(0, len(r.base.Lineage)-maxLineage+1):]), r.runID),
		Spec:    specOf(plan), Conversation: *last.conversation(),
		Deferred: slices.Clone(result.Deferred), Usage: r.base.Usage.Add(result.Usage),
		Overflowed:  result.Error != nil && result.Error.Code == llm.CodeContextOverflow,
		Adaptations: slices.Clip(last.adaptations),
	}
	if result.Status != Succeeded {
		return next
	}
	kept := false
	for i, l := range plan.Layers {
		if plan.Spec.OnExit.Deletes(l.Name) {
			next.Layers[i].Lifecycle, next.Layers[i].State = snapshot.LayerClosed, nil
		} else if compositor.Provides[Keeper](l) {
			kept = true
		}
	}
	if !kept {
		next.Messages, next.Measured = []*llm.Message{}, snapshot.Measure{}
	}
	return next
}

// deleteLayers destroys the state that the snapshot no longer refers to.
func (r *run) deleteLayers(ctx context.Context, result *Result) error {
	var errs []error
	for _, layers := range r.retired {
		errs = append(errs, layers.Delete(ctx, func(string) bool { return true }))
	}
	if result.Status == Succeeded {
		errs = append(errs, r.root.layers.Delete(ctx, r.root.plan.Spec.OnExit.Deletes))
	}
	if err := errors.Join(errs...); err != nil {
		return r.redactError(err)
	}
	return nil
}
