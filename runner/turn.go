package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
)

const maxOverflows = 3 // in one turn

// turn asks the model for its next answer, in a request that fits its window.
func (c *conversation) turn(ctx context.Context) error {
	if limit := c.outOfTurns(); limit != nil {
		c.record(&ModelRetried{
			Code: CodeLimitExceeded, Message: "the run reached limits." + limit.Reason,
			Feedback: "You have no turns left for tools. Give your best final answer now.",
		})
	}
	if c.lastCall {
		if c.request.ToolChoice = llm.NoTool; c.shaper != nil {
			tool, _ := c.shaper.Shape()
			c.request.ToolChoice = tool.Name
		}
	}
	var overflow *Error
	for attempt := 0; ; attempt++ {
		c.request.Messages, c.request.Turn = slices.Clip(c.messages), c.turns
		if c.keeper != nil {
			window := &Window{Request: &c.request, Model: c.model, Measured: c.measured, Overflow: overflow, conversation: c}
			if err := c.keeper.Compact(ctx, window); c.outOfTurns() != nil && c.halted(ctx) == nil {
				return nil // a summary took the last turn, so the next is the one for an answer
			} else if err != nil {
				return err
			} else if overflow != nil && !window.applied {
				return overflow
			}
		}
		_, err := c.generate(ctx, "", c.model, &c.request)
		if err == nil {
			return nil
		}
		overflow = AsError(err)
		if overflow.Code != llm.CodeContextOverflow || c.keeper == nil || attempt == maxOverflows || c.last().Interrupted {
			return err
		}
	}
}

// generate makes one model call. With no purpose it is a turn of the
// conversation, which its answer joins.
func (c *conversation) generate(ctx context.Context, purpose string, model llm.Model, req *llm.Request) (*llm.Response, error) {
	if err := c.halted(ctx); err != nil {
		return nil, err
	}
	info := llm.Describe(model)
	if err := c.spend(&ModelStarted{Provider: info.Provider, Model: info.Name, Purpose: purpose}); err != nil {
		return nil, err
	}
	if err := c.run.commit(); err != nil {
		return nil, err
	}
	req.Adaptations = c.run.sessionAdaptations()
	limit := c.plan.Spec.Limits.TurnTimeout
	timed, cancel := context.WithTimeout(ctx, time.Duration(limit))
	defer cancel()
	stream := &deltas{conversation: c, began: time.Now(), shown: purpose == "" && c.run.onEvent != nil}
	stream.text.Set, stream.reasoning.Set = c.run.secrets, c.run.secrets
	resp, err := model.Generate(timed, req, stream.add)
	stream.show(stream.text.Flush(), stream.reasoning.Flush())
	switch {
	case err != nil && ctx.Err() != nil:
		err = context.Cause(ctx)
	case err != nil && timed.Err() != nil:
		err = limitError("turn_timeout", limit)
	case err != nil:
		err = withCode(err, llm.CodeModelError)
	case resp == nil:
		err = Errorf(llm.CodeModelError, "the model returned neither an answer nor an error")
	case purpose == "":
		err = shortfall(resp)
	}
	info = llm.Describe(model) // a fallback may have answered
	done := &ModelFinished{
		Provider: info.Provider, Model: info.Name, Purpose: purpose,
		LatencyMS: time.Since(stream.began).Milliseconds(), FirstTokenMS: stream.first.Milliseconds(),
	}
	if coded, ok := errors.AsType[*Error](err); ok {
		done.Error = coded.Code
	}
	if resp != nil {
		resp.Message.Text = c.run.clean(resp.Message.Text)
		c.chargeStandIn(resp)
		done.Finish, done.Usage = resp.Finish, resp.Usage
		if done.Usage.Requests = 1; purpose == "" {
			done.Message = c.adopt(resp.Message, err != nil)
		}
	}
	c.record(done)
	return resp, err
}

