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
	// mostMends bounds the changed requests of one call at one model.
	mostMends = 20
	// leastRoom is the smallest cap on output that is worth a try. Below it the
	// input has to shrink.
	leastRoom = 256
)

// A mender changes a refused request until the provider takes it.
//
// The adapter proposes remedies for each refusal, and the mender tries them one
// at a time. If the same refusal comes again, it takes that remedy back and
// tries the next. If another refusal comes, the remedy stays and the search
// goes on from there.
//
// A refusal that names nothing may be the provider's passing fault, and a guess
// would then seem to have mended it. So the request is sent once more as it was
// before the first guess, and once without the guesses after they have worked.
type mender struct {
	endpoint *endpoint
	asked    *llm.Request
	request  *llm.Request // the one to send next

	first, last *llm.Error // the first refusal, and the one that is being mended
	untried     []mend     // for last
	applied     []mend     // the final one is on trial
	tries       int

	repeating bool // the request is being sent once more as it was
	varies    bool // the provider words the refusals of one request differently
}

// A mend is an adaptation, or a lower cap on output for this call alone.
type mend struct {
	llm.Adaptation
	maxTokens int
	named     bool // the refusal pointed to it
	refusal   *llm.Error
}

func (m mend) isGuess() bool { return m.Key != "" && !m.named }

// next reports whether there is another request to try after err.
func (m *mender) next(ctx context.Context, err error) bool {
	refusal, ok := errors.AsType[*llm.Error](err)
	if !ok || refusal.Remedies == nil && refusal.OutputRoom == 0 || ctx.Err() != nil {
		return false
	}
	if m.repeating {
		m.repeating = false
		m.varies = !sameRefusal(refusal, m.last)
	}
	if m.last != nil && m.isRepeated(refusal) {
		m.takeBack()
	} else {
		m.first = cmp.Or(m.first, refusal)
		m.last = refusal
		m.untried = m.mendsFor(refusal)
	}
	if len(m.untried) == 0 || m.tries == mostMends {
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

// isRepeated reports whether a refusal is the one that is being mended. Where
// the wording varies, those that name nothing cannot be told apart.
func (m *mender) isRepeated(refusal *llm.Error) bool {
	return sameRefusal(refusal, m.last) || m.varies && namesNothing(refusal) && namesNothing(m.last)
}

func namesNothing(refusal *llm.Error) bool {
	return refusal.Remedies != nil && len(refusal.Remedies.Named) == 0 && len(refusal.Remedies.Guesses) > 0
}

func sameRefusal(a, b *llm.Error) bool {
	if a.Remedies == nil || b.Remedies == nil {
		return a.Message == b.Message
	}
	return a.Remedies.Refusal == b.Remedies.Refusal && a.OutputRoom == b.OutputRoom
}

// takeBack drops the mend that was on trial for the last refusal, if one was.
func (m *mender) takeBack() {
	m.applied = slices.DeleteFunc(m.applied, func(applied mend) bool { return applied.refusal == m.last })
}

func (m *mender) mendsFor(refusal *llm.Error) []mend {
	var mends []mend
	offer := func(adaptations []llm.Adaptation, named bool) {
		for _, a := range adaptations {
			if !slices.ContainsFunc(mends, func(earlier mend) bool { return earlier.Key == a.Key }) {
				mends = append(mends, mend{Adaptation: a, named: named, refusal: refusal})
			}
		}
	}
	remedies := cmp.Or(refusal.Remedies, new(llm.Remedies))
	offer(remedies.Named, true)

	// The room for output depends on the input, so it is not kept for the session.
	limit := cmp.Or(m.request.MaxTokens, m.endpoint.info.MaxOutputTokens)
	if room := refusal.OutputRoom; room >= leastRoom && room < limit {
		lower := mend{maxTokens: room, refusal: refusal}
		lower.Message = fmt.Sprintf("%s has room for only %d tokens of output, not %d", m.endpoint, room, limit)
		mends = append(mends, lower)
	}
	offer(remedies.Guesses, false)
	return mends
}

// apply makes the next request.
func (m *mender) apply() { m.request = m.with(m.applied) }

// with returns the request that was asked for, changed by mends.
func (m *mender) with(mends []mend) *llm.Request {
	req := *m.asked
	req.Adaptations = slices.Clip(req.Adaptations)
	for _, applied := range mends {
		if applied.maxTokens > 0 {
			req.MaxTokens = applied.maxTokens
		} else {
			req.Adaptations = append(req.Adaptations, applied.Key)
		}
	}
	return &req
}

func (m *mender) isGuessing() bool { return slices.ContainsFunc(m.applied, mend.isGuess) }

func (m *mender) withoutGuesses() []mend {
	return slices.DeleteFunc(slices.Clone(m.applied), mend.isGuess)
}

// keep warns of mends, which stores their adaptations for the session.
func (m *mender) keep(ctx context.Context, mends []mend) {
	for _, applied := range mends {
		if applied.Key != "" {
			runner.Emit(ctx, &runner.Warning{Message: m.describe(applied), Adaptation: applied.Key})
		}
	}
}

// forgetGuesses warns that the guesses shaped this answer, and keeps them out of
// the session.
func (m *mender) forgetGuesses(ctx context.Context) {
	for _, applied := range m.applied {
		if applied.isGuess() {
			runner.Warnf(ctx, "%s; that holds for this answer only", m.describe(applied))
		}
	}
	m.applied = m.withoutGuesses()
}

func (m *mender) describe(applied mend) string {
	said := m.endpoint.brief(applied.refusal.Message)
	return fmt.Sprintf("%s refused a request, so %s (it said: %s)", m.endpoint, applied.Message, said)
}

// giveUp returns the error of a call that has failed for good.
//
// After a last refusal nothing is kept, because a mend may have caused it.
// The error then also tells of the refusal with which the mending began.
func (m *mender) giveUp(ctx context.Context, err error) error {
	failure, ok := errors.AsType[*llm.Error](err)
	if !ok || failure.Remedies == nil || failure.Code == llm.CodeContextOverflow {
		m.keep(ctx, m.withoutGuesses())
		return err
	}
	if m.first == nil || sameRefusal(m.first, failure) || m.first == m.last && m.isRepeated(failure) {
		return err
	}
	told := *failure
	told.Detail = "an earlier form of the request got: " + m.endpoint.brief(m.first.Message)
	if failure.Detail != "" {
		told.Detail = failure.Detail + "; " + told.Detail
	}
	return &told
}
