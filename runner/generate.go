package runner

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/compose/compose/internal/optional"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/llm"
)

// generate makes one model call, and records its start and its end. With no
// purpose it is a turn of the conversation, which its answer joins.
func (c *conversation) generate(ctx context.Context, purpose string, model llm.Model, req *llm.Request) (*llm.Response, error) {
	if shared, ok := model.(optional.PerCallModel); ok {
		model = shared.ForCall()
	}
	if err := c.startModelCall(ctx, purpose, model); err != nil {
		return nil, err
	}
	isTurn := purpose == ""
	screened := isTurn && len(c.screens.output) > 0
	calls := &modelCalls{conversation: c, purpose: purpose, stream: c.newDeltas(isTurn && !screened), open: true}
	req.Adaptations = c.run.sessionAdaptations()
	call := &ModelCall{Model: model, Request: req, Stream: calls.stream.add, Purpose: purpose, Path: c.path}
	resp, err := calls.start(ctx, call)
	done := calls.close(call.Model, resp)

	err = modelError(ctx, resp, err)
	if err == nil && isTurn {
		err = shortfall(resp, screened)
	}
	if resp != nil {
		resp.Message.Text = c.run.clean(resp.Message.Text)
	}
	if resp != nil && isTurn {
		done.Message = c.adopt(resp.Message, err != nil)
	}
	if screened && done.Message != nil {
		err = cmp.Or(err, c.releaseAnswer(ctx, done))
	}
	if coded, ok := errors.AsType[*Error](err); ok {
		done.Error = coded.Code
	}
	if calls.open || done.Message != nil || done.Withheld {
		c.record(done)
	}
	return resp, err
}

// startModelCall stores the start of a call, unless something forbids it.
func (c *conversation) startModelCall(ctx context.Context, purpose string, model llm.Model) error {
	info := llm.Describe(model)
	started := &ModelStarted{Provider: info.Provider, Model: info.Name, Purpose: purpose}
	if purpose == screenPurpose { // it is part of work that has begun
		c.record(started)
		return c.run.commit()
	}
	if err := c.halted(ctx); err != nil {
		return err
	}
	if err := c.spend(started); err != nil {
		return err
	}
	return c.run.commit()
}

// releaseAnswer screens an answer that was not streamed. It shows the answer whole
// if it passes, and otherwise takes it out of the event.
func (c *conversation) releaseAnswer(ctx context.Context, done *ModelFinished) error {
	if blocked := c.screenAnswer(ctx, done.Message); blocked != nil {
		done.Message = nil
		done.Withheld = true
		return blocked.failure("the output")
	}
	whole := deltas{conversation: c}
	whole.show(done.Message.Text, done.Message.Reasoning)
	return nil
}

// modelError gives the outcome of a model call its code.
func modelError(ctx context.Context, resp *llm.Response, err error) error {
	switch {
	case err != nil && ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return withCode(err, llm.CodeModelError)
	case resp == nil:
		return Errorf(llm.CodeModelError, "the model returned neither an answer nor an error")
	}
	return nil
}

// shortfall says why a response that arrived whole is no answer. Calls count
// whatever the finish reason says. Under a screen, no word of the model's is quoted.
func shortfall(resp *llm.Response, screened bool) error {
	switch {
	case len(resp.Message.Calls) > 0:
		return nil
	case resp.Refusal != "" && screened:
		return &Error{Code: llm.CodeContentFilter, Reason: "refusal", Message: "the model refused"}
	case resp.Refusal != "":
		return &Error{Code: llm.CodeContentFilter, Reason: "refusal", Message: "the model refused: " + resp.Refusal}
	case resp.Finish == llm.FinishContentFilter:
		return Errorf(llm.CodeContentFilter, "the provider's content filter stopped the answer")
	case resp.Finish == llm.FinishLength:
		return Errorf(llm.CodeOutputTruncated, "the answer was cut at the model's cap on output; raise settings.max_tokens")
	case resp.Finish == llm.FinishToolCalls && strings.TrimSpace(resp.Message.Text) == "":
		return Errorf(llm.CodeModelError, "the model stopped to call a tool, but sent neither a call nor any text")
	}
	return nil
}

// deltas passes the pieces of one answer on to the run's listener, masked.
type deltas struct {
	conversation    *conversation
	shown           bool
	began           time.Time
	first           time.Duration // until the first piece
	text, reasoning secret.Stream

	textBytes, reasoningBytes int // shown so far
}

func (c *conversation) newDeltas(shown bool) deltas {
	return deltas{conversation: c, began: time.Now(), shown: shown && c.run.onEvent != nil}
}

func (d *deltas) add(delta llm.Delta) {
	if d.first == 0 {
		d.first = cmp.Or(time.Since(d.began), 1)
	}
	if d.shown {
		d.text.Follow(&d.conversation.run.secrets) // the call itself may have fetched one
		d.reasoning.Follow(&d.conversation.run.secrets)
		d.show(d.text.Next(delta.Text), d.reasoning.Next(delta.Reasoning))
	}
}

// flush shows what was held back in case it began a secret.
func (d *deltas) flush() { d.show(d.text.Flush(), d.reasoning.Flush()) }

func (d *deltas) show(answer, reasoning string) {
	c := d.conversation
	if reasoning != "" {
		c.run.show(c.path, &ReasoningDelta{Text: reasoning, Offset: d.reasoningBytes})
		d.reasoningBytes += len(reasoning)
	}
	if answer != "" {
		c.run.show(c.path, &TextDelta{Text: answer, Offset: d.textBytes})
		d.textBytes += len(answer)
	}
}
