package model

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

const (
	firstBackoff = 500 * time.Millisecond
	maxBackoff   = 30 * time.Second
	maxTotalWait = 2 * time.Minute // over all the retries of one call at one model
)

// A call is one request on its way through retries and fallbacks.
type call struct {
	stream func(llm.Delta)
	begun  bool      // a piece of an answer has been shown, so no other may follow
	wasted llm.Usage // the cost of the attempts that failed

	leavesRateLimits bool // to the run, which makes the call again later
}

func (c *call) show(delta llm.Delta) {
	c.begun = true
	if c.stream != nil {
		c.stream(delta)
	}
}

// generate asks one model, with retries. A refused request is changed
// and sent again at once, which does not count as a retry.
func (c *call) generate(ctx context.Context, e *endpoint, req *llm.Request) (*llm.Response, error) {
	retries := retrier{endpoint: e}
	repairs := repairer{endpoint: e, asked: req, request: req}
	for {
		resp, err := c.send(ctx, &repairs)
		if err == nil || c.begun {
			repairs.keep(ctx, repairs.applied)
			warnOfAdaptations(ctx, e, resp)
			return resp, err
		}
		repaired := repairs.next(ctx, err)
		if repaired {
			continue
		}
		failure, _ := errors.AsType[*llm.Error](err)
		isLeft := c.leavesRateLimits && failure != nil && failure.Code == llm.CodeRateLimit
		retry := !isLeft && retries.wait(ctx, err)
		if !retry {
			return resp, repairs.giveUp(ctx, err)
		}
	}
}

// send makes the repairer's next request. If that includes a guessed repair and
// succeeds, its answer is held back while the request is sent again without the
// guess. The held answer is used only if that fails, so a needless guess is not kept.
func (c *call) send(ctx context.Context, m *repairer) (*llm.Response, error) {
	if !m.isGuessing() {
		return c.attempt(ctx, m.endpoint, m.request, c.show)
	}
	var held []llm.Delta
	hold := func(delta llm.Delta) { held = append(held, delta) }
	guessed, err := c.attempt(ctx, m.endpoint, m.request, hold)
	if err != nil {
		return guessed, err
	}

	certain := m.withoutGuesses()
	resp, err := c.attempt(ctx, m.endpoint, m.with(certain), c.show)
	if err == nil || c.begun {
		m.applied = certain
		return resp, err
	}
	refusal, ok := errors.AsType[*llm.Error](err)
	if !ok || refusal.Remedies == nil {
		m.forgetGuesses(ctx)
	}
	for _, delta := range held {
		c.show(delta)
	}
	guessed.Usage.Cost = c.wasted.Cost // which by now covers both attempts
	return guessed, nil
}

// warnOfAdaptations warns of the changes that the adapter made to the request on
// its own, without a refusal from the provider.
func warnOfAdaptations(ctx context.Context, e *endpoint, resp *llm.Response) {
	if resp == nil {
		return
	}
	for _, a := range resp.Adaptations {
		runner.Emit(ctx, &runner.Warning{Message: e.String() + ": " + a.Message, Adaptation: a.Key})
	}
}

// attempt sends one request and prices its response. The usage that it returns
// includes the cost of this call's earlier attempts.
func (c *call) attempt(ctx context.Context, e *endpoint, req *llm.Request, stream func(llm.Delta)) (resp *llm.Response, err error) {
	switch {
	case e.unusable != nil:
		return nil, e.unusable
	case e.stripThink:
		resp, err = withoutThinking(ctx, e.keyed(), req, stream)
	default:
		resp, err = e.keyed().Generate(ctx, req, stream)
	}
	if resp == nil {
		return nil, cmp.Or(err, errNoAnswer)
	}
	e.price.charge(resp)
	resp.Usage = resp.Usage.Add(c.wasted)
	c.wasted = llm.Usage{Cost: resp.Usage.Cost, Currency: resp.Usage.Currency}
	empty := resp.Message.Text == "" && len(resp.Message.Calls) == 0 && resp.Refusal == ""
	if err == nil && empty && (resp.Finish == "" || resp.Finish == llm.FinishToolCalls) {
		err = errNoAnswer
	}
	return resp, err
}

var errNoAnswer error = &llm.Error{Code: llm.CodeModelError, Reason: "empty_answer", Retryable: true,
	Message: "the reply has no text and no calls, and no ordinary stop"}

// A retrier counts and spaces the retries of one call at one model.
type retrier struct {
	*endpoint
	tried  int
	waited time.Duration
}

// wait sleeps until the next attempt is due, and returns true. It returns false if
// err is not worth a retry, if the retries or the time are used up, or if ctx ends.
func (r *retrier) wait(ctx context.Context, err error) bool {
	failure, ok := errors.AsType[*llm.Error](err)
	if !ok || !failure.Retryable || r.tried >= r.retries || ctx.Err() != nil {
		return false
	}
	backoff := min(firstBackoff<<min(r.tried, 10), maxBackoff)
	wait := backoff/2 + rand.N(backoff/2)
	asked := failure.RetryAfter
	left := maxTotalWait - r.waited
	if asked > left {
		return false
	}
	if asked > 0 {
		jitter := rand.N(asked/10 + 1)
		wait = min(asked+jitter, left)
	}
	// A wait that outlasts the deadline would only hide the cause, and leave a
	// fallback no time.
	if deadline, ok := ctx.Deadline(); wait > left || ok && time.Until(deadline) < wait {
		return false
	}
	r.tried++
	r.waited += wait
	runner.Emit(ctx, &runner.ModelRetried{Code: failure.Code, Message: r.explain(err).Message,
		Model: r.info.Name, Attempt: r.tried + 1, WaitMS: wait.Milliseconds()})
	select {
	case <-time.After(wait):
		return true
	case <-ctx.Done():
		return false
	}
}
