package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/compose/compose/internal/ids"
	"github.com/compose/compose/internal/inspect"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

// idempotencyKey names a call's key in its _meta, where the layer "mcp" sends it.
const idempotencyKey = "compose/idempotency-key"

// A toolCall is one request tools/call. It is used by one goroutine.
type toolCall struct {
	*service
	tool     *tool
	req      *mcp.CallToolRequest
	progress *progress
	exchange

	submitted string // the id of the run that this request has started with a prompt or inputs
	driven    string // the id of the run that goes on because of this request, which a cancel ends
	followed  string // the id of the run that it has followed last
	dismissed bool   // an elicitation has ended with no answer, so no more are made
}

// callTool is the handler of every tool. Its error is one of the protocol; what is wrong
// with a run, or with the request for one, is in the result.
func (s *service) callTool(requestCtx context.Context, t *tool, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	c := &toolCall{service: s, tool: t, req: req}
	if err := c.readRequestState(); err != nil {
		return nil, err
	}
	ctx, cancel := endingWith(requestCtx, s.connected)
	defer cancel()
	c.progress = newProgress(ctx, req)
	defer c.progress.close()

	result, err := c.serve(ctx)
	// When a connection fails, the SDK ends the context with that failure as its cause.
	if errors.Is(context.Cause(requestCtx), context.Canceled) {
		c.cancelRun(context.WithoutCancel(ctx))
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return c.refusal(err), nil
	}
	return result, nil
}

// serve goes from run to run, with a round of elicitations between each and the next.
func (c *toolCall) serve(ctx context.Context) (*mcp.CallToolResult, error) {
	run, err := c.begin(ctx)
	if err != nil {
		return nil, err
	}
	c.FirstRun = cmp.Or(c.FirstRun, run.Number)
	c.progress.start(run)

	for {
		state, err := c.await(ctx, run)
		if err != nil {
			return nil, err
		}
		questions := c.questionsOf(state)
		if len(questions) == 0 {
			return c.report(ctx, state)
		}
		c.Rounds++
		if c.req.ProtocolVersion() >= revisionWithRetries {
			return c.inputRequired(questions), nil
		}
		if err := c.elicit(ctx, questions); err != nil {
			return nil, err
		}
		run, err = c.latestRun(ctx)
		if err != nil {
			return nil, err
		}
	}
}

// begin does what the request asks for, and returns the run to follow.
func (c *toolCall) begin(ctx context.Context) (*session.Run, error) {
	// A retry has the first call's arguments too, which must not start a second run.
	if c.req.Params.RequestState != "" {
		if err := c.takeResponses(ctx); err != nil {
			return nil, err
		}
		return c.latestRun(ctx)
	}

	args, err := c.tool.readArguments(c.req.Params.Arguments)
	if err != nil {
		return nil, err
	}
	c.Session = args.session
	if args.session == "" || args.prompt != "" {
		return c.submit(ctx, args)
	}

	// With no prompt, a session that exists is only asked about.
	run, err := c.latestRun(ctx)
	if errors.Is(err, session.ErrNotFound) && !args.onlySession {
		return c.submit(ctx, args)
	}
	if err == nil && len(args.inputs) > 0 {
		c.note("The session %s exists already, so this call has started nothing, and its inputs were not used.", c.Session)
	}
	c.IsInquiry = true
	return run, err
}

func (c *toolCall) submit(ctx context.Context, args arguments) (*session.Run, error) {
	givenKey := c.req.Params.Meta[idempotencyKey]
	key, isText := givenKey.(string)
	if givenKey != nil && !isText {
		return nil, invalid("%q in _meta takes a string", idempotencyKey)
	}
	req := session.Request{Session: args.session, Key: key, SpecPath: c.specPaths[c.tool.spec]}
	req.Mode = runner.ModePrompt
	req.Prompt = args.prompt
	req.Inputs = args.inputs
	if args.prompt == "" {
		// This is refused if the session exists by now, so that two such calls make one run.
		req.Session = ""
		req.NewSession = cmp.Or(args.session, ids.New("s-"))
	}

	run, err := c.worker.Submit(ctx, c.tool.spec, req)
	lacksPrompt := args.prompt == "" && inspect.NeedsPrompt(c.tool.plan)
	if err != nil && lacksPrompt && runner.AsError(err).Code == runner.CodeInvalidRequest { // the runner's advice is for the spec's author
		return nil, invalid("to start a session, give the argument %q, with what to ask or tell the agent", promptArgument)
	}
	if err != nil {
		return nil, c.withAdvice(err)
	}
	c.Session = run.Session
	c.submitted = run.ID
	c.driven = run.ID
	return c.worker.Find(ctx, run.ID) // without its request, which can be large
}

// withAdvice adds what to do instead to the refusal of a prompt for a session that is busy.
func (c *toolCall) withAdvice(err error) error {
	refusal := runner.AsError(err)
	isBusy := refusal.Code == runner.CodeConflict && refusal.Reason != session.ReasonKeyReused
	if isBusy || refusal.Code == runner.CodePendingCalls || refusal.Reason == session.ReasonInterrupted {
		return fmt.Errorf("%w\n%s", err, c.howToGoOn())
	}
	return err
}

func (c *toolCall) latestRun(ctx context.Context) (*session.Run, error) {
	if err := session.CheckName(c.Session); err != nil {
		return nil, err
	}
	runs, err := c.worker.Host().Runs(ctx, session.RunFilter{Session: c.Session, Limit: 1, OmitRequest: true})
	if err != nil {
		return nil, err
	}
	if len(runs) == 0 {
		return nil, invalid("the session %q was %w; to start it, also give a prompt, which may be empty if the agent needs none",
			c.Session, session.ErrNotFound)
	}
	if runs[0].Spec != c.tool.spec {
		return nil, invalid("the session %q is of the spec %q, so call that one's tool", c.Session, runs[0].Spec)
	}
	return &runs[0], nil
}

// cancelRun cancels the run that this request has brought about. A request that only
// asks about a session has none, since clients also cancel what takes them too long.
func (c *toolCall) cancelRun(ctx context.Context) {
	if c.driven == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()

	err := c.worker.Cancel(ctx, c.driven)
	if err != nil && runner.AsError(err).Code != runner.CodeConflict { // a conflict says that it has ended
		c.Log.Warn("an MCP client's cancel was not carried out", "run", c.driven, "error", err)
	}
}
