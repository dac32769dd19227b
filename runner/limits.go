package runner

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/spec"
)

// earlierUsage is what earlier runs have used of each kind of limit.
type earlierUsage struct {
	// run is zero unless this run carries on the count of the last: only an expiry
	// started it, or the conversation is a sub-agent's.
	run     llm.Usage
	prompt  llm.Usage
	session llm.Usage
}

// spend records the start of a model call, unless that would pass a limit of
// this conversation or of one above it. Both happen under one lock, so that
// sub-agents cannot overspend side by side.
func (c *conversation) spend(started *ModelStarted) error {
	c.run.mu.Lock()
	defer c.run.mu.Unlock()
	for payer := c; payer != nil; payer = payer.parent {
		spare := 0
		if payer == c && c.lastCall && started.Purpose == "" && c.last().Kind == llm.KindFeedback {
			spare = 1
		}
		if err := payer.overspent(spare); err != nil {
			return err
		}
	}
	c.run.add(c.path, started)
	return nil
}

// overspent returns the limit that a conversation has reached, if it may take
// some spare turns beyond each max_turns. It needs the run's lock.
func (c *conversation) overspent(spare int) *Error {
	limits := c.limits
	perRun := spec.Budget{MaxTurns: limits.MaxTurns, MaxTotalTokens: limits.MaxTotalTokens, MaxCost: limits.MaxCost}
	return cmp.Or(
		c.overBudget("", perRun, c.earlier.run, spare),
		c.overBudget("per_prompt.", limits.PerPrompt, c.earlier.prompt, spare),
		c.overBudget("per_session.", limits.PerSession, c.earlier.session, spare),
	)
}

func (c *conversation) overBudget(prefix string, budget spec.Budget, earlier llm.Usage, spare int) *Error {
	turns := earlier.Requests + c.modelCalls
	if budget.MaxTurns > 0 && turns >= budget.MaxTurns+spare {
		return limitError(prefix+"max_turns", budget.MaxTurns)
	}
	tokens := earlier.InputTokens + earlier.OutputTokens + c.usage.InputTokens + c.usage.OutputTokens
	if budget.MaxTotalTokens > 0 && tokens >= budget.MaxTotalTokens {
		return limitError(prefix+"max_total_tokens", budget.MaxTotalTokens)
	}
	if budget.MaxCost == nil {
		return nil
	}
	if today := c.currency(); earlier.Cost != nil && today != "" && today != earlier.Currency {
		err := limitError(prefix+"max_cost", budget.MaxCost)
		err.Message = fmt.Sprintf("limits.%smax_cost cannot be held: the cost so far is in %s, and today's price is in %s", prefix, earlier.Currency, today)
		return err
	}
	cost := c.usage.Add(earlier).Cost
	if budget.MaxCost.IsZero() || cost != nil && cost.GreaterThanOrEqual(*budget.MaxCost) {
		return limitError(prefix+"max_cost", budget.MaxCost)
	}
	return nil
}

// exhausted reports whether this conversation, or one above it, has no model
// call left, not even the last one of on_limit: finish.
func (c *conversation) exhausted() bool {
	c.run.mu.Lock()
	defer c.run.mu.Unlock()
	for payer := c; payer != nil; payer = payer.parent {
		spare := 0
		if payer.limits.OnLimit == "finish" {
			spare = 1
		}
		if payer.overspent(spare) != nil {
			return true
		}
	}
	return false
}

// isSpent reports whether this conversation has reached a limit of its own.
func (c *conversation) isSpent() bool {
	c.run.mu.Lock()
	defer c.run.mu.Unlock()
	return c.overspent(0) != nil
}

// outOfTurns returns the limit that was reached, if it is time for the one last
// call of on_limit: finish.
func (c *conversation) outOfTurns() *Error {
	if c.limits.OnLimit != "finish" || c.lastCall {
		return nil
	}
	c.run.mu.Lock()
	defer c.run.mu.Unlock()
	if c.overspent(1) != nil {
		return nil
	}
	return c.overspent(0)
}

// withTimeout bounds ctx by what is left of the conversation's timeout.
func (c *conversation) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	limit := c.limits.Timeout
	if limit == 0 {
		return ctx, func() {}
	}
	return context.WithTimeoutCause(ctx, time.Duration(limit)-c.elapsed, limitError("timeout", limit))
}

// A pricer is a main model that can say what a response would have cost with it.
type pricer interface{ Charge(*llm.Response) }

// usageOf returns an answer's usage. It prices that as the main model's, if it came with
// no cost and a limit on cost would otherwise never be reached. That is so for the answers
// of [Request.Model], and of middleware that asks no model.
func (c *conversation) usageOf(resp *llm.Response) llm.Usage {
	for payer := c; payer != nil && resp.Usage.Cost == nil; payer = payer.parent {
		if capsCost(payer.limits) {
			priced := *resp // middleware may still set a price of its own
			c.chargeAsMainModel(&priced)
			c.run.root.chargeAsMainModel(&priced) // under a request's limit, a sub-agent may have no price
			return priced.Usage
		}
	}
	return resp.Usage
}

// chargeAsMainModel prices an answer that has no cost, if the main model has a price.
func (c *conversation) chargeAsMainModel(resp *llm.Response) {
	main := c.plan.Layer(MainModel)
	if main == nil || resp.Usage.Cost != nil {
		return
	}
	if prices, ok := main.Value.(pricer); ok {
		prices.Charge(resp)
	}
}

// currency returns that of the main model's price, or "" if it has none.
func (c *conversation) currency() string {
	probe := &llm.Response{Usage: llm.Usage{InputTokens: 1}}
	c.chargeAsMainModel(probe)
	return probe.Usage.Currency
}

func capsCost(limits *spec.Limits) bool {
	return cmp.Or(limits.MaxCost, limits.PerPrompt.MaxCost, limits.PerSession.MaxCost) != nil
}

// overrideLimits makes the main conversation's limits the spec's, with those that
// a request sets in their place.
func (r *run) overrideLimits(set spec.Limits) error {
	if set == (spec.Limits{}) {
		return nil
	}
	own := *r.root.limits
	limits := new(own.Override(set))
	if hasNegative(limits) || limits.OnLimit != "fail" && limits.OnLimit != "finish" {
		return Errorf(CodeInvalidRequest, `a request's limits must not be negative, and its OnLimit is "fail" or "finish"`)
	}
	if capsCost(limits) && !capsCost(&own) && r.root.currency() == "" {
		return Errorf(CodeInvalidRequest, "a limit on cost needs a price for the spec's main model")
	}
	if r.root.driver != nil {
		limits.MaxResultChars = own.MaxResultChars
	}
	r.root.limits = limits
	return nil
}

func hasNegative(l *spec.Limits) bool {
	counts := min(l.MaxTurns, l.MaxCallsPerTurn, l.ParallelTools, l.MaxResultChars, l.MaxTotalTokens, l.MaxSteps,
		l.PerPrompt.MaxTurns, l.PerPrompt.MaxTotalTokens, l.PerSession.MaxTurns, l.PerSession.MaxTotalTokens)
	return counts < 0 || min(l.Timeout, l.TurnTimeout) < 0
}
