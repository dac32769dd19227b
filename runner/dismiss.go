package runner

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/spec"
)

// dismissedResultChars bounds a denial's message when no spec does.
const dismissedResultChars = 20000

// ReasonNothingToCancel is the reason of the error that refuses a request with [ModeCancel] if
// nothing waits for a time or a signal, or in the background.
const ReasonNothingToCancel = "nothing_to_cancel"

// Dismiss makes a run that calls nothing, and so needs only the name of its
// spec. It is for a session whose spec is gone, or no longer fits it.
//
// The request may deny calls, give them errors, or let them expire. The run then
// ends as suspended if calls still wait, and otherwise as cancelled, with no error
// beside it. A later resume goes on from there.
//
// With [ModeCancel] it ends the waits that the mode names, and ends as cancelled.
//
// If ctx is already done, the request may be any that [Run] accepted, or one to
// recover. Its prompt is kept, and the run ends as cancelled, or as failed if
// the cause is an [*Error].
//
// Dismiss knows no secret, so the request should have passed [MaskRequest]. It has no
// screen either: if the session's last run had one for answers, the text of errors
// and denials is dropped. Its results are those of Run.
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
	r.hasNoSpec = true
	start, err := r.dismissal(ctx.Err() != nil)
	if err != nil {
		return nil, err
	}
	done := r.observe(ctx)
	defer done()
	r.recordOpening(start)
	r.root.elapsed = 0

	if ctx.Err() != nil {
		return r.end(ctx, nil, nil)
	}
	r.receiveLast(ctx)
	if req.Mode == ModeCancel {
		r.cancelWaits(true)
		r.dropSignals(r.isStray, "the session was cancelled, and nothing had waited for it")
	} else if len(r.root.deferred()) > 0 {
		return r.end(ctx, nil, errSuspended)
	}
	stop(errNothingLeft)
	result, err := r.end(ctx, nil, nil)
	if errors.Is(err, errNothingLeft) {
		return result, nil
	}
	return result, err
}

// errNothingLeft cancels a run with no spec once it has closed the last call.
var errNothingLeft = errors.New("no call is left")

// onlyCloses reports whether the request does nothing but close calls: by denials
// and errors, or by coming after their expiry.
func (r *run) onlyCloses() bool {
	if r.recovered != nil || r.req.prompting() {
		return false
	}
	if !r.req.Answers.IsZero() {
		return r.req.Answers.OnlyDeniesOrFails()
	}
	for _, w := range r.root.waits.byID {
		if r.expired(&w.DeferredCall) || r.mailedAnswer(&w.DeferredCall).OnlyDeniesOrFails() {
			return true
		}
	}
	return false
}

// closesOnly is drift that keeps the conversation from going on, met by a request
// that only closes calls. Those are closed all the same.
type closesOnly struct{ error }

// dismissal returns the request for [Dismiss], which can neither mask nor screen.
func (drifted closesOnly) dismissal(plan *compositor.Plan, req Request) Request {
	req = MaskRequest(plan, req)
	req.Hosting.Warnings = append(req.Hosting.Warnings, "the model is not asked to go on, because "+drifted.Error())
	if ScreensInput(plan, req) {
		req.Answers, req.Hosting.Warnings = req.Answers.withoutText(req.Hosting.Warnings)
	}
	return req
}

// withoutText takes the words out of the errors and denials, where nothing can
// screen them. The calls are closed all the same. If it takes any, it adds to the warnings.
func (a Answers) withoutText(warnings []string) (Answers, []string) {
	a = a.clone()
	dropped := false
	for id, message := range a.Errors {
		dropped = dropped || message != emptied
		a.Errors[id] = emptied
	}
	for id, approval := range a.Approvals {
		dropped = dropped || approval.Message != ""
		approval.Message = ""
		a.Approvals[id] = approval
	}
	if dropped {
		warnings = append(slices.Clip(warnings), "the text of the answers is dropped, because it cannot be checked without the spec")
	}
	return a, warnings
}

// isStray reports whether a message is a signal that no flow is under way to take.
func (r *run) isStray(m *Message) bool { return m.Kind == MessageSignal && r.root.flow == nil }

// dismissal returns the opening of a run with no spec.
func (r *run) dismissal(stopped bool) (opening, error) {
	req := &r.req
	if req.Mode == ModeCancel && (req.prompting() || !req.Answers.IsZero()) {
		return opening{}, Errorf(CodeInvalidRequest, "a request that cancels has no prompt and no answers")
	}
	if req.Mode == ModeCancel && r.recovered == nil && len(r.waitsToCancel(true))+len(r.undelivered(r.isStray)) == 0 {
		return opening{}, &Error{Code: CodeInvalidRequest, Reason: ReasonNothingToCancel, Message: "there is nothing to cancel: nothing waits for a time or a signal, or in the background; a call that waits for an answer is closed by denying it"}
	}
	if !stopped && req.Mode != ModeCancel && !r.onlyCloses() {
		return opening{}, Errorf(CodeInvalidRequest, "without the spec %q, a request can only deny an approval or give a call an error", r.root.plan.Spec.Name)
	}
	if r.recovered != nil {
		return opening{first: &RunRecovered{}}, nil
	}
	inputs := map[string]any{}
	maps.Copy(inputs, req.Inputs)
	maps.Copy(inputs, r.base.Inputs)
	if r.base.Spec.Screened {
		req.Answers, req.Hosting.Warnings = req.Answers.withoutText(req.Hosting.Warnings)
	}
	started := r.runStarted(inputs)
	if req.Prompt == "" && r.base.Tools != nil { // a prompt that was dropped lifts no restriction
		started.Tools = r.base.Tools
	}
	ended, warnings, err := r.answer(req.Answers)
	if err == nil && req.Prompt != "" {
		started.Prompt = req.Prompt
		started.Attachments = req.Attachments
		ended, err = r.abandon(ended, req.Abandon)
	}
	return opening{first: started, warnings: warnings, ended: ended}, err
}
