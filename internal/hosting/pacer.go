package hosting

import (
	"context"
	"time"

	"github.com/compose/compose/llm"
)

// A Pacer lets the runs that call one provider slow down together. Its methods are called
// concurrently. A quota names the calls that share a rate limit; see optional.QuotaSharer.
//
// A run that has a Pacer does not wait out a rate limit, and does not fail on one. It records
// [runner.ModelPostponed] and stops with [runner.ErrPaused], to be recovered at the time
// that the event gives.
type Pacer interface {
	// Admit is called before each turn. It returns zero once the call may be made, for which it
	// may block briefly. Otherwise it returns how long it would have to block.
	Admit(ctx context.Context, quota string) time.Duration
	// Report is called after each turn that was answered, with nil, or that met a rate limit.
	Report(quota string, limited *llm.Error)
	// MaxWait is for how long a run is postponed with no answer from its model, before it fails.
	MaxWait() time.Duration
}

type postponesKey struct{}

// WithPostponing returns a context for which [Postpones] reports the given value.
func WithPostponing(ctx context.Context, postpones bool) context.Context {
	return context.WithValue(ctx, postponesKey{}, postpones)
}

// Postpones reports whether the model call that ctx is for will be made again later if it fails
// with a rate limit. The model should then return that error at once, and not wait to retry.
func Postpones(ctx context.Context) bool {
	postpones, _ := ctx.Value(postponesKey{}).(bool)
	return postpones
}
