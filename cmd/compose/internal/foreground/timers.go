package foreground

import (
	"context"
	"slices"
	"time"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// HasNearTimer reports whether a session with this status and these calls in the background
// has nothing to do but wait for a timer that is within Wait.
func (c *Controller) HasNearTimer(status runner.Status, background []runner.DeferredCall) bool {
	return c.Plan != nil && status == runner.Succeeded && c.hasNearTime(background)
}

// hasNearTime reports whether one of the calls waits for a time that is within Wait.
func (c *Controller) hasNearTime(calls []runner.DeferredCall) bool {
	for _, call := range calls {
		if c.Wait > 0 && call.Kind == snapshot.KindTime && time.Until(call.ExpiresAt) <= c.Wait {
			return true
		}
	}
	return false
}

// SitOutTimers goes on from an outcome, for as long as runs succeed and leave a timer that is
// near enough. It returns the last outcome. Its result also has the usage and the files of
// the earlier ones, and their outputs as earlier answers. The zero outcome stands for a session
// that has such a timer already.
//
// If ctx ends between two runs, the outcome has that error beside the last result.
func (c *Controller) SitOutTimers(ctx context.Context, outcome Outcome, listen func(runner.Event)) Outcome {
	isAnnounced := false
	for outcome.Err == nil && !outcome.Stored {
		// The result decides, since Last may be ahead of the runs that have been shown.
		if last := outcome.Result; last != nil && !c.HasNearTimer(last.Status, last.BackgroundCalls) {
			break
		}
		if !isAnnounced && terminal.IsTerminal(c.Notes) {
			terminal.Line(c.Notes, terminal.Faint, "Waiting for a timer. Ctrl-C leaves it set.")
		}
		next, hadNews := c.CatchUp(ctx, listen)
		isAnnounced = !hadNews
		switch {
		case hadNews && next.Result == nil:
			outcome.Err = next.Err
		case hadNews:
			next.Result = joined(outcome.Result, next.Result)
			outcome = next
		case !pause(ctx, PollInterval):
			outcome.Err = ctx.Err()
		}
	}
	return outcome
}

// joined returns a result that also stands for an earlier one, which may be nil.
func joined(earlier, later *runner.Result) *runner.Result {
	if earlier == nil {
		return later
	}
	both := *later
	both.EarlierAnswers = slices.Clip(earlier.EarlierAnswers)
	if earlier.Status == runner.Succeeded {
		both.EarlierAnswers = append(both.EarlierAnswers, earlier.Text())
	}
	both.EarlierAnswers = append(both.EarlierAnswers, later.EarlierAnswers...)
	both.Usage = earlier.Usage.Add(later.Usage)
	both.RetrievalUsage = earlier.RetrievalUsage.Add(later.RetrievalUsage)
	both.Files = append(slices.Clip(earlier.Files), later.Files...)
	return &both
}
