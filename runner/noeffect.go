package runner

import "errors"

// ErrNoEffect is wrapped in a tool's error to say that the call certainly did nothing,
// for a reason that is not in its arguments, as when its credential is refused.
//
// If a person approved the call, the run fails and the call waits again, with its
// approval kept for the next resume. For any other call it is an ordinary error.
var ErrNoEffect = errors.New("the call had no effect")

// hadNoEffect reports whether the job's own tool has said so.
func (o outcome) hadNoEffect() bool {
	return o.job.tool.Kind() == KindFunction && errors.Is(o.err, ErrNoEffect) && !errors.Is(o.err, ErrOutcomeUnknown)
}

// keepsApproval reports whether the job leaves its call's approval unused. One that
// repeats a call after a crash does not, since the first try may have used it.
func (o outcome) keepsApproval() bool {
	return o.hadNoEffect() && o.job.open.approved && !o.job.isRepeat
}

// takeBackStart takes back the start of a call, and returns the error that ends the run.
func (c *conversation) takeBackStart(o outcome) error {
	call := &o.job.call
	message := c.run.clean(o.err.Error())
	if len(c.screens.toolResult) > 0 { // it may quote a reply, which has passed no screen
		message = "it was turned away"
	}
	c.record(&ToolHadNoEffect{ID: call.ID, Name: call.Name, Message: message})
	return &Error{Code: CodeLayerError, Reason: "no_effect", Message: "the approved call of " + call.Name + " had no effect: " + message}
}
