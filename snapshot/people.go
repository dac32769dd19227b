package snapshot

import (
	"slices"

	"github.com/shopspring/decimal"
)

// IsApprover reports whether someone with this name and these groups is on each of the call's
// lists of approvers. Anyone is, if it has none.
func (c *DeferredCall) IsApprover(name string, groups []string) bool {
	isThem := func(approver string) bool { return approver == name || slices.Contains(groups, approver) }
	for _, approvers := range c.Approvers {
		if !slices.ContainsFunc(approvers, isThem) {
			return false
		}
	}
	return true
}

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
