package runner

import "github.com/compose/compose/llm"

// spend records the start of a model call, unless that would pass a limit of
// this conversation or of one above it. Both happen under one lock, so that
// sub-agents cannot overspend side by side.
func (c *conversation) spend(started *ModelStarted) error {
	c.run.mu.Lock()
	defer c.run.mu.Unlock()
	for payer := c; payer != nil; payer = payer.parent {
		limits, used := &payer.plan.Spec.Limits, payer.usage
		turns := limits.MaxTurns
		if payer == c && c.lastCall && started.Purpose == "" && c.last().Kind == llm.KindFeedback {
			turns++
		}
		switch {
		case payer.modelCalls >= turns:
			return limitError("max_turns", limits.MaxTurns)
		case limits.MaxTotalTokens > 0 && used.InputTokens+used.OutputTokens >= limits.MaxTotalTokens:
			return limitError("max_total_tokens", limits.MaxTotalTokens)
		case limits.MaxCost != nil && (limits.MaxCost.IsZero() || used.Cost != nil && used.Cost.GreaterThanOrEqual(*limits.MaxCost)):
			return limitError("max_cost", limits.MaxCost)
		}
	}
	c.run.add(c.path, started)
	return nil
}

// outOfTurns reports whether it is time for the one last call of on_limit: finish.
func (c *conversation) outOfTurns() bool {
	c.run.mu.Lock()
	defer c.run.mu.Unlock()
	limits := &c.plan.Spec.Limits
	return limits.OnLimit == "finish" && c.modelCalls >= limits.MaxTurns && !c.lastCall
}
