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
	"sync/atomic"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/optional"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/snapshot"
)

// A run is what the main conversation shares with its sub-agents.
type run struct {
	log
	req       Request
	base      *snapshot.Snapshot // that the run began with
	recovered *RunStarted        // its first event, if it is being recovered
	arrived   time.Time          // when its request did
	root      *conversation
	secrets   secret.Live
	cached    *cachedSession // that the run has taken from the request's cache

	hasNoSpec bool // see [Dismiss]

	mail          mail
	mailedAnswers map[string]*Message // that were in the mailbox when the run began, by call
	opensWith     *Message            // that gave the run its prompt, if one did
	clocksStopped time.Time           // with no mailbox, since when nobody can answer a call
	isWake        bool                // its request has [ModeWake]
	hasCause      atomic.Bool         // something has arrived that even a cancelled session goes on with
	leavesPrompts bool                // to the next run, since a screen has blocked one
	stopped       <-chan struct{}     // closed once the run is cancelled
	wasIdle       bool                // the run was stopped while it did nothing but wait

	drift     drift
	dismisses bool // the request closes a call with no need of its tool

	observerMiddleware []Middleware
	// retired has the layers of the sub-agents that have ended, to be deleted once
	// that is stored. It is under the log's lock.
	retired []*compositor.Composition
}

// Run makes one run of a plan.
//
// If the request is refused, the result is nil and the error is an [*Error]: no
// turn was taken, no tool was called, and the session is as it was. Otherwise
// there is a result, with an error beside it if the run failed (an [*Error]) or
// was cancelled (the cause of ctx).
//
// A request that only closes calls is never refused for drift. If the spec no
// longer fits the session, it ends as with [Dismiss].
func Run(ctx context.Context, plan *compositor.Plan, req Request) (*Result, error) {
	if req.Mode == ModeCancel {
		return Dismiss(ctx, plan.Spec.Name, req)
	}
	req.copyFiles()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	r, start, err := admit(ctx, stop, plan, req)
	if drifted, ok := errors.AsType[closesOnly](err); ok {
		return Dismiss(ctx, plan.Spec.Name, drifted.dismissal(plan, req))
	}
	if err != nil {
		return nil, err
	}
	done := r.observe(ctx)
	defer done()

	output, err := r.root.work(ctx, nil, func(ctx context.Context, entryErr error) error {
		return r.start(ctx, start, entryErr)
	})
	if !r.opened {
		r.req.cache().put(r.cached)
		return nil, r.redactError(err)
	}
	return r.end(ctx, output, err)
}

// start records the opening, once the layers are entered or one of them has
// failed. An error before that is the last chance to refuse the request. An error
// after it fails the run.
func (r *run) start(ctx context.Context, first opening, entryErr error) error {
	if err := r.checkMemoryStore(r.root.plan); err != nil {
		return err
	}
	if entryErr != nil && (r.isWake || r.opensWith != nil) && r.recovered == nil && ctx.Err() == nil {
		return entryErr // the messages and the times stay for a run that can use them
	}
	if entryErr != nil {
		_ = r.screenOpening(ctx, &first) // the run fails anyway, and keeps only what passed
		r.showOpeningFiles(ctx, &first)
		r.recordOpening(first)
		return entryErr
	}
	if err := r.root.checkEntered(&r.drift); err != nil {
		return err
	}
	if blocked := r.screenOpening(ctx, &first); blocked != nil {
		r.recordOpening(first)
		return blocked
	}
	if err := r.answerEntered(&first); err != nil {
		return err
	}
	if err := r.importFiles(ctx, &first); err != nil {
		return err
	}
	r.showOpeningFiles(ctx, &first)
	r.recordOpening(first)
	r.root.refreshWaits()

	// Whatever then fails, a run that a message or a time has started takes that first.
	_, _, err := r.root.receive(ctx)
	if err == nil && r.staysCancelled(first) {
		r.wasIdle = true
		r.stop(context.Canceled)
		return context.Canceled
	}
	return err
}

