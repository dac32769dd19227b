package foreground

import (
	"context"
	"errors"
	"time"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

var errNoLongerWaits = errors.New("the call was answered elsewhere, or has expired")

// AskBetweenRuns asks the person about calls while no run is open. It returns the answers
// that were given before the person broke off, or ctx ended.
func (c *Controller) AskBetweenRuns(ctx context.Context, calls []runner.DeferredCall) runner.Answers {
	var all runner.Answers
	for _, call := range calls {
		if !terminal.CanAsk(call) || !c.stillWaits(ctx, call) {
			continue
		}
		answers, err := c.askWhileItWaits(ctx, call)
		switch {
		case err == nil:
			all = merged(all, answers)
		case errors.Is(err, errNoLongerWaits):
			terminal.Line(c.Notes, terminal.Caution, "The form is closed: %v.", err)
			terminal.DropKeys(ctx, c.In)
		default:
			return all
		}
	}
	return all
}

func (c *Controller) askWhileItWaits(ctx context.Context, call runner.DeferredCall) (runner.Answers, error) {
	ctx, closeForm := context.WithCancelCause(ctx)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		for pause(ctx, PollInterval) {
			if !c.stillWaits(ctx, call) {
				closeForm(errNoLongerWaits)
			}
		}
	}()
	answers, err := terminal.Ask(ctx, c.In, c.Notes, c.Plan, &c.Standing, call)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	closeForm(nil)
	<-watched
	return answers, err
}

// stillWaits reports whether a wait can be answered, as far as the store can say.
func (c *Controller) stillWaits(ctx context.Context, call runner.DeferredCall) bool {
	if isOver(call) {
		return false
	}
	found, err := c.Host.Pending(ctx, session.PendingFilter{Session: c.storedName(), Call: call.ID})
	return err != nil || len(found) > 0 && found[0].Since.Equal(call.Since)
}

// isOver reports whether a call's time is up.
func isOver(call runner.DeferredCall) bool {
	return !call.ExpiresAt.IsZero() && !time.Now().Before(call.ExpiresAt)
}

// pause waits for a while. It reports false if ctx has ended first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
