package policy

import (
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

	i := l.firstMatch(0, call.Name, args, distinct)
	if i < 0 {
		return l.fallback
	}
	verdict := l.rules[i].verdict
	upTo := l.rules[i].upTo
	if upTo == nil {
		return verdict
	}

	verdict.Allowance = upTo.allowanceFor(args(), distinct)
	if verdict.Allowance == nil {
		verdict.Action = runner.Confirm
	}
	// A call that is past the bound must be no easier to approve than if the rule were not there.
	for verdict.Approvers == nil && l.rules[i].upTo != nil {
		i = l.firstMatch(i+1, call.Name, args, distinct)
		if i < 0 {
			break
		}
		verdict.Approvers = l.rules[i].verdict.Approvers
	}
	return verdict
}

// firstMatch returns the index of the first rule, from some index on, that takes effect for a
// call. It returns -1 if none does.
func (l *layer) firstMatch(from int, tool string, args func() map[string]any, distinct func(a, b string) bool) int {
	for i := from; i < len(l.rules); i++ {
		r := &l.rules[i]
		if !r.names(tool) {
			continue
		}
		outcome := schema.Holds
		for _, c := range r.conditions {
			outcome = min(outcome, c.evaluate(args(), distinct))
		}
		// A rule that is undecided never allows, and always confirms or denies.
		if outcome == schema.Holds || outcome == schema.Undecided && r.verdict.Action != runner.Allow {
			return i
		}
	}
	return -1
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
