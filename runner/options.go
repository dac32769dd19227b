package runner

import (
	"slices"
	"strings"

	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/spec"
)

// A request may bring settings of its own for one run: limits, a choice of tools,
// secrets, a guard and screens. A recovery must not lose any. The first two are in
// the run's first event, and the others have to be given again.

// The fields of a request that cannot be stored, by the names in [RunStarted.NeedsFields].
const (
	needsGuard   = "Guard"
	needsSecrets = "Secrets"
	needsScreens = "Middleware"
)

// safeguards names the request's fields that protect a run, and cannot be stored.
func (req *Request) safeguards() []string {
	var fields []string
	if req.Guard != nil {
		fields = append(fields, needsGuard)
	}
	if len(req.Secrets) > 0 {
		fields = append(fields, needsSecrets)
	}
	if slices.ContainsFunc(req.Middleware, func(m Middleware) bool { return m.Screen != nil }) {
		fields = append(fields, needsScreens)
	}
	return fields
}

// checkOptions refuses a screen of an unknown kind of text, and warns of a secret
// that is too short to be masked.
func (r *run) checkOptions() error {
	for _, m := range r.req.Middleware {
		if err := m.checkKinds(); err != nil {
			return Errorf(CodeInvalidRequest, "%w", err)
		}
	}
	if slices.ContainsFunc(r.req.Secrets, secret.TooShort) {
		const warning = "one of the request's secrets is shorter than 8 characters, so it is not masked"
		r.req.Hosting.Warnings = append(slices.Clip(r.req.Hosting.Warnings), warning)
	}
	return nil
}

// checkSafeguards refuses a recovery that lacks one that the run began with.
func (r *run) checkSafeguards() error {
	given := r.req.safeguards()
	missing := slices.DeleteFunc(slices.Clone(r.recovered.NeedsFields), func(field string) bool { return slices.Contains(given, field) })
	if len(missing) > 0 {
		return Errorf(CodeInvalidRequest, "the run %s began with a request's %s, and cannot go on without that", r.runID, strings.Join(missing, " and "))
	}
	return nil
}

// overrideLimits makes the main conversation's limits the spec's, with those that
// a request sets in their place.
func (r *run) overrideLimits(set spec.Limits) error {
	if set == (spec.Limits{}) {
		return nil
	}
	own := *r.root.limits
	limits := new(own.Override(set))
	if hasNegative(limits) || limits.OnLimit != "fail" && limits.OnLimit != "finish" {
		return Errorf(CodeInvalidRequest, `a request's limits must not be negative, and its OnLimit is "fail" or "finish"`)
	}
	if capsCost(limits) && !capsCost(&own) && r.root.currency() == "" {
		return Errorf(CodeInvalidRequest, "a limit on cost needs a price for the spec's main model")
	}
	if r.root.driver != nil {
		limits.MaxResultChars = own.MaxResultChars
	}
	r.root.limits = limits
	return nil
}

func hasNegative(l *spec.Limits) bool {
	counts := min(l.MaxTurns, l.MaxCallsPerTurn, l.ParallelTools, l.MaxResultChars, l.MaxTotalTokens, l.MaxSteps,
		l.PerPrompt.MaxTurns, l.PerPrompt.MaxTotalTokens, l.PerSession.MaxTurns, l.PerSession.MaxTotalTokens)
	return counts < 0 || min(l.Timeout, l.TurnTimeout) < 0
}
