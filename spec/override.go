package spec

import "cmp"

// Override returns l, with each limit that is not zero in set in place of its own.
func (l Limits) Override(set Limits) Limits {
	return Limits{
		MaxTurns:        cmp.Or(set.MaxTurns, l.MaxTurns),
		Timeout:         cmp.Or(set.Timeout, l.Timeout),
		TurnTimeout:     cmp.Or(set.TurnTimeout, l.TurnTimeout),
		MaxCallsPerTurn: cmp.Or(set.MaxCallsPerTurn, l.MaxCallsPerTurn),
		ParallelTools:   cmp.Or(set.ParallelTools, l.ParallelTools),
		MaxResultChars:  cmp.Or(set.MaxResultChars, l.MaxResultChars),
		MaxTotalTokens:  cmp.Or(set.MaxTotalTokens, l.MaxTotalTokens),
		MaxCost:         cmp.Or(set.MaxCost, l.MaxCost),
		OnLimit:         cmp.Or(set.OnLimit, l.OnLimit),
		MaxSteps:        cmp.Or(set.MaxSteps, l.MaxSteps),
		PerPrompt:       l.PerPrompt.override(set.PerPrompt),
		PerSession:      l.PerSession.override(set.PerSession),
	}
}

func (b Budget) override(set Budget) Budget {
	return Budget{
		MaxTurns:       cmp.Or(set.MaxTurns, b.MaxTurns),
		MaxTotalTokens: cmp.Or(set.MaxTotalTokens, b.MaxTotalTokens),
		MaxCost:        cmp.Or(set.MaxCost, b.MaxCost),
	}
}
