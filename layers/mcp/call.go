package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/internal/traceheader"
	"github.com/compose/compose/layers/internal/auth"
	"github.com/compose/compose/layers/internal/step"
	"github.com/compose/compose/runner"
)

// idempotencyKey names a call's key in its _meta.
const idempotencyKey = "compose/idempotency-key"

// A tool is one tool of a server, as one listing describes it.
type tool struct {
	server     *server
	name       string // the server's own
	hasSchema  bool   // an outputSchema
	definition string // all that a model and a policy see of it
}

// run is the tool's [runner.Tool.Run].
func (t *tool) run(ctx context.Context, call *runner.Call) (runner.ToolResult, error) {
	if own, ok := call.Layer.Value.(*instance); ok {
		own.hasCalled.Store(true)
	}
	if call.Resumed != nil {
		return t.resume(ctx, call)
	}
	if err := t.checkUnchanged(ctx, auth.In(call)); err != nil {
		return runner.ToolResult{}, err
	}
	return t.follow(ctx, call, t.open(ctx, call, round{}))
}

// An openCall is one request of a call, from when it is sent until its reply is used. It
// can outlast the run that made it, while a person is asked the server's question.
type openCall struct {
	round     round
	caller    atomic.Pointer[runner.Call] // of the run that follows it
	progress  *progressFeed
	questions chan *openQuestion
	cancel    context.CancelCauseFunc

	// These are set once done is closed.
	done    chan struct{}
	reply   json.RawMessage
	version string // of the protocol
	err     error

	mu    sync.Mutex
	notes []string // for the model and the operator
}

// open sends a request in the background.
func (t *tool) open(ctx context.Context, call *runner.Call, r round) *openCall {
	c := &openCall{round: r, questions: make(chan *openQuestion, maxQuestions), done: make(chan struct{})}
	c.caller.Store(call)
	c.progress = startProgress(func(message string) { c.caller.Load().Progress(message) })
	credential := auth.In(call)
	meta := sdk.Meta{idempotencyKey: call.Key(), "progressToken": c.progress.token}
	for field, value := range traceheader.From(ctx) { // the protocol reserves these keys
		meta[field] = value
	}

	request := func(ctx context.Context, client *sdk.ClientSession) error {
		c.version = client.InitializeResult().ProtocolVersion
		if c.version < r.Version {
			return errOlderRevision
		}
		exchangeOf(ctx).call = c
		_, err := client.CallTool(ctx, &sdk.CallToolParams{
			Name: t.name, Arguments: call.Args, Meta: maps.Clone(meta),
			RequestState: r.RequestState, InputResponses: r.inputResponses(),
		})
		return err
	}
	ctx, c.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	go func() {
		defer close(c.done)
		defer c.progress.stop()
		defer c.cancel(nil)
		c.reply, c.err = authorized(ctx, t.server, credential, func() (json.RawMessage, error) { return t.server.send(ctx, request) })
	}()
	return c
}

// follow waits for a request's reply, or for a question that a person is to answer first.
func (t *tool) follow(ctx context.Context, call *runner.Call, c *openCall) (runner.ToolResult, error) {
	for {
		select {
		case q := <-c.questions:
			if wait := t.askOrDecline(ctx, call, c, q); wait != nil {
				return runner.ToolResult{}, wait
			}
		case <-ctx.Done():
			c.abandon(context.Cause(ctx))
			return t.finish(ctx, call, c)
		case <-c.done:
			return t.finish(ctx, call, c)
		}
	}
}

// finish makes the outcome of a request that has ended, with its notes.
func (t *tool) finish(ctx context.Context, call *runner.Call, c *openCall) (runner.ToolResult, error) {
	c.dismissQuestions()
	notes := c.takeNotes()
	for _, note := range notes {
		warning, _, _ := strings.Cut(note, "\n")
		runner.Warnf(ctx, "layer %q: in the call %s, %s", t.server.layer.name, call.ID, warning)
	}
	reply := gjson.ParseBytes(c.reply)
	if c.err == nil && reply.Get("resultType").Str == "input_required" {
		return t.nextRound(ctx, call, c, reply)
	}

	result, err := t.resultOf(call, reply, c.err)
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok && refusal.Code == jsonrpc.CodeInvalidParams && c.round.RequestState != "" {
		runner.Warnf(ctx, "layer %q: in the call %s, %s", t.server.layer.name, call.ID, stateRefused)
		notes = append(notes, stateRefused)
	}
	if len(notes) == 0 || call.Step != "" {
		return result, err
	}
	told := "\n[" + strings.Join(notes, "]\n[") + "]"
	if err != nil {
		return result, fmt.Errorf("%w%s", err, told)
	}
	result.Content += told
	return result, nil
}

func (t *tool) resultOf(call *runner.Call, reply gjson.Result, err error) (runner.ToolResult, error) {
	if _, lost := errors.AsType[lostError](err); lost {
		return runner.ToolResult{}, fmt.Errorf("the call got no reply, and %w: %w", runner.ErrOutcomeUnknown, err)
	}
	if err != nil {
		return runner.ToolResult{}, fmt.Errorf("the call failed: %w%s", err, pagesToVisit(err))
	}
	if reply.Get("isError").Bool() {
		said := cmp.Or(flatten(reply).Content, "the tool failed and did not say why")
		if call.Step != "" {
			said = step.Excerpt(said, t.server.access.secrets())
		}
		return runner.ToolResult{}, errors.New(said)
	}
	if call.Step != "" {
		return stepResult(reply, t.hasSchema)
	}
	return flatten(reply), nil
}

// codeURLRequired is the error by which a server refuses a call until a person has been to some pages.
const codeURLRequired = -32042

// pagesToVisit lists those pages, if err is such a refusal.
func pagesToVisit(err error) string {
	refusal, ok := errors.AsType[*jsonrpc.Error](err)
	if !ok || refusal.Code != codeURLRequired {
		return ""
	}
	var out strings.Builder
	for _, page := range gjson.GetBytes(refusal.Data, "elicitations").Array() {
		fmt.Fprintf(&out, "\nThe server wants the user to go to %s first: %s", page.Get("url").Str, page.Get("message").Str)
	}
	return text.Clean(out.String())
}

// note adds to what is said beside the call's result, unless that is there already. Its first
// line is also a warning. That passes no guardrail, so the server's words go on later lines.
func (c *openCall) note(note string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.notes) < maxQuestions && !slices.Contains(c.notes, note) {
		c.notes = append(c.notes, note)
	}
}

func (c *openCall) takeNotes() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	notes := c.notes
	c.notes = nil
	return notes
}

// abandon tells the server that no reply is wanted, and waits until the request has ended.
func (c *openCall) abandon(cause error) {
	c.cancel(cause)
	<-c.done
}