// end writes the terminal event. The cause is what the loop ended with.
func (r *run) end(ctx context.Context, output []byte, cause error) (*Result, error) {
	result := newResult(r.runID, r.base.Session, Succeeded)
	err := r.setStatus(ctx, result, cause)
	if errors.Is(err, ErrPaused) {
		return r.pause(ctx, result)
	}
	if result.Status == Succeeded {
		r.reportSuccess(result, output)
	} else {
		r.reportEarlyEnd(ctx, result, cause)
	}
	result.Reasoning = r.root.reasoning
	result.Tenant = r.req.Tenant
	result.Spec = r.root.spec.Name
	result.Context = r.root.context
	result.UndeliveredPrompts = len(r.undelivered((*Message).isPromptOrSteering))
	result.EarlierAnswers = r.root.earlierAnswers
	result.Usage = r.root.totalUsage()
	result.RetrievalUsage = r.root.retrieval
	r.restartClocks()
	result.Deferred = r.root.deferred()
	result.BackgroundCalls = r.root.backgroundCalls()
	result.Files = append(result.Files, r.root.files...)
	result.Snapshot = r.root.snapshotAfter(r.base, result)
	if result.Snapshot.Flow != nil {
		r.listWaiting(result)
	}

	// The next request can come as soon as the end is shown. If the end cannot be stored,
	// nobody gets this snapshot, and so no run finds it in the cache.
	r.cacheSession(result)
	if failure := r.seal(result); failure != nil {
		return r.reportUnstored(result, failure)
	}
	return result, cmp.Or(err, r.deleteLayers(ctx, result))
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
	result.Status = Failed
	result.Error = r.redactError(err)
	return result.Error
}

func (r *run) reportSuccess(result *Result, output []byte) {
	result.Output = output
	result.Structured = r.root.isStructured(output)
	for _, reporter := range entered[Reporter](r.root.layers) {
		reporter.Report(result)
	}
}

// reportEarlyEnd keeps what a later run needs of one that ended with no output.
func (r *run) reportEarlyEnd(ctx context.Context, result *Result, cause error) {
	if result.Status == Cancelled { // what was sent before a cancel must not start the session again
		r.receiveLast(ctx)
		result.CancelledBy = r.cancelledBy()
	}
	if err := r.root.takeMessages(ctx, false); err != nil {
		r.root.warn(err.Error())
	}
	if result.Status == Cancelled && !r.wasIdle {
		r.cancelWaits(false)
	}
	if last := r.root.last(); result.Status == Suspended && last.Role == llm.RoleAssistant && r.root.flow == nil {
		result.LastText = last.Text
	}
	unused := r.closeLeftovers(nil, r.root.state, result.Status == Failed)
	if result.Error == nil || result.Error.Code != CodeSpecDrift { // those answers were for another spec
		result.Unused = unused
	}
	result.ProviderRefused = result.Status == Failed && r.root.flow == nil && isRefusal(cause)
}

func (r *run) cancelledBy() string {
	if r.req.Mode == ModeCancel {
		return r.req.By
	}
	if journal, ok := r.journal.(optional.CancelReporter); ok {
		return journal.CancelledBy()
	}
	return ""
}

// receiveLast takes the arrivals of a run that cannot go on. Were they left, each would
// start another run that ends in the same way.
func (r *run) receiveLast(ctx context.Context) {
	r.root.busy = nil
	r.root.seen = pairing{latest: -1}
	if _, _, err := r.root.receive(ctx); err != nil {
		r.root.warn(err.Error())
	}
}

// reportUnstored returns the result of a run whose end could not be stored. The
// journal knows a run that has not ended, and a recovery starts from that.
func (r *run) reportUnstored(result *Result, failure error) (*Result, error) {
	lost := newResult(r.runID, r.base.Session, Failed)
	lost.Usage = result.Usage
	lost.Files = result.Files
	lost.Error = r.redactError(failure)
	if r.onEvent != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.onEvent(r.event(nil, lost))
	}
	return lost, lost.Error
}

// pause leaves the run to be recovered. No later owner enters the sub-agents that
// have ended, so their state is deleted here.
func (r *run) pause(ctx context.Context, result *Result) (*Result, error) {
	result.Status = Running
	result.Usage = r.root.totalUsage()
	if err := r.seal(nil); err != nil {
		return result, err
	}
	if err := r.deleteLayers(ctx, result); err != nil {
		return result, errors.Join(ErrPaused, err)
	}
	return result, ErrPaused
}

// deleteLayers destroys the state that the snapshot no longer refers to.
func (r *run) deleteLayers(ctx context.Context, result *Result) error {
	var errs []error
	for _, layers := range r.retired {
		errs = append(errs, layers.Delete(ctx, func(string) bool { return true }))
	}
	if result.Status == Succeeded && len(result.BackgroundCalls)+result.UndeliveredPrompts == 0 {
		errs = append(errs, r.root.layers.Delete(ctx, r.root.plan.Spec.OnExit.Deletes))
	}
	if err := errors.Join(errs...); err != nil {
		return r.redactError(err)
	}
	return nil
}
