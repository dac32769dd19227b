package policy

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
)

// Judge returns the verdict of the first rule that takes effect, or the default.
// It is safe for concurrent use.
func (l *layer) Judge(_ context.Context, call *runner.Call) runner.Verdict {
	args := sync.OnceValue(func() map[string]any {
		decoded, _ := schema.Decode(call.Args) // if this fails, every argument is absent
		object, _ := decoded.(map[string]any)
		return object
	})
	// A tool that declares both "c" and "C" does not take one for the other.
	variants := sync.OnceValue(func() map[string][]string { return schema.CaseVariants(parametersOf(call)) })
	distinct := func(a, b string) bool { return slices.Contains(variants()[a], b) }

	return l.judgeFrom(0, call.Name, args, distinct)
}

// judgeFrom returns the verdict of the rules from some index on.
func (l *layer) judgeFrom(from int, tool string, args func() map[string]any, distinct func(a, b string) bool) runner.Verdict {
	for i := from; i < len(l.rules); i++ {
		r := &l.rules[i]
		if !r.names(tool) {
			continue
		}
		outcome := schema.Holds
		for _, c := range r.conditions {
			outcome = min(outcome, c.evaluate(args(), distinct))
		}
		if outcome != schema.Holds && outcome != schema.Undecided {
			continue
		}
		if r.upTo != nil {
			rest := l.judgeFrom(i+1, tool, args, distinct)
			return r.boundedVerdict(outcome, r.upTo.allowanceFor(args(), distinct), rest)
		}
		if outcome == schema.Holds || r.verdict.Action != runner.Allow { // an undecided rule never allows
			return r.verdict
		}
	}
	return l.fallback
}

// boundedVerdict returns the verdict of a rule with up_to. The allowance is nil if the call has no
// amount to count, and rest is what the later rules make of the call.
func (r *rule) boundedVerdict(outcome schema.Outcome, allowance *runner.Allowance, rest runner.Verdict) runner.Verdict {
	verdict := r.verdict
	isUndecided := outcome == schema.Undecided
	switch {
	case isUndecided && rest.Action != runner.Allow:
		verdict = rest
	case isUndecided || allowance == nil: // it cannot be counted, so it must not pass
		verdict.Action = runner.Confirm
	default:
		verdict.Allowance = allowance
	}
	verdict.Approvers = cmp.Or(verdict.Approvers, rest.Approvers, r.verdict.Approvers)
	return verdict
}

// parametersOf returns the schema of a call's tool, or nil if it is unknown.
func parametersOf(call *runner.Call) []byte {
	if call.Layer == nil {
		return nil
	}
	for _, value := range []any{call.Layer.Value, call.Layer.Layer.Value} {
		set, ok := value.(runner.Toolset)
		if !ok {
			continue
		}
		for _, tool := range set.Tools() {
			if tool.Name == call.Name {
				return tool.Parameters
			}
		}
	}
	return nil
}

func (r *rule) names(tool string) bool {
	return slices.ContainsFunc(r.globs, func(g glob) bool { return g.matches(tool) })
}

func (g glob) matches(tool string) bool { return text.Match(g.pattern, tool) }
