package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

const (
	// maxRepairs bounds the changed requests of one call at one model.
	maxRepairs = 20
	// minOutputRoom is the smallest cap on output that is worth a try. Below it the
	// input has to shrink.
	minOutputRoom = 256
)

// A repairer changes a refused request until the provider takes it.
//
// The adapter proposes remedies for each refusal, and the repairer tries them one
// at a time. If the same refusal comes again, it takes that remedy back and
// tries the next. If another refusal comes, the remedy stays and the search
// goes on from there.
//
// If a refusal does not say what is wrong, the remedies are guesses. Such a refusal
// may also be a temporary fault, which any guess would seem to fix. So the request
// is repeated unchanged before the first guess, and is sent again without the
// guesses after they have worked.
type repairer struct {
	endpoint *endpoint
	asked    *llm.Request
	request  *llm.Request // the one to send next

	first, last *llm.Error // the first refusal, and the one that is being repaired
	untried     []repair   // the repairs for last that have not been tried
	applied     []repair   // those in the request; the final one is not yet known to help
	tries       int

	repeating bool // the request is being sent once more as it was
	varies    bool // the provider words the refusals of one request differently
}

// A repair is an adaptation, or a lower cap on output for this call alone.
type repair struct {
	llm.Adaptation
	maxTokens int
	named     bool // the refusal pointed to it
	refusal   *llm.Error
}

func (m repair) isGuess() bool { return m.Key != "" && !m.named }

// next prepares the request to try after err, and reports whether there is one.
func (m *repairer) next(ctx context.Context, err error) bool {
	refusal, ok := errors.AsType[*llm.Error](err)
	if !ok || refusal.Remedies == nil && refusal.OutputRoom == 0 || ctx.Err() != nil {
		return false
	}
	if m.repeating {
		m.repeating = false
		m.varies = !sameRefusal(refusal, m.last)
	}
	if m.last != nil && m.isRepeated(refusal) {
		m.undoLast()
	} else {
		m.first = cmp.Or(m.first, refusal)
		m.last = refusal
		m.untried = m.repairsFor(refusal)
	}
	if len(m.untried) == 0 || m.tries == maxRepairs {
		m.apply()
		return false
	}

	trial := m.untried[0]
	if m.tries == 0 && trial.isGuess() {
		m.tries++
		m.repeating = true
		return true
	}
	m.untried = m.untried[1:]
	m.applied = append(m.applied, trial)
	m.tries++
	m.apply()
	if trial.maxTokens > 0 {
		runner.Emit(ctx, &runner.ModelRetried{Code: refusal.Code, Model: m.endpoint.info.Name, Message: trial.Message})
	}
	return true
}

// isRepeated reports whether a refusal is the one that is being repaired. If the
// provider's wording varies, any two refusals that name no cause count as the same.
func (m *repairer) isRepeated(refusal *llm.Error) bool {
	return sameRefusal(refusal, m.last) || m.varies && namesNothing(refusal) && namesNothing(m.last)
}

func namesNothing(refusal *llm.Error) bool {
	return refusal.Remedies != nil && len(refusal.Remedies.Named) == 0 && len(refusal.Remedies.Guesses) > 0
}

func sameRefusal(a, b *llm.Error) bool {
	if a.Remedies == nil || b.Remedies == nil {
		return a.Message == b.Message
	}
	return a.Remedies.RefusalKey == b.Remedies.RefusalKey && a.OutputRoom == b.OutputRoom
}

// undoLast drops the repair that was on trial for the last refusal, if one was.
func (m *repairer) undoLast() {
	m.applied = slices.DeleteFunc(m.applied, func(applied repair) bool { return applied.refusal == m.last })
}

func (m *repairer) repairsFor(refusal *llm.Error) []repair {
	var repairs []repair
	offer := func(adaptations []llm.Adaptation, named bool) {
		for _, a := range adaptations {
			if !slices.ContainsFunc(repairs, func(earlier repair) bool { return earlier.Key == a.Key }) {
				repairs = append(repairs, repair{Adaptation: a, named: named, refusal: refusal})
			}
		}
	}
	remedies := cmp.Or(refusal.Remedies, new(llm.Remedies))
	offer(remedies.Named, true)

	// The room for output depends on the input, so it is not kept for the session.
	limit := cmp.Or(m.request.MaxTokens, m.endpoint.info.MaxOutputTokens)
	if room := refusal.OutputRoom; room >= minOutputRoom && room < limit {
		lower := repair{maxTokens: room, refusal: refusal}
		lower.Message = fmt.Sprintf("%s has room for only %d tokens of output, not %d", m.endpoint, room, limit)
		repairs = append(repairs, lower)
	}
	offer(remedies.Guesses, false)
	return repairs
}

// apply makes the next request.
func (m *repairer) apply() { m.request = m.with(m.applied) }

// with returns the request that was asked for, changed by repairs.
func (m *repairer) with(repairs []repair) *llm.Request {
	req := *m.asked
	req.Adaptations = slices.Clip(req.Adaptations)
	for _, applied := range repairs {
		if applied.maxTokens > 0 {
			req.MaxTokens = applied.maxTokens
		} else {
			req.Adaptations = append(req.Adaptations, applied.Key)
		}
	}
	return &req
}

func (m *repairer) isGuessing() bool { return slices.ContainsFunc(m.applied, repair.isGuess) }

func (m *repairer) withoutGuesses() []repair {
	return slices.DeleteFunc(slices.Clone(m.applied), repair.isGuess)
}

// keep emits a warning for each repair that is an adaptation. The runner stores the
// adaptation of such a warning, so the session's later requests have it too.
func (m *repairer) keep(ctx context.Context, repairs []repair) {
	for _, applied := range repairs {
		if applied.Key != "" {
			runner.Emit(ctx, &runner.Warning{Message: m.describe(applied), Adaptation: applied.Key})
		}
	}
}

// forgetGuesses warns that the guesses shaped this answer, and keeps them out of
// the session.
func (m *repairer) forgetGuesses(ctx context.Context) {
	for _, applied := range m.applied {
		if applied.isGuess() {
			runner.Warnf(ctx, "%s; that holds for this answer only", m.describe(applied))
		}
	}
	m.applied = m.withoutGuesses()
}

func (m *repairer) describe(applied repair) string {
	said := m.endpoint.brief(applied.refusal.Message)
	return fmt.Sprintf("%s refused a request, so %s (it said: %s)", m.endpoint, applied.Message, said)
}

// giveUp returns the error of a call that has failed for good.
//
// After a last refusal nothing is kept, because a repair may have caused it.
// The error then also tells of the refusal that came first.
func (m *repairer) giveUp(ctx context.Context, err error) error {
	failure, ok := errors.AsType[*llm.Error](err)
	if !ok || failure.Remedies == nil || failure.Code == llm.CodeContextOverflow {
		m.keep(ctx, m.withoutGuesses())
		return err
	}
	if m.first == nil || sameRefusal(m.first, failure) || m.first == m.last && m.isRepeated(failure) {
		return err
	}
	combined := *failure
	combined.Detail = "an earlier form of the request got: " + m.endpoint.brief(m.first.Message)
	if failure.Detail != "" {
		combined.Detail = failure.Detail + "; " + combined.Detail
	}
	return &combined
}
