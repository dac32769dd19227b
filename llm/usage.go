package llm

import "github.com/shopspring/decimal"

// Usage is what one or more model calls consumed.
type Usage struct {
	Requests          int              `json:"requests"`
	InputTokens       int              `json:"input_tokens"` // cached ones included
	CachedInputTokens int              `json:"cached_input_tokens"`
	OutputTokens      int              `json:"output_tokens"`
	ReasoningTokens   int              `json:"reasoning_tokens"`
	Cost              *decimal.Decimal `json:"cost,omitempty"` // nil if no price is known
	Currency          string           `json:"currency,omitempty"`
}

// Add returns the sum of u and v. Costs in different currencies do not add up:
// the sum keeps u's.
func (u Usage) Add(v Usage) Usage {
	u.Requests += v.Requests
	u.InputTokens += v.InputTokens
	u.CachedInputTokens += v.CachedInputTokens
	u.OutputTokens += v.OutputTokens
	u.ReasoningTokens += v.ReasoningTokens
	switch {
	case u.Cost == nil:
		u.Cost, u.Currency = v.Cost, v.Currency
	case v.Cost != nil && v.Currency == u.Currency:
		u.Cost = new(u.Cost.Add(*v.Cost))
	}
	return u
}
