package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/compose/compose/llm"
)

// Middleware wraps a run's model calls and tool calls, and screens its text. Any
// of its functions may be nil. Each must be safe for concurrent use.
//
// It acts before the outcome is recorded. So the log holds what the middleware
// returned, and a recovery does not ask it again about anything that finished.
//
// Middleware comes from an [Observer], from [Request.Middleware] and from each
// [Wrapper] among the layers, and wraps in that order: the first is outermost.
// That of an agent also wraps the calls of its sub-agents.
type Middleware struct {
	// Name is the reason of a run that Screen blocks. Default: the layer's name.
	Name string

	// Model is called for each model call, once its start is stored. It may change
	// the call and pass it to next, or answer by itself. Its error fails the call as
	// the model's would. The spec's turn_timeout bounds each call of next, so Model
	// may wait before it.
	//
	// It may call next again. The model is asked one call at a time, and each is
	// logged and counted as a model call, so next fails once a limit is reached.
	Model func(ctx context.Context, call *ModelCall, next ModelHandler) (*llm.Response, error)

	// Tool is called for each call that is allowed to run, once its start is
	// stored. It may call run, or give a result in its place. Its error goes to the
	// model. The call has been judged and logged, so run fails if its arguments
	// were changed. A second call of run fails too, unless the tool is idempotent.
	//
	// If a sub-agent has to wait, or stops with its run, its call stays open whatever
	// Tool returns.
	Tool func(ctx context.Context, tool *Tool, call *Call, run func(context.Context) (ToolResult, error)) (ToolResult, error)

	// Screen is called for each text of the kinds in Screens, before the text is
	// streamed, logged or sent to a model. It returns the text that is to stand,
	// changed or not. An [*Objection] blocks the text, and so does any other error:
	// what cannot be checked does not pass.
	//
	// Its context ends three seconds after the run's, so that a cancel loses no text
	// that is being checked. If it changes a text that holds JSON, it is called again,
	// with the JSON's values apart, so that the JSON stays valid.
	Screen func(ctx context.Context, text Text) (string, error)
	// Screens lists the kinds of text that Screen is called for. Default: all three.
	// An unknown kind refuses the request, or blocks every text if the middleware is
	// a layer's or an observer's.
	Screens []TextKind
}

// A Wrapper is a layer with middleware. One that screens input should be the
// layer's value and not its instance, which is missing if the layer cannot be
// entered, and is not there yet when a sub-agent's task and answers are screened.
type Wrapper interface {
	// Middleware is called when a run or a sub-agent starts. On a layer's value it is also
	// called to find out whether the layer screens input, which may be outside any run. So it is
	// called often and concurrently, and should have no side effect.
	Middleware() Middleware
}

// A ModelCall is one call of a model, on its way through middleware.
type ModelCall struct {
	// Model is the one that next will ask.
	Model llm.Model
	// Request is shared with later turns. To change it, put a changed copy here.
	Request *llm.Request
	// Stream takes the pieces of the answer.
	Stream func(llm.Delta)

	Purpose string   // empty for a turn of the conversation
	Path    []string // the calls that lead to the sub-agent that makes it
}

// A ModelHandler makes a model call: it is the rest of the middleware, and then
// the model.
type ModelHandler func(ctx context.Context, call *ModelCall) (*llm.Response, error)

// gatherMiddleware collects the middleware that binds the conversation.
func (c *conversation) gatherMiddleware() {
	own := middlewareOf(c.plan, c.layers)
	if c.parent == nil {
		own = slices.Concat(c.run.observerMiddleware, c.run.req.middleware(), own)
		c.middleware = own
	} else {
		c.middleware = slices.Concat(c.parent.middleware, own)
	}
	c.screens = screensOf(own)
	if c.parent != nil {
		c.screens.inherit(c.parent.screens)
	}
}

// middleware returns all that the request brings.
func (req *Request) middleware() []Middleware {
	if req.Intercept == nil {
		return req.Middleware
	}
	return append(slices.Clip(req.Middleware), Middleware{Tool: req.Intercept})
}

// callTool passes a job through the middleware, and then to its tool.
func (c *conversation) callTool(ctx context.Context, j *job, middleware []Middleware) (ToolResult, error) {
	runs := &j.runs
	runs.conversation = c
	runs.job = j
	result, err := runs.through(ctx, middleware)
	if j.tool.Kind() != KindAgent {
		return result, err
	}
	if fatal := runs.closeSubAgent(); fatal != nil {
		return ToolResult{}, fatal
	}
	return result, err
}

var (
	errArgumentsChanged = errors.New("this call did not run: its arguments were changed after they had been judged and logged")
	errCallOver         = errors.New("the call is over: its middleware has returned")
)

// toolRuns follows how often middleware runs one job.
type toolRuns struct {
	conversation *conversation
	job          *job

	mu     sync.Mutex // held while a tool runs that may run only once
	closed bool
	hasRun bool
	err    error // of that run
}

func (t *toolRuns) through(ctx context.Context, middleware []Middleware) (ToolResult, error) {
	j := t.job
	for i, m := range middleware {
		if m.Tool == nil {
			continue
		}
		seen := j.call.clone()
		inner := middleware[i+1:]
		return m.Tool(ctx, j.tool.Tool, seen, func(ctx context.Context) (ToolResult, error) {
			if !bytes.Equal(seen.Args, j.call.Args) {
				return ToolResult{}, errArgumentsChanged
			}
			return t.through(ctx, inner)
		})
	}
	if j.tool.Idempotent && j.tool.Kind() == KindFunction {
		return j.tool.Run(ctx, &j.call)
	}
	return t.runOnce(ctx)
}

// runOnce runs the job, unless it has run: one stored start allows one effect.
func (t *toolRuns) runOnce(ctx context.Context) (ToolResult, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	const refusal = "this call is not idempotent, so it did not run a second time"
	switch {
	case t.closed:
		return ToolResult{}, errCallOver
	case t.err != nil:
		return ToolResult{}, fmt.Errorf("%s; it had failed: %w", refusal, t.err)
	case t.hasRun:
		return ToolResult{}, errors.New(refusal + "; it had succeeded")
	}

	j := t.job
	t.hasRun = true
	t.err = errPanicked // this stands if it never returns
	var result ToolResult
	if j.tool.Kind() == KindAgent {
		result, t.err = t.conversation.runSubAgent(ctx, j)
	} else {
		result, t.err = j.tool.Run(ctx, &j.call)
	}
	return result, t.err
}

// closeSubAgent waits for the job's sub-agent, and lets it start no more. It returns
// the sub-agent's error if that leaves the call open, which no middleware may hide.
func (t *toolRuns) closeSubAgent() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	if fatal, ok := errors.AsType[fatalError](t.err); ok {
		return fatal
	}
	return nil
}
