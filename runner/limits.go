package runner

import "github.com/compose/compose/llm"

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
// some spare turns beyond its max_turns. It needs the run's lock.
func (c *conversation) overspent(spare int) *Error {
	switch limits, used := &c.plan.Spec.Limits, c.usage; {
	case c.modelCalls >= limits.MaxTurns+spare:
		return limitError("max_turns", limits.MaxTurns)
	case limits.MaxTotalTokens > 0 && used.InputTokens+used.OutputTokens >= limits.MaxTotalTokens:
		return limitError("max_total_tokens", limits.MaxTotalTokens)
	case limits.MaxCost != nil && (limits.MaxCost.IsZero() || used.Cost != nil && used.Cost.GreaterThanOrEqual(*limits.MaxCost)):
		return limitError("max_cost", limits.MaxCost)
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
		if payer.plan.Spec.Limits.OnLimit == "finish" {
			spare = 1
		}
		if payer.overspent(spare) != nil {
			return true
		}
	}
	return false
}

// outOfTurns reports whether it is time for the one last call of on_limit: finish.
func (c *conversation) outOfTurns() bool {
	c.run.mu.Lock()
	defer c.run.mu.Unlock()
	limits := &c.plan.Spec.Limits
	return limits.OnLimit == "finish" && c.modelCalls >= limits.MaxTurns && !c.lastCall
}
