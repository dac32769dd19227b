package model

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/compose/compose/internal/catalog"
	"github.com/compose/compose/llm"
)

// A Price is what a million tokens cost.
type Price struct {
	Input       decimal.Decimal  `json:"input" required:"true" min:"0" doc:"Of input."`
	CachedInput *decimal.Decimal `json:"cached_input,omitempty" min:"0" doc:"Of input that is read from the provider's cache. Default: as input."`
	CacheWrite  *decimal.Decimal `json:"cache_write,omitempty" min:"0" doc:"Of input that is written to the provider's cache. Default: as input."`
	Output      decimal.Decimal  `json:"output" required:"true" min:"0" doc:"Of output, reasoning included."`
	Currency    string           `json:"currency,omitempty" default:"USD" doc:"The currency's code."`
}

// catalogCurrency is that of every estimate.
const catalogCurrency = "USD"

// A tariff is how a model's calls are charged: by the price in its config, or
// by the catalogue's.
type tariff struct {
	tiers    []catalog.Price // the base price, then those for longer input
	currency string
	estimate bool // it is the catalogue's
}

// statedTariff returns the tariff of a config's price, or nil if it has none.
func statedTariff(p *Price) *tariff {
	if p == nil {
		return nil
	}
	base := catalog.Price{
		Input:       p.Input,
		CachedInput: *cmp.Or(p.CachedInput, &p.Input),
		CacheWrite:  *cmp.Or(p.CacheWrite, &p.Input),
		Output:      p.Output,
	}
	return &tariff{tiers: []catalog.Price{base}, currency: strings.ToUpper(p.Currency)}
}

// charge sets the cost of resp. A cost that the provider reported gives way to
// the user's own price, but not to an estimate. A nil tariff changes nothing.
func (t *tariff) charge(resp *llm.Response) {
	used := &resp.Usage
	if t == nil || t.estimate && used.Cost != nil {
		return
	}

	// Providers charge the whole request at the tier that its input reaches.
	price := t.tiers[0]
	for _, tier := range t.tiers[1:] {
		if used.InputTokens > tier.Above {
			price = tier
		}
	}

	var cost decimal.Decimal
	add := func(tokens int, perMillion decimal.Decimal) {
		if tokens > 0 {
			cost = cost.Add(perMillion.Mul(decimal.New(int64(tokens), -6)))
		}
	}
	add(used.InputTokens-used.CachedInputTokens-resp.CacheWriteTokens, price.Input)
	add(used.CachedInputTokens, price.CachedInput)
	add(resp.CacheWriteTokens, price.CacheWrite)
	add(used.OutputTokens+resp.UncountedTokens, price.Output)
	used.Cost = &cost
	used.Currency = t.currency
}

// describeEstimate says what the estimate rests on, and how old it is.
func (t *tariff) describeEstimate() string {
	base := t.tiers[0]
	note := fmt.Sprintf("cost is an estimate from the prices of %s: %s %s a million tokens in", catalog.Date(), base.Input, t.currency)
	if !base.Output.IsZero() {
		note += fmt.Sprintf(", %s out", base.Output)
	}
	if len(t.tiers) > 1 {
		note += fmt.Sprintf(", and more for input over %d tokens", t.tiers[1].Above)
	}
	return note
}

// Charge prices a response as if this model had given it. The runner asks for
// that when another model stands in under a limit on cost.
func (l *layer) Charge(resp *llm.Response) { l.price.charge(resp) }
