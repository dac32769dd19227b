package worker

import (
	"context"
	"errors"
	"slices"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/session"
)

// Specs returns those of [Config.Specs] that the worker's principal may use, in order.
func (w *Worker) Specs() []string {
	isHidden := func(spec string) bool { return !w.host.Principal().MayUse(spec) }
	return slices.DeleteFunc(slices.Sorted(slices.Values(w.config.Specs)), isHidden)
}

// Plan returns the plan that a new session of a spec would have, so that a caller can
// describe it. It asks [Config.Prepare], with only Spec and Tenant set in the run.
// A spec that is not served, or not among the principal's, is [session.ErrNotFound].
func (w *Worker) Plan(ctx context.Context, spec string) (*compositor.Plan, error) {
	if spec == "" || !w.host.Principal().MayUse(spec) {
		return nil, w.specNotFound(spec)
	}
	setup, err := w.prepare(ctx, &session.Run{Spec: spec, Tenant: w.tenant()})
	if errors.Is(err, ErrUnknownSpec) {
		return nil, w.specNotFound(spec)
	}
	return setup.Plan, err
}

func (w *Worker) specNotFound(spec string) error {
	return invalid("the spec %q was %w%s", text.Line(spec, 80), session.ErrNotFound, text.Hint(spec, w.Specs()))
}
