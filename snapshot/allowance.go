package snapshot

import "github.com/shopspring/decimal"

// AllowanceUse is what a session has used of one allowance: how many calls it has let through, and
// the sums of their amounts, by argument.
type AllowanceUse struct {
	Calls  int                        `json:"calls"`
	Totals map[string]decimal.Decimal `json:"totals,omitempty"`
}

func (a AllowanceUse) isPossible() bool {
	for _, total := range a.Totals {
		if total.IsNegative() || total.Exponent() > 1000 || total.Exponent() < -1000 {
			return false
		}
	}
	return a.Calls >= 0
}
