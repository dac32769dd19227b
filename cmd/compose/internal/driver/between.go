package driver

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
func (d *Driver) AskBetweenRuns(ctx context.Context, calls []runner.DeferredCall) runner.Answers {
	var all runner.Answers
	for _, call := range calls {
		if !terminal.CanAsk(call) || !d.stillWaits(ctx, call) {
			continue
		}
		answers, err := d.askWhileItWaits(ctx, call)
		switch {
		case err == nil:
			all = merged(all, answers)
		case errors.Is(err, errNoLongerWaits):
			terminal.Line(d.Notes, terminal.Caution, "The form is closed: %v.", err)
			terminal.DropKeys(ctx, d.In)
		default:
			return all
		}
	}
	return all
}

func (d *Driver) askWhileItWaits(ctx context.Context, call runner.DeferredCall) (runner.Answers, error) {
	ctx, closeForm := context.WithCancelCause(ctx)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		for pause(ctx, PollInterval) {
			if !d.stillWaits(ctx, call) {
				closeForm(errNoLongerWaits)
			}
		}
	}()
	answers, err := terminal.Ask(ctx, d.In, d.Notes, d.Plan, &d.Standing, call)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	closeForm(nil)
	<-watched
	return answers, err
}

// stillWaits reports whether a wait can be answered, as far as the store can say.
func (d *Driver) stillWaits(ctx context.Context, call runner.DeferredCall) bool {
	if isOver(call) {
		return false
	}
	found, err := d.Host.Pending(ctx, session.PendingFilter{Session: d.storedName(), Call: call.ID})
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
