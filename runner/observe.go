package runner

import (
	"context"
	"slices"
)

// An Observer follows every run under a context, whoever makes the request. It
// is called before a run's layers are entered. The run gives its events to
// onEvent, as to [Request.OnEvent], and calls done when it returns, also if it
// was refused or paused and so had no terminal event.
type Observer func(ctx context.Context, spec, session string) (onEvent func(Event), done func())

type observersKey struct{}

// WithObserver returns a context whose runs are followed by o too.
func WithObserver(ctx context.Context, o Observer) context.Context {
	observers, _ := ctx.Value(observersKey{}).([]Observer)
	return context.WithValue(ctx, observersKey{}, append(slices.Clip(observers), o))
}

// observe adds the context's observers to the run's listener.
func (r *run) observe(ctx context.Context) (done func()) {
	observers, _ := ctx.Value(observersKey{}).([]Observer)
	var ends []func()
	for _, observer := range observers {
		onEvent, end := observer(ctx, r.root.plan.Spec.Name, r.base.Session)
		next := r.onEvent
		ends = append(ends, end)
		r.onEvent = func(e Event) {
			if onEvent(e); next != nil {
				next(e)
			}
		}
	}
	return func() {
		for _, end := range ends {
			end()
		}
	}
}
