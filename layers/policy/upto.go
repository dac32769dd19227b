package policy

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// UpTo bounds what an allow rule lets through over a session. Each bound is inclusive.
type UpTo struct {
	Calls int                        `json:"calls,omitempty" min:"1" notEmpty:"true" doc:"How many calls the rule allows."`
	Total map[string]decimal.Decimal `json:"total,omitempty" notEmpty:"true" doc:"The most that each named argument may add up to, over the calls that the rule allows."`
}

// A bound is a rule's up_to, once it has been read.
type bound struct {
	allowance runner.Allowance // with no amounts
	amounts   []condition      // that each argument of the total must meet
}

func newBound(b *compositor.Build, config *Rule) *bound {
	upTo := config.UpTo
	if upTo.Calls == 0 && len(upTo.Total) == 0 {
		b.Errorf(&config.UpTo, `give "calls", "total" or both`)
	}
	// The key has what the rule matches, and not its bounds, so that raising one keeps the count.
	matched, _ := schema.Encode([]any{config.Tools, config.When}) // a config always encodes
	tree, _ := schema.Decode(matched)
	digest := sha256.Sum256([]byte(schema.Text(tree)))
	result := &bound{allowance: runner.Allowance{Key: fmt.Sprintf("%s:%x", b.Name, digest[:6]), Calls: upTo.Calls, Totals: upTo.Total}}

	for _, name := range slices.Sorted(maps.Keys(upTo.Total)) {
		if total := upTo.Total[name]; total.IsNegative() || total.Exponent() > 100 || total.Exponent() < -100 {
			b.Errorf(&upTo.Total, "%s: a total is a number from 0 to 1e100", name)
		}
		isAmount, _ := newCondition(b.At(&upTo.Total, name), name, spec.Schema(`{"type": "number", "minimum": 0}`))
		result.amounts = append(result.amounts, isAmount)
	}
	return result
}

// allowanceFor returns the allowance with a call's amounts. It returns nil if one of those is
// missing or negative, or could be read otherwise.
func (b *bound) allowanceFor(args map[string]any, distinct func(a, b string) bool) *runner.Allowance {
	allowance := b.allowance
	allowance.Amounts = map[string]decimal.Decimal{}
	for _, c := range b.amounts {
		number, isNumber := args[c.argument].(json.Number)
		amount, err := decimal.NewFromString(number.String())
		if !isNumber || err != nil || c.evaluate(args, distinct) != schema.Holds || amount.Exponent() > 100 || amount.Exponent() < -100 {
			return nil
		}
		allowance.Amounts[c.argument] = amount
	}
	return &allowance
}

func (b *bound) String() string {
	var bounds []string
	if calls := b.allowance.Calls; calls > 0 {
		bounds = append(bounds, fmt.Sprint("calls ", calls))
	}
	for _, c := range b.amounts {
		bounds = append(bounds, fmt.Sprintf("total %s %s", c.argument, b.allowance.Totals[c.argument]))
	}
	return strings.Join(bounds, " and ")
}