// shortfall says why a response that arrived whole is no answer. Calls count
// whatever the finish reason says.
func shortfall(resp *llm.Response) error {
	switch {
	case len(resp.Message.Calls) > 0:
		return nil
	case resp.Refusal != "":
		return &Error{Code: llm.CodeContentFilter, Reason: "refusal", Message: "the model refused: " + resp.Refusal}
	case resp.Finish == llm.FinishContentFilter:
		return Errorf(llm.CodeContentFilter, "the provider's content filter stopped the answer")
	case resp.Finish == llm.FinishLength:
		return Errorf(llm.CodeOutputTruncated, "the answer was cut at the model's cap on output; raise settings.max_tokens")
	case resp.Finish == llm.FinishToolCalls && strings.TrimSpace(resp.Message.Text) == "":
		return Errorf(llm.CodeModelError, "the model stopped to call a tool, but sent neither a call nor any text")
	}
	return nil
}

// adopt returns the model's message as the transcript keeps it, or nil. Of an
// interrupted one only the text is kept.
func (c *conversation) adopt(m llm.Message, interrupted bool) *llm.Message {
	if interrupted && m.Text == "" {
		return nil
	}
	kept := &llm.Message{Role: llm.RoleAssistant, Text: m.Text, Reasoning: c.run.clean(m.Reasoning), Interrupted: interrupted}
	if interrupted {
		return kept
	}
	if m.Opaque != nil {
		kept.Opaque = &llm.Opaque{Provider: m.Opaque.Provider, Data: c.run.secrets.RedactJSON(m.Opaque.Data)}
	}
	kept.Calls = make([]llm.Call, len(m.Calls))
	taken := map[string]bool{}
	for i, asked := range m.Calls {
		kept.Calls[i] = c.adoptCall(asked, i)
		kept.Calls[i].ID = c.callID(asked.ID, i, taken)
		taken[kept.Calls[i].ID] = true
	}
	return kept
}

// adoptCall returns a call as the transcript keeps it, but for its id.
func (c *conversation) adoptCall(asked llm.Call, index int) llm.Call {
	call := llm.Call{Name: wireName(c.run.clean(asked.Name)), Args: json.RawMessage("{}")}
	sent := strings.TrimSpace(text.Clean(string(asked.Args)))
	args := c.run.secrets.Redact(sent)
	call.Masked = args != sent
	if call.Masked && index < c.plan.Spec.Limits.MaxCallsPerTurn {
		where := "a call of " + call.Name + ", so it does not run"
		if call.Name == c.request.Output.Tool {
			where = "the output"
		}
		c.warn(maskedIn(c.run.root.plan, sent, where))
	}
	switch {
	case asked.Malformed != "":
		call.Malformed = text.Head(c.run.clean(asked.Malformed), 200)
	case args == "" || args == "null":
		return call
	case args[0] == '{' && json.Valid([]byte(args)):
		call.Args = json.RawMessage(args)
	default:
		call.Malformed = text.Head(args, 200)
	}
	return call
}

var plainID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.:-]*$`)

// callID returns an id that is unique in the session. The provider's own is
// kept while that can be told: in the main conversation, as long as every
// earlier id is still known.
func (c *conversation) callID(given string, index int, taken map[string]bool) string {
	unique := c.parent == nil && c.calls == len(c.callIDs) && !c.callIDs[given] && !taken[given]
	if unique && len(given) <= maxName && plainID.MatchString(given) && c.run.secrets.Redact(given) == given {
		return given
	}
	return "call_" + hash(6, c.run.base.Session, c.path, strconv.Itoa(c.calls+index))
}

// deltas passes the pieces of one answer on to the run's listener.
type deltas struct {
	conversation    *conversation
	shown           bool
	began           time.Time
	first           time.Duration
	text, reasoning secret.Stream
}

func (d *deltas) add(delta llm.Delta) {
	if d.first == 0 {
		d.first = cmp.Or(time.Since(d.began), 1)
	}
	if d.shown {
		d.show(d.text.Next(delta.Text), d.reasoning.Next(delta.Reasoning))
	}
}

func (d *deltas) show(answer, reasoning string) {
	c := d.conversation
	if reasoning != "" {
		c.run.show(c.path, &ReasoningDelta{reasoning})
	}
	if answer != "" {
		c.run.show(c.path, &TextDelta{answer})
	}
}
