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

type (
	observersKey struct{}
	observedKey  struct{}
)

// WithObserver returns a context whose runs are followed by o too.
func WithObserver(ctx context.Context, o Observer) context.Context {
	observers, _ := ctx.Value(observersKey{}).([]Observer)
	return context.WithValue(ctx, observersKey{}, append(slices.Clip(observers), o))
}

// AddObserverMiddleware adds middleware to one run. An [Observer] calls it before it returns, with
// the context that it was given. With any other context it does nothing.
func AddObserverMiddleware(ctx context.Context, m Middleware) {
	if r, ok := ctx.Value(observedKey{}).(*run); ok {
		r.observerMiddleware = append(r.observerMiddleware, m)
	}
}

// observe adds the context's observers to the run's listener.
func (r *run) observe(ctx context.Context) (done func()) {
	observers, _ := ctx.Value(observersKey{}).([]Observer)
	var ends []func()
	for _, observer := range observers {
		onEvent, end := observer(context.WithValue(ctx, observedKey{}, r), r.root.plan.Spec.Name, r.base.Session)
		ends = append(ends, end)
		next := r.onEvent
		r.onEvent = func(e Event) {
			onEvent(e)
			if next != nil {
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
