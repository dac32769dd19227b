package runner

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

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
	// the call and pass it to next, any number of times, or answer by itself. Its
	// error fails the call as the model's would. The spec's turn_timeout bounds
	// each call of next, so Model may wait before it.
	Model func(ctx context.Context, call *ModelCall, next ModelHandler) (*llm.Response, error)

	// Tool is called for each call that is allowed to run, once its start is
	// stored. It may call run, or give a result in its place. Its error goes to the
	// model. The call has been judged and logged, so run fails if its arguments
	// were changed.
	Tool func(ctx context.Context, tool *Tool, call *Call, run func(context.Context) (ToolResult, error)) (ToolResult, error)

	// Screen is called for each text of the kinds in Screens, before the text is
	// streamed, logged or sent to a model. It returns the text that is to stand,
	// changed or not. An [*Objection] blocks the text, and so does any other error:
	// what cannot be checked does not pass.
	Screen  func(ctx context.Context, text Text) (string, error)
	Screens []TextKind
}

// A Wrapper is a layer with middleware. One that screens input should be the
// layer's value and not its instance, which is missing if the layer cannot be
// entered, and is not there yet when a sub-agent's task and answers are screened.
type Wrapper interface {
	// Middleware is called when a run or a sub-agent starts.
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

// callModel passes a call through the middleware, and then to its model.
func (c *conversation) callModel(ctx context.Context, call *ModelCall, middleware []Middleware) (*llm.Response, error) {
	for i, m := range middleware {
		if m.Model != nil {
			return m.Model(ctx, call, func(ctx context.Context, call *ModelCall) (*llm.Response, error) {
				return c.callModel(ctx, call, middleware[i+1:])
			})
		}
	}
	limit := c.limits.TurnTimeout
	timed, cancel := context.WithTimeout(ctx, time.Duration(limit))
	defer cancel()
	resp, err := call.Model.Generate(timed, call.Request, call.Stream)
	if err != nil && timed.Err() != nil && ctx.Err() == nil {
		err = limitError("turn_timeout", limit)
	}
	return resp, err
}

var errArgumentsChanged = errors.New("this call did not run: its arguments were changed after they had been judged and logged")

// callTool passes a job through the middleware, and then to its tool.
func (c *conversation) callTool(ctx context.Context, j *job, middleware []Middleware) (ToolResult, error) {
	for i, m := range middleware {
		if m.Tool == nil {
			continue
		}
		seen := j.call.clone()
		return m.Tool(ctx, j.tool.Tool, seen, func(ctx context.Context) (ToolResult, error) {
			if !bytes.Equal(seen.Args, j.call.Args) {
				return ToolResult{}, errArgumentsChanged
			}
			return c.callTool(ctx, j, middleware[i+1:])
		})
	}
	if j.tool.Agent != nil {
		return c.runSubAgent(ctx, j)
	}
	return j.tool.Run(ctx, &j.call)
}
