package model

import (
	"cmp"
	"reflect"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// A Price is what a million tokens cost.
type Price struct {
	Input       decimal.Decimal  `json:"input" required:"true" min:"0" doc:"Of input."`
	CachedInput *decimal.Decimal `json:"cached_input,omitempty" min:"0" doc:"Of input that is read from the provider's cache. Default: as input."`
	CacheWrite  *decimal.Decimal `json:"cache_write,omitempty" min:"0" doc:"Of input that is written to the provider's cache. Default: as input."`
	Output      decimal.Decimal  `json:"output" required:"true" min:"0" doc:"Of output, reasoning included."`
	Currency    string           `json:"currency,omitempty" default:"USD" doc:"The currency's code."`
}

func (p *Price) currency() string { return strings.ToUpper(p.Currency) }

// charge sets the cost of resp. With no price it keeps what was reported.
func (p *Price) charge(resp *llm.Response) {
	if p == nil {
		return
	}
	u := &resp.Usage
	var cost decimal.Decimal
	add := func(tokens int, price *decimal.Decimal) {
		if tokens > 0 {
			cost = cost.Add(price.Mul(decimal.New(int64(tokens), -6)))
		}
	}
	add(u.InputTokens-u.CachedInputTokens-resp.CacheWriteTokens, &p.Input)
	add(u.CachedInputTokens, cmp.Or(p.CachedInput, &p.Input))
	add(resp.CacheWriteTokens, cmp.Or(p.CacheWrite, &p.Input))
	add(u.OutputTokens+resp.UncountedTokens, &p.Output)
	u.Cost, u.Currency = &cost, p.currency()
}

// checkPrices reports what would keep a run's cost from being summed or capped.
func checkPrices(plan *compositor.Plan, c *spec.Checker) {
	limits := plan.Spec.Limits
	currency := ""
	for _, l := range spenders(plan) {
		m, ok := l.Value.(*layer)
		switch {
		case !ok:
		case m.price == nil && cmp.Or(limits.MaxCost, limits.PerPrompt.MaxCost, limits.PerSession.MaxCost) != nil:
			c.Errorf(l.At("config"), "limits.max_cost needs a price for %s; add price: {input, output}, per million tokens", m.endpoint)
		case m.price == nil:
		case currency == "":
			currency = m.price.currency()
		case currency != m.price.currency():
			c.Errorf(l.At("config", "price", "currency"), "a cost in %s cannot be added to another model's in %s", m.price.currency(), currency)
		}
	}
}

// spenders lists the layers that a run may ask for answers, sub-agents' too.
func spenders(plan *compositor.Plan) (found []*compositor.Layer) {
	seen := map[*compositor.Layer]bool{nil: true}
	add := func(l *compositor.Layer) {
		for ; !seen[l]; l = l.Deps[fallbackSlot] {
			seen[l], found = true, append(found, l)
		}
	}
	add(plan.Layer(runner.MainModel))
	for _, l := range plan.Layers {
		if l.Type == nil {
			continue
		}
		for _, slot := range l.Type.Slots {
			if slot.Accepts == reflect.TypeFor[llm.Model]() {
				add(l.Deps[slot.Name])
			}
		}
	}
	for _, child := range plan.Children() {
		found = append(found, spenders(child)...)
	}
	return found
}
