package runner

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/compose/compose/llm"
)

// maxOverflows is how often in a turn a request is compacted and sent again.
const maxOverflows = 3

// turn asks the model for its next answer, in a request that fits its window.
func (c *conversation) turn(ctx context.Context) error {
	if err := c.refreshTools(ctx); err != nil {
		return err
	}
	c.announceLastCall()
	var overflow *Error        // the provider's refusal of the last try
	var rewrite []*llm.Message // the outputs that a screen sent back, each with its reason
	overflows, rewrites := 0, 0
	for {
		err := c.compact(ctx, overflow)
		if c.outOfTurns() != nil && c.halted(ctx) == nil {
			return nil // the last turn is gone, so the next is the one for an answer
		}
		if err != nil {
			return err
		}
		c.request.Messages = append(slices.Clip(c.request.Messages), rewrite...)
		err = c.generateTurn(ctx)
		if err == nil {
			return nil
		}

		overflow = nil
		failure := AsError(err)
		blocked, _ := errors.AsType[*block](err)
		switch {
		case blocked != nil && blocked.rejected != "" && rewrites < maxRewrites:
			rewrites++
			rewrite = append(rewrite, blocked.rewriteRequest()...)
			c.record(&ModelRetried{Code: failure.Code, Message: failure.Message})
		case failure.Code == llm.CodeContextOverflow && c.keeper != nil && overflows < maxOverflows && !c.last().Interrupted:
			overflows++
			overflow = failure
		default:
			return err
		}
	}
}

// announceLastCall makes the turn the last one if on_limit: finish says so. The
// model is told, and may then give only its output.
func (c *conversation) announceLastCall() {
	if limit := c.outOfTurns(); limit != nil {
		c.record(&ModelRetried{
			Code:     CodeLimitExceeded,
			Message:  "the run reached limits." + limit.Reason,
			Feedback: "You have no turns left for tools. Give your best final answer now.",
		})
	}
	if c.lastCall {
		c.request.ToolChoice = cmp.Or(c.request.Output.Tool, llm.NoTool)
	}
}

// compact brings the request up to date, and lets the keeper shorten it. It
// returns overflow, if that is set and the request is no shorter.
func (c *conversation) compact(ctx context.Context, overflow *Error) error {
	c.request.Messages = slices.Clip(c.messages)
	c.request.Turn = c.turns
	c.request.Adaptations = c.run.sessionAdaptations()
	if c.keeper == nil {
		return nil
	}
	window := &Window{Request: &c.request, Model: c.model, Measured: c.measured, Overflow: overflow, conversation: c}
	window.Requested = c.owesCompaction && c.isConcluded
	if err := c.keeper.Compact(ctx, window); err != nil {
		return err
	}
	if overflow != nil && !window.applied {
		return overflow
	}
	return nil
}

// checkCompactable refuses a request with [ModeCompact] that has nothing to work on.
func (r *run) checkCompactable() error {
	switch {
	case r.root.driver != nil || !HasHistory(r.root.plan) || len(r.base.Messages) == 0:
		return Errorf(CodeInvalidRequest, "there is no conversation to compact")
	case r.base.Status != Succeeded:
		return Errorf(CodeInvalidRequest, "the last run has not succeeded; resume it or send a prompt, and compact after that")
	}
	return nil
}
