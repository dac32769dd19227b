package runner

import (
	"context"
	"maps"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/spec"
)

// dismissedResultChars bounds a denial's message when no spec does.
const dismissedResultChars = 20000

// Dismiss makes a run that calls nothing, and so needs only the name of its
// spec. It is for a session whose spec is gone, or no longer fits it.
//
// The request may deny calls or give them errors. The run then ends as suspended
// if calls still wait, and otherwise as cancelled; a later resume goes on from
// there.
//
// If ctx is already done, the request may be any that [Run] accepted, or one to
// recover. Its prompt is kept, and the run ends as cancelled, or as failed if
// the cause is an [*Error].
//
// Dismiss knows no secret, so the request should have passed [Mask]. Its results
// are those of Run.
func Dismiss(ctx context.Context, specName string, req Request) (*Result, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	req.Steering = nil // nothing could mask or screen it
	blank := &compositor.Plan{Spec: spec.Spec{Name: specName}}
	blank.Spec.Limits.MaxResultChars = dismissedResultChars
	r, err := newRun(ctx, stop, blank, req)
	if err != nil {
		return nil, err
	}
	start, err := r.dismissal(ctx.Err() != nil)
	if err != nil {
		return nil, err
	}
	done := r.observe(ctx)
	defer done()
	r.begin(start)

	if ctx.Err() != nil {
		return r.end(ctx, nil, nil)
	}
	if len(r.root.deferred()) > 0 {
		return r.end(ctx, nil, errSuspended)
	}
	stop(context.Canceled)
	return r.end(ctx, nil, nil)
}

// dismissal returns the opening of a run with no spec.
func (r *run) dismissal(stopped bool) (opening, error) {
	req := &r.req
	if !stopped && (r.recovered != nil || req.prompting() || !req.Answers.OnlyClose()) {
		return opening{}, Errorf(CodeInvalidRequest, "without the spec %q, calls can only be denied or given errors", r.root.plan.Spec.Name)
	}
	if r.recovered != nil {
		return opening{first: &RunRecovered{}}, nil
	}
	inputs := map[string]any{}
	maps.Copy(inputs, req.Inputs)
	maps.Copy(inputs, r.base.Inputs)
	started := r.runStarted(inputs)
	closures, warnings, err := r.answer(req.Answers)
	if err == nil && req.Prompt != "" {
		started.Prompt = req.Prompt
		started.Attachments = req.Attachments
		closures, err = r.abandon(closures, req.Abandon)
	}
	return opening{started, warnings, closures}, err
}
