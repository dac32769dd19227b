package runner

import (
	"context"

	"github.com/compose/compose/compositor"
)

// ContextValues returns the [RunStarted.Context] that a run of a request would have, and has no
// side effect. It is never nil, and is empty for a request that [Validate] refuses.
func ContextValues(plan *compositor.Plan, req Request) map[string]any {
	none := map[string]any{}
	if len(declared[Labeler](plan)) == 0 {
		return none
	}
	req.Hosting.Cache = nil // or the session would be taken out of the cache
	r, err := newRun(context.Background(), func(error) {}, plan, req)
	if err != nil {
		return none
	}
	inputs, err := r.bindInputs()
	if err != nil {
		return none
	}
	return r.runStarted(inputs).Context
}
