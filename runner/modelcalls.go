package runner

import (
	"context"
	"sync"
	"time"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
)

// modelCalls takes one request through the middleware, which may ask a model any
// number of times. Each of those calls gets its own start and end in the log, so
// that it counts towards the limits and a listener can tell the answers apart.
type modelCalls struct {
	conversation *conversation
	purpose      string
	stream       deltas

	mu       sync.Mutex     // held while a model is asked
	open     bool           // a start is recorded, and its end is not
	latest   *ModelFinished // that end, once a model has been asked
	repeated bool
	closed   bool
}

// start calls the outermost middleware. A panic fails the call.
func (m *modelCalls) start(ctx context.Context, call *ModelCall) (resp *llm.Response, err error) {
	defer func() {
		if r := recover(); r != nil {
			m.conversation.warnOfPanic("a model or its middleware")
			err = AsError(text.Panic(r))
		}
	}()
	return m.through(ctx, call, m.conversation.middleware)
}

func (m *modelCalls) through(ctx context.Context, call *ModelCall, middleware []Middleware) (*llm.Response, error) {
	for i, outer := range middleware {
		if outer.Model == nil {
			continue
		}
		inner := middleware[i+1:]
		return outer.Model(ctx, call, func(ctx context.Context, call *ModelCall) (*llm.Response, error) {
			return m.through(ctx, call, inner)
		})
	}
	return m.ask(ctx, call)
}

// ask makes one call of a model.
func (m *modelCalls) ask(ctx context.Context, call *ModelCall) (*llm.Response, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return nil, errCallOver
	}
	if m.latest != nil || !m.open {
		if err := m.startAgain(ctx, call.Model); err != nil {
			return nil, err
		}
	}

	limit := m.conversation.limits.TurnTimeout
	timed, cancel := context.WithTimeout(ctx, time.Duration(limit))
	defer cancel()
	resp, err := call.Model.Generate(timed, call.Request, call.Stream)
	if err != nil && timed.Err() != nil && ctx.Err() == nil {
		err = limitError("turn_timeout", limit)
	}
	m.latest = m.describe(call.Model, resp)
	if err != nil {
		m.latest.Error = withCode(err, llm.CodeModelError).Code
	}
	return resp, err
}

// startAgain records the end of the latest call, without its answer, and the start
// of another, unless something forbids that.
func (m *modelCalls) startAgain(ctx context.Context, model llm.Model) error {
	c := m.conversation
	if m.open {
		m.stream.flush()
		c.record(m.latest)
		m.latest = nil
		m.open = false
		m.repeated = true
	}
	if err := c.startModelCall(ctx, m.purpose, model); err != nil {
		return err
	}
	m.open = true
	m.stream = c.newDeltas(m.stream.shown)
	return nil
}

// close lets no further call start. It returns the last end, but for its message
// and error, given what the middleware has returned.
func (m *modelCalls) close(model llm.Model, resp *llm.Response) *ModelFinished {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	m.stream.flush()

	// Middleware may correct the usage of a single call. It cannot drop that usage,
	// or have an earlier call's counted twice.
	uncounted := resp == nil || resp.Usage == llm.Usage{}
	done := m.describe(model, resp)
	switch {
	case !m.open:
		done.Usage = llm.Usage{}
	case m.latest != nil && (m.repeated || uncounted):
		done.Usage = m.latest.Usage
	}
	return done
}

// describe returns the end of a call, but for its message and error. The response
// may be nil.
func (m *modelCalls) describe(model llm.Model, resp *llm.Response) *ModelFinished {
	info := llm.Describe(model) // a fallback may have answered
	done := &ModelFinished{
		Provider: info.Provider, Model: info.Name, Purpose: m.purpose,
		LatencyMS: time.Since(m.stream.began).Milliseconds(), FirstTokenMS: m.stream.first.Milliseconds(),
	}
	if resp == nil {
		return done
	}
	done.Finish = resp.Finish
	done.ResponseModel = m.conversation.run.clean(resp.Model)
	done.ResponseID = m.conversation.run.clean(resp.ID)
	done.CacheWriteTokens = resp.CacheWriteTokens
	done.Usage = m.conversation.usageOf(resp)
	done.Usage.Requests = 1
	return done
}
