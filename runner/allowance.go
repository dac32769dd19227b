package runner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/shopspring/decimal"

	"github.com/compose/compose/snapshot"
)

// An Allowance bounds what one rule of a guard lets through over a whole session. A
// [Verdict] that allows and has one acts as [Confirm] if the call would take the session
// past it. The run does the counting, one call at a time, so the guard need keep no state.
// A call that the rule has sent for approval is not counted.
type Allowance struct {
	// Key names the count. It must stay the same when the bounds are changed.
	Key string
	// Calls is how many calls may be allowed. Zero is no bound.
	Calls int
	// Totals has the most that some amounts may add up to, and Amounts this call's, which
	// must not be negative.
	Totals, Amounts map[string]decimal.Decimal
}

// excess says how a call would take a session past the allowance, or returns "" if it has room.
func (a *Allowance) excess(used snapshot.AllowanceUse) string {
	for _, name := range slices.Sorted(maps.Keys(a.Totals)) {
		amount, isGiven := a.Amounts[name]
		if !isGiven || amount.IsNegative() {
			return fmt.Sprintf("its %s is missing or negative", name)
		}
		if used.Totals[name].Add(amount).GreaterThan(a.Totals[name]) {
			return fmt.Sprintf("without approval, the session's total of %q may reach %s, and it is at %s", name, a.Totals[name], used.Totals[name])
		}
	}
	if a.Calls > 0 && used.Calls >= a.Calls {
		return fmt.Sprintf("the session has made the calls that need no approval (%d)", a.Calls)
	}
	return ""
}

// confirmations returns the verdicts by which a call needs an approval. If there are none and
// count is set, it counts the call towards its allowances. Both happen under one lock, so
// that sub-agents cannot overspend side by side.
func (c *conversation) confirmations(j *job, verdicts []judgement, count bool) []judgement {
	if len(verdicts) == 0 {
		return nil
	}
	r := c.run
	r.mu.Lock()
	defer r.mu.Unlock()
	wasAllowed := j.open.isCounted || j.open.started != nil && !j.open.approved
	var confirmations []judgement
	var uses []*AllowanceUsed
	for _, v := range verdicts {
		excess := ""
		if v.Action != Confirm && !wasAllowed {
			excess = v.Allowance.excess(r.root.allowed[v.Allowance.Key])
		}
		if v.Action == Confirm || excess != "" {
			v.Reason = cmp.Or(v.Reason, excess)
			confirmations = append(confirmations, v)
		} else {
			uses = addUse(uses, &AllowanceUsed{ID: j.open.ID, Key: v.Allowance.Key, Amounts: v.Allowance.Amounts})
		}
	}
	if count && len(confirmations) == 0 {
		for _, use := range uses {
			r.add(c.path, use)
		}
	}
	return confirmations
}

// countApproved counts an approved call towards the allowances that let it through by themselves,
// so that one rule's approver does not lift another's bound. It reports false if one has no room left.
func (c *conversation) countApproved(j *job, verdicts, confirmed []judgement) bool {
	allowing := slices.DeleteFunc(slices.Clone(verdicts), func(v judgement) bool { return slices.ContainsFunc(confirmed, v.isSameRule) })
	isFirstTry := j.open.waits.Kind == snapshot.KindApproval && !j.open.isCounted
	return !isFirstTry || len(c.confirmations(j, allowing, true)) == 0
}

// addUse counts a call once under a key that two guards share.
func addUse(uses []*AllowanceUsed, use *AllowanceUsed) []*AllowanceUsed {
	for _, earlier := range uses {
		if earlier.Key == use.Key {
			earlier.Amounts = maps.Clone(earlier.Amounts)
			for name, amount := range use.Amounts {
				earlier.Amounts = with(earlier.Amounts, name, amount)
			}
			return uses
		}
	}
	return append(uses, use)
}

// useAllowance folds a use into the session's own state.
func (s *state) useAllowance(data *AllowanceUsed) {
	used := s.allowed[data.Key]
	used.Calls++
	used.Totals = maps.Clone(used.Totals) // a snapshot may share it
	for name, amount := range data.Amounts {
		used.Totals = with(used.Totals, name, used.Totals[name].Add(amount))
	}
	s.allowed = with(s.allowed, data.Key, used)
}
