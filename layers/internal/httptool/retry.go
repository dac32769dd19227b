package httptool

import (
	"context"
	"errors"
	"time"

	"github.com/compose/compose/runner"
)

const (
	maxRetries = 3
	// firstBackoff is the wait after a 429 with no Retry-After. It doubles each time.
	firstBackoff = 500 * time.Millisecond
)

// throttledError is the error of a request that got HTTP 429.
type throttledError struct {
	error
	retryAfter time.Duration // as the server asked, or 0
}

// retryThrottled calls try again after each 429, as long as the wait ends before the
// deadline of ctx. It returns the outcome of the last try.
func retryThrottled(ctx context.Context, try func() (runner.ToolResult, error)) (runner.ToolResult, error) {
	for retries := 0; ; retries++ {
		result, err := try()
		throttled, isThrottled := errors.AsType[throttledError](err)
		if !isThrottled || retries == maxRetries {
			return result, err
		}

		wait := throttled.retryAfter
		if wait <= 0 {
			wait = firstBackoff << retries
		}
		if deadline, isSet := ctx.Deadline(); isSet && wait >= time.Until(deadline) {
			return result, err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return result, err
		}
	}
}
