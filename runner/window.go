package runner

import (
	"context"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/snapshot"
)

// A Window is the request that is about to be sent.
type Window struct {
	Request *llm.Request
	Model   llm.Model
	// Measured is zero if the provider's last count no longer holds.
	Measured snapshot.Measure
	// Overflow is set if the provider has just refused this request as too long.
	// The turn is tried again only if something is applied.
	Overflow *Error
	// Requested is set if a person has asked for a shorter transcript, whatever its size.
	// No request is about to be sent then.
	Requested bool

	conversation *conversation
	applied      bool
}

// Apply records a compaction. The Request and Measured then reflect it.
func (w *Window) Apply(compacted *Compacted) {
	c := w.conversation
	c.record(compacted)
	w.Request.Messages = c.messages
	w.Measured = c.measured
	w.applied = true
}

// Generate makes a model call beside the conversation, such as for a summary.
// It counts towards the run's usage and limits. Unlike a turn, it leaves the
// caller to judge the response's Finish. The text is screened as output, and one
// that is blocked gives an [*llm.Error] with the code [llm.CodeContentFilter].
func (w *Window) Generate(ctx context.Context, purpose string, model llm.Model, req llm.Request) (*llm.Response, error) {
	req.Turn = -1
	resp, err := w.conversation.generate(ctx, purpose, model, &req)
	if err != nil {
		return resp, err
	}
	if err := w.conversation.screenAside(ctx, resp); err != nil {
		return nil, err
	}
	return resp, nil
}

// BackgroundCalls returns the conversation's calls that are in the background. Their Args
// include the fixed ones, which are not for the model.
func (w *Window) BackgroundCalls() []DeferredCall {
	if w.conversation == nil {
		return nil
	}
	return w.conversation.backgroundCalls()
}
