package model

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

const (
	firstWait   = 500 * time.Millisecond
	longestWait = 30 * time.Second
	maxWait     = 2 * time.Minute // over all the retries of one call at one model
)

// A chain is a model layer in one run. It remembers which model took over.
type chain struct {
	*layer
	current atomic.Pointer[layer]
	warned  sync.Once
}

func (l *layer) start() *chain {
	c := &chain{layer: l}
	c.current.Store(l)
	return c
}

// Info describes the model in use.
func (c *chain) Info() llm.Info { return c.current.Load().info }

// Generate asks one model after another, until one begins to answer.
func (c *chain) Generate(ctx context.Context, req *llm.Request, stream func(llm.Delta)) (*llm.Response, error) {
	call := &call{stream: stream}
	var failures []*llm.Error
	for l := c.current.Load(); ; l = l.fallback {
		resp, err := call.make(ctx, l.endpoint, req)
		if err == nil {
			c.current.Store(l)
			c.checkCount(ctx, l.endpoint, req, resp.Usage)
			return resp, nil
		} else if ctx.Err() != nil {
			return resp, ctx.Err()
		}
		failure := l.explain(err)
		// An overflow is for compaction to mend, to the size of this model.
		settled := call.begun || failure.Code == llm.CodeContextOverflow
		if settled {
			c.current.Store(l)
		}
		failures = append(failures, failure)
		if settled {
			return resp, report(failures, len(failures)-1)
		}
		if l.fallback == nil {
			return resp, report(failures, decisive(failures))
		}
		runner.Emit(ctx, &runner.ModelRetried{Code: failure.Code, Message: failure.Message, Model: l.fallback.info.Name})
	}
}

// checkCount warns, once a run, if the provider's count of the input shows
// that something is amiss.
func (c *chain) checkCount(ctx context.Context, e *endpoint, req *llm.Request, used llm.Usage) {
	size := len(req.System)
	for _, m := range req.Messages {
		size += len(m.Text)
	}
	switch {
	case e.host == "":
	case used.InputTokens == 0 && e.price != nil:
		c.warned.Do(func() { runner.Warnf(ctx, "%s reports no usage, so its calls count as free", e) })
	case used.InputTokens > 0 && size > 16<<10 && used.InputTokens < size/8: // text has about 4 bytes a token
		c.warned.Do(func() {
			runner.Warnf(ctx, "%s read %d tokens of about %d; the server may be cutting the prompt to its own window "+
				"(for Ollama, raise OLLAMA_CONTEXT_LENGTH), so set context_window to match", e, used.InputTokens, size/4)
		})
	}
}

// A call is one request on its way through retries and fallbacks.
type call struct {
	stream func(llm.Delta)
	begun  bool      // a piece of an answer has been shown, so no other may follow
	wasted llm.Usage // the cost of the attempts that failed
}

func (c *call) show(delta llm.Delta) {
	c.begun = true
	if c.stream != nil {
		c.stream(delta)
	}
}

// make asks one model, as often as is worth it. A refused request is changed
// and sent again at once, which does not count as a retry.
func (c *call) make(ctx context.Context, e *endpoint, req *llm.Request) (*llm.Response, error) {
	retries := patience{endpoint: e}
	mending := mender{endpoint: e, asked: req, request: req}
	for {
		resp, err := c.send(ctx, &mending)
		if err == nil || c.begun {
			mending.keep(ctx, mending.applied)
			warnOfAdaptations(ctx, e, resp)
			return resp, err
		}
		if !mending.next(ctx, err) && !retries.wait(ctx, err) {
			return resp, mending.giveUp(ctx, err)
		}
	}
}

// send makes the mender's next request. The answer to one that rests on a guess
// is held back while the request is sent without the guess, which shows whether
// the guess was needed.
func (c *call) send(ctx context.Context, m *mender) (*llm.Response, error) {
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

// warnOfAdaptations tells what the adapter changed before any refusal.
func warnOfAdaptations(ctx context.Context, e *endpoint, resp *llm.Response) {
	if resp == nil {
		return
	}
	for _, a := range resp.Adaptations {
		runner.Emit(ctx, &runner.Warning{Message: e.String() + ": " + a.Message, Adaptation: a.Key})
	}
}

func (c *call) attempt(ctx context.Context, e *endpoint, req *llm.Request, stream func(llm.Delta)) (resp *llm.Response, err error) {
	switch {
	case e.unusable != nil:
		return nil, e.unusable
	case e.stripThink:
		resp, err = withoutThinking(ctx, e.model, req, stream)
	default:
		resp, err = e.model.Generate(ctx, req, stream)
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

// patience spaces the attempts of one call at one model.
type patience struct {
	*endpoint
	tried  int
	waited time.Duration
}

// wait reports whether the call is worth another attempt, once it is time.
func (p *patience) wait(ctx context.Context, err error) bool {
	failure, ok := errors.AsType[*llm.Error](err)
	if !ok || !failure.Retryable || p.tried >= p.retries || ctx.Err() != nil {
		return false
	}
	backoff := min(firstWait<<min(p.tried, 10), longestWait)
	wait := backoff/2 + rand.N(backoff/2)
	if asked := failure.RetryAfter; asked > maxWait {
		return false
	} else if asked > 0 {
		wait = asked + rand.N(asked/10+1)
	}
	// A wait that outlasts the deadline would only hide the cause, and leave a
	// fallback no time.
	if deadline, ok := ctx.Deadline(); p.waited+wait > maxWait || ok && time.Until(deadline) < wait {
		return false
	}
	p.tried, p.waited = p.tried+1, p.waited+wait
	runner.Emit(ctx, &runner.ModelRetried{Code: failure.Code, Message: p.explain(err).Message,
		Model: p.info.Name, Attempt: p.tried + 1, WaitMS: wait.Milliseconds()})
	select {
	case <-time.After(wait):
		return true
	case <-ctx.Done():
		return false
	}
}
