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

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/snapshot"
)

const maxLineage = 32

// A run is what a conversation shares with its sub-agents.
type run struct {
	log
	req       Request
	base      *snapshot.Snapshot
	root      *conversation
	secrets   secret.Set
	spec      snapshot.Spec // as the next snapshot has it
	drift     drift
	dismisses bool                      // the request closes a call with no need of its tool
	recovered *RunStarted               // the first event, if the run is being recovered
	retired   []*compositor.Composition // of the sub-agents that are done; under the log's lock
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
	output, err := r.root.work(ctx, nil, func() error {
		refusal = r.checkEntered(&start)
		if refusal == nil {
			r.begin(start)
		}
		return refusal
	})
	if refusal != nil {
		return nil, r.redactError(refusal)
	}
	if !r.opened { // a layer could not be entered, which fails the run
		r.begin(start)
	}
	return r.end(ctx, output, err)
}

// checkEntered makes the checks that need the layers entered, and completes the
// opening. It is the last point at which a request can be refused.
func (r *run) checkEntered(start *opening) error {
	if err := r.root.checkEntered(&r.drift); err != nil {
		return err
	}
	if err := r.answerEntered(start); err != nil {
		return err
	}
	return r.importFiles(*start)
}

// end writes the terminal event. The cause is what the loop ended with.
func (r *run) end(ctx context.Context, output []byte, cause error) (*Result, error) {
	result := newResult(r.runID, r.base.Session, Succeeded)
	err := r.setStatus(ctx, result, cause)
	if errors.Is(err, ErrPaused) {
		return r.pause(ctx, result)
	}
	if result.Status == Succeeded {
		result.Output = output
		result.Structured = r.root.shaper != nil
		for _, reporter := range entered[Reporter](r.root.layers) {
			reporter.Report(result)
		}
	} else {
		r.root.takeSteering()
		unused := r.closeLeftovers(nil, r.root.state, result.Status == Failed)
		if result.Error == nil || result.Error.Code != CodeSpecDrift { // those answers were for another spec
			result.Unused = unused
		}
	}
	result.Reasoning = r.root.reasoning
	result.Usage = r.root.usage
	result.RetrievalUsage = r.root.retrieval
	result.Deferred = r.root.deferred()
	result.Files = append(result.Files, r.root.files...)
	result.Snapshot = r.next(result, cause)
	if failure := r.seal(result); failure != nil {
		// The journal knows a run that has not ended, and recovery starts from that.
		lost := newResult(r.runID, r.base.Session, Failed)
		lost.Usage = result.Usage
		lost.Files = result.Files
		lost.Error = r.redactError(failure)
		r.show(nil, lost)
		return lost, lost.Error
	}
	return result, cmp.Or(err, r.deleteLayers(ctx, result))
}

// pause leaves the run to be recovered. No later owner enters the sub-agents that
// have ended, so their state is deleted here.
func (r *run) pause(ctx context.Context, result *Result) (*Result, error) {
	result.Status = Running
	result.Usage = r.root.usage
	if err := r.seal(nil); err != nil {
		return result, err
	}
	if err := r.deleteLayers(ctx, result); err != nil {
		return result, errors.Join(ErrPaused, err)
	}
	return result, ErrPaused
}

// setStatus sets the status that the loop's error stands for, and returns the
// error for the caller. A cancel beats whatever came after it.
func (r *run) setStatus(ctx context.Context, result *Result, err error) error {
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
func (r *run) next(result *Result, cause error) *snapshot.Snapshot {
	plan, last := r.root.plan, *r.root.state
	if result.Status == Succeeded {
		last.dropGrounding()
	}
	next := &snapshot.Snapshot{
		Version: snapshot.Version, Session: r.base.Session, UID: r.base.UID, Revision: r.base.Revision + 1, Status: result.Status,
		Lineage: append(slices.Clone(r.base.Lineage[max(0, len(r.base.Lineage)-maxLineage+1):]), r.runID),
		Spec:    r.spec, Conversation: *last.conversation(),
		Deferred: slices.Clone(result.Deferred), Usage: r.base.Usage.Add(result.Usage),
		Overflowed:  result.Error != nil && result.Error.Code == llm.CodeContextOverflow,
		Refused:     result.Status == Failed && isRefusal(cause),
		Adaptations: slices.Clip(last.adaptations),
	}
	if result.Status != Succeeded {
		return next
	}
	next.Spent = snapshot.Spent{}
	next.Cut = nil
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
