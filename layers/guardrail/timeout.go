package guardrail

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

const defaultTimeout = 30 * time.Second

// withTimeout bounds a check. A verdict that comes after its context has ended
// does not count: a command that was told to stop may well exit with 0.
func withTimeout(next check, timeout spec.Duration) check {
	limit := cmp.Or(time.Duration(timeout), defaultTimeout)
	tooSlow := fmt.Errorf("it took longer than %s", limit)
	return func(ctx context.Context, text runner.Text) (Verdict, error) {
		ctx, cancel := context.WithTimeoutCause(ctx, limit, tooSlow)
		defer cancel()
		verdict, err := next(ctx, text)
		if ctx.Err() != nil {
			return Verdict{}, context.Cause(ctx)
		}
		return verdict, err
	}
}
