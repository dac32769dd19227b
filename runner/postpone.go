package runner

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/compose/compose/internal/hosting"
	"github.com/compose/compose/internal/optional"
	"github.com/compose/compose/llm"
)

// The pause after a first rate limit, which doubles up to the longest.
const (
	firstPostponement   = time.Second
	longestPostponement = 10 * time.Second
)

func quotaOf(model llm.Model) string {
	if shared, ok := model.(optional.QuotaSharer); ok {
		return shared.Quota()
	}
	info := llm.Describe(model)
	return info.Provider + "/" + info.Name
}

// generateTurn is generate for a turn, at the pace of the run's Pacer if it has one.
func (c *conversation) generateTurn(ctx context.Context) error {
	pacer := c.run.req.Hosting.Pacer
	if pacer == nil {
		_, err := c.generate(ctx, "", c.model, &c.request)
		return err
	}
	quota := quotaOf(c.model)
	if wait := pacer.Admit(ctx, quota); wait > 0 && c.halted(ctx) == nil && c.postpone(wait, "") {
		return ErrPaused
	}

	resp, err := c.generate(hosting.WithPostponing(ctx, true), "", c.model, &c.request)
	if err == nil {
		pacer.Report(quota, nil)
		return nil
	}
	failure, _ := errors.AsType[*llm.Error](err)
	if failure == nil || failure.Code != llm.CodeRateLimit || !failure.Retryable {
		return err
	}
	pacer.Report(quota, failure)
	hasBegun := resp != nil && resp.Message.Text != "" // a part of the answer was shown
	if !hasBegun && c.postpone(failure.RetryAfter, cmp.Or(c.run.clean(failure.Message), "rate limit")) {
		return ErrPaused
	}
	return err
}

// postpone records that the run is to go on after at least some time. It reports false, and
// records nothing, if that would be past the pacer's MaxWait.
func (c *conversation) postpone(least time.Duration, message string) bool {
	r := c.run
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now().UTC()
	since := r.root.postponedSince
	if since.IsZero() {
		since = now
	}
	wait := max(least, min(firstPostponement<<min(r.root.postponements, 8), longestPostponement))
	if wait > r.req.Hosting.Pacer.MaxWait()-now.Sub(since) {
		return false
	}
	spread := rand.N(min(wait/2, longestPostponement)) // so that the runs do not come back all at once
	r.add(c.path, &ModelPostponed{Until: now.Add(wait + spread), Since: since, Message: message})
	return true
}
