package chatapi

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/inspect"
	"github.com/compose/compose/internal/optional"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/server/internal/waiting"
	"github.com/compose/compose/snapshot"
	"github.com/compose/compose/worker"
)

// A piece is a part of the assistant's message, as a chunk of a stream has it. A reply
// that is not streamed is the sum of the same pieces.
type piece struct {
	Role      string `json:"role,omitempty"`
	Content   string `json:"content,omitempty"`
	Reasoning string `json:"reasoning_content,omitempty"`
	Refusal   string `json:"refusal,omitempty"`
}

// An ending is how a run has ended, if that is no error.
type ending struct {
	finishReason string
	result       *runner.Result
}

const repeatAdvice = "the run does not depend on this connection, and a request with the same Idempotency-Key gets its reply"

var (
	errWithdrawn = newError(http.StatusInternalServerError, runner.Errorf("stream_withdrawn",
		"the text that has been streamed is not the model's answer, as when a node died and the model was asked again; %s", repeatAdvice))
	errStopping = newError(http.StatusServiceUnavailable, runner.Errorf("stopping", "this node is stopping; %s", repeatAdvice))
)

// A follower makes the pieces of a reply from the events of its run.
type follower struct {
	*completion
	send func(piece) error

	// showsTurns says that the content is what the model says. Otherwise it is only the run's output.
	showsTurns bool
	usesDeltas bool

	content, reasoning transcript
}

// follow passes the reply to send, piece by piece, until the run has ended.
func (c *completion) follow(ctx context.Context, send func(piece) error) (*ending, error) {
	f := &follower{
		completion: c,
		send:       send,
		showsTurns: !runner.HasFlow(c.plan) && inspect.OutputSchema(c.plan) == nil,
		usesDeltas: c.request.Stream && !revisesText(c.plan),
	}
	err := f.awaitEnd(ctx)
	if errors.Is(err, worker.ErrClosed) {
		return nil, errStopping
	}
	if err != nil {
		return nil, err
	}
	result, err := c.worker.Host().Result(ctx, c.run.ID)
	if err != nil {
		return nil, err
	}
	return f.finish(result)
}

// revisesText reports whether a plan has a model whose deltas may turn out to be reasoning.
// With strip_think, only the end of an answer shows whether it began inside a tag.
func revisesText(plan *compositor.Plan) bool {
	return slices.ContainsFunc(plan.Layers, func(layer *compositor.Layer) bool {
		model, ok := layer.Value.(optional.ModelLayer)
		return ok && model.StripsThinking()
	})
}

func (f *follower) awaitEnd(ctx context.Context) error {
	if runner.HasFlow(f.plan) { // it has no turns of its own, and may have very many events
		_, err := f.worker.Wait(ctx, f.run.ID)
		return err
	}
	for event, err := range f.worker.Follow(ctx, f.run.ID, 0) {
		if err != nil {
			return err
		}
		if len(event.Path) > 0 { // a sub-agent speaks to its caller
			continue
		}
		if err := f.take(event.Data); err != nil {
			return err
		}
	}
	return nil
}

func (f *follower) take(event runner.EventData) error {
	var next piece
	switch data := event.(type) {
	case *runner.ModelStarted:
		f.content.startCall()
		f.reasoning.startCall()
	case *runner.TextDelta:
		if f.usesDeltas && f.showsTurns {
			next.Content = f.content.addDelta(data.Offset, data.Text)
		}
	case *runner.ReasoningDelta:
		if f.usesDeltas {
			next.Reasoning = f.reasoning.addDelta(data.Offset, data.Text)
		}
	case *runner.ModelFinished:
		if data.Message != nil { // a summary, a failure and a withheld answer have none
			return f.endTurn(data.Message)
		}
	}
	return f.sendAny(next)
}

func (f *follower) endTurn(turn *llm.Message) error {
	// Reasoning from a call that was given up is no reason to give up the reply.
	reasoning, _ := f.reasoning.endTurn(turn.Reasoning)
	if err := f.sendAny(piece{Reasoning: reasoning}); err != nil || !f.showsTurns {
		return err
	}
	content, matches := f.content.endTurn(turn.Text)
	if !matches {
		return errWithdrawn
	}
	return f.sendAny(piece{Content: content})
}

func (f *follower) sendAny(next piece) error {
	if next == (piece{}) {
		return nil
	}
	return f.send(next)
}

// finish sends what only the result tells: an output, or why there is no answer.
func (f *follower) finish(result *runner.Result) (*ending, error) {
	end := &ending{finishReason: "stop", result: result}
	var closing, refusal string
	switch {
	case result.Status == runner.Succeeded:
		if !f.showsTurns {
			closing = result.Text()
		}
	case result.Status == runner.Suspended:
		closing = f.waitingText(result)
		if f.request.ResponseFormat.wantsJSON() {
			refusal = closing // which keeps an SDK from parsing the content
		}
	case hasFailedWith(result, llm.CodeOutputTruncated):
		end.finishReason = "length"
	case hasFailedWith(result, llm.CodeContentFilter):
		end.finishReason = "content_filter"
		closing = result.Error.Message
		refusal = closing
	default:
		return nil, runError(result)
	}

	if _, matches := f.content.endTurn(""); !matches { // a turn was streamed, and never stored
		return nil, errWithdrawn
	}
	content, _ := f.content.endTurn(closing)
	return end, f.sendAny(piece{Content: content, Refusal: refusal})
}

func hasFailedWith(result *runner.Result, code runner.Code) bool {
	return result.Status == runner.Failed && result.Error.Code == code
}

// waitingText says what a run waits for, and what a further message in the chat would do about it.
func (f *follower) waitingText(result *runner.Result) string {
	text := waiting.Text(result)
	if f.questionFor(result) != nil {
		return text + "\n\nOr reply here."
	}
	for _, call := range result.Deferred {
		if call.Kind == snapshot.KindApproval || call.Kind == snapshot.KindUncertain {
			return text + "\n\nA message in this chat approves nothing."
		}
	}
	return text
}
