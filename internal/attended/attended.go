// Package attended tells a tool whether its process stays while a call waits, so that
// the answer can come to the same process. A command that exits when its run
// suspends does not; a worker and a terminal that asks do.
package attended

import "context"

type key struct{}

// With returns a context for runs whose process stays.
func With(ctx context.Context) context.Context {
	return context.WithValue(ctx, key{}, true)
}

// Is reports whether the process of the run that ctx comes from is known to stay.
func Is(ctx context.Context) bool {
	return ctx.Value(key{}) != nil
}
