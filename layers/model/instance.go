package model

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/hosting"
	"github.com/compose/compose/internal/optional"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

// A chain is a model layer in one run. It remembers which model took over. It is
// safe for concurrent calls.
type chain struct {
	*layer
	current atomic.Pointer[layer]
	warned  *sync.Once
	shared  *chain // the run's own chain, if this one serves a single call
}

var (
	_ optional.PerCallModel = (*chain)(nil)
	_ optional.QuotaSharer  = (*chain)(nil)
)

// Enter starts the chain from its top for each run.
func (l *layer) Enter(context.Context, *compositor.Entry) (any, error) { return l.start(), nil }

func (l *layer) start() *chain {
	c := &chain{layer: l, warned: new(sync.Once)}
	c.current.Store(l)
	return c
}

// ForCall returns the chain for one call. Its Info names the model that answers that
// call, whatever becomes of others at the same time. A fallback that takes over in
// it does so for the rest of the run.
func (c *chain) ForCall() llm.Model {
	own := &chain{layer: c.layer, warned: c.warned, shared: c}
	own.current.Store(c.current.Load())
	return own
}

// moveTo makes l the model in use. It never moves back up the chain, where a slow
// call may still have got its answer.
func (c *chain) moveTo(l *layer) {
	for from := c.layer; from != l; from = from.fallback {
		c.current.CompareAndSwap(from, from.fallback)
	}
	if c.shared != nil {
		c.shared.moveTo(l)
	}
}

// Info describes the model in use.
func (c *chain) Info() llm.Info { return c.current.Load().info }

// Quota is the same for the calls that meet the same rate limits: those of the same models,
// at the same addresses and with the same keys. See [hosting.Pacer].
func (c *chain) Quota() string {
	var quotas []string
	for l := c.layer; l != nil; l = l.fallback {
		quotas = append(quotas, l.quota)
	}
	return strings.Join(quotas, " ")
}

// Generate asks one model after another, until one begins to answer.
func (c *chain) Generate(ctx context.Context, req *llm.Request, stream func(llm.Delta)) (*llm.Response, error) {
	call := &call{stream: stream}
	var failures []*llm.Error
	for l := c.current.Load(); ; l = l.fallback {
		call.leavesRateLimits = l.fallback == nil && hosting.Postpones(ctx)
		resp, err := call.generate(ctx, l.endpoint, req)
		if err == nil {
			c.moveTo(l)
			c.checkCount(ctx, l.endpoint, req, resp.Usage)
			return resp, nil
		}
		if ctx.Err() != nil {
			return resp, ctx.Err()
		}
		failure := l.explain(err)
		// No fallback is tried once a part of an answer has been shown. Nor is one tried
		// after an overflow, since compaction will shorten the request for this model.
		final := call.begun || failure.Code == llm.CodeContextOverflow
		if final {
			c.moveTo(l)
		}
		failures = append(failures, failure)
		if final {
			return resp, combineFailures(failures, len(failures)-1)
		}
		if l.fallback == nil {
			return resp, combineFailures(failures, decisiveFailure(failures))
		}
		runner.Emit(ctx, &runner.ModelRetried{Code: failure.Code, Message: failure.Message, Model: l.fallback.info.Name})
	}
}

// checkCount warns, once a run, if the provider's count of the input shows
// that something is amiss.
func (c *chain) checkCount(ctx context.Context, e *endpoint, req *llm.Request, used llm.Usage) {
	if e.host == "" { // a script has no provider to count for it
		return
	}
	size := len(req.System)
	for _, m := range req.Messages {
		size += len(m.Text)
	}
	switch {
	case used.InputTokens == 0 && e.price != nil:
		c.warned.Do(func() { runner.Warnf(ctx, "%s reports no usage, so its calls count as free", e) })
	case used.InputTokens > 0 && size > 16<<10 && used.InputTokens < size/8: // text has about 4 bytes a token
		c.warned.Do(func() {
			runner.Warnf(ctx, "%s read %d tokens of about %d; the server may be cutting the prompt to its own window "+
				"(for Ollama, raise OLLAMA_CONTEXT_LENGTH), so set context_window to match", e, used.InputTokens, size/4)
		})
	}
}
