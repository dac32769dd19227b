package spectest

import (
	"context"
	"errors"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

const (
	// mainConversation stands where a sub-agent has the id of the call that started it.
	mainConversation = ""
	// screenPurpose is that of the model calls by which a guardrail judges a text.
	screenPurpose = "screen"
	fixedSummary  = "(A test makes no real summary.)"
)

var (
	errOtherRequest = errors.New("the recording is of another prompt, inputs or attachments; renew it with --record")
	errNoScript     = errors.New("the case has no script and no recording; write a script, or capture the real model's turns with --record")
)

// noModel is the main model offline, so that the real one's window and price play
// no part in a case. The middleware gives every call to another.
var noModel llm.ModelFunc = func(context.Context, *llm.Request, func(llm.Delta)) (*llm.Response, error) {
	return nil, errNoScript
}

// A script is turns that a conversation, or some generate steps, should use up.
type script struct {
	call, of string
	turns    []model.Turn

	// For one that generate steps share, and that belongs to no call.
	key   any // see [trial.scriptFor]
	taken int
}

// callModel is the middleware for model calls. Offline it replaces the model of
// each, whatever the purpose and whichever model a layer chose.
func (t *trial) callModel(ctx context.Context, call *runner.ModelCall, next runner.ModelHandler) (*llm.Response, error) {
	if call.Purpose == "" && t.origins.of(callerOf(call.Path)).generates {
		chosen, err := t.modelOfStep(call)
		if err != nil {
			return nil, err
		}
		call.Model = chosen
	} else if t.offline {
		call.Model = t.standInFor(call)
	}
	resp, err := next(ctx, call)
	if err == nil && resp != nil {
		t.seen.addResponse(call, resp.Message)
	}
	return resp, err
}

func (t *trial) standInFor(call *runner.ModelCall) llm.Model {
	switch call.Purpose {
	case "":
		t.mu.Lock()
		defer t.mu.Unlock()
		return t.models[t.origins.conversationOf(call.Path)]
	case screenPurpose:
		return saying(t.verdictOn(call.Request))
	}
	return saying(model.Turn{Text: fixedSummary})
}

// saying returns a model that has one answer, for a call that is no turn of a conversation.
func saying(turn model.Turn) llm.Model {
	return llm.ModelFunc(func(ctx context.Context, _ *llm.Request, stream func(llm.Delta)) (*llm.Response, error) {
		return model.Script(turn).Generate(ctx, &llm.Request{}, stream)
	})
}

// castMain chooses what answers in the main conversation.
func (t *trial) castMain() error {
	recorded := t.suite.recordings[t.Name]
	plan := t.suite.Plan
	own := ownScript(plan)
	switch {
	case t.Script != nil:
		t.handOut(plan, mainConversation, "the script", t.Script)
	case recorded != nil && recorded.Request != t.suite.requestDigest(t.Case):
		return errOtherRequest
	case recorded != nil:
		t.played = recorded
		t.replay(plan, mainConversation, "the recording", recorded.Script, recorded.Steps)
	case runner.HasFlow(plan): // it may ask no model, or have a stub for each step that does
	case own != nil:
		t.models[mainConversation] = own
	default:
		return errNoScript
	}
	return nil
}

// castAgent chooses what answers in a sub-agent, and reports whether anything does.
func (t *trial) castAgent(tool *runner.Tool, call *runner.Call, stub *Stub) bool {
	conversation := t.origins.startedBy(call.ID)
	t.mu.Lock()
	defer t.mu.Unlock()
	_, isFlow := t.flows[conversation]
	if isFlow || t.models[conversation] != nil { // it was suspended or has failed, and goes on with what it had
		return true
	}
	if t.played != nil {
		task := gjson.GetBytes(call.Args, "task").String()
		for i, a := range t.played.Agents {
			of := fmt.Sprintf("recording %d, of %s,", i+1, a.Tool)
			if a.Tool == call.Name && a.Task == task && a.Step == t.origins.of(call.ID).step && !t.agentsUsed[i] {
				t.agentsUsed[i] = true
				t.replay(tool.Agent, conversation, of, a.Script, a.Steps)
				return true
			}
		}
	}
	if stub.Script != nil {
		t.handOut(tool.Agent, conversation, "the script of "+call.Name, stub.Script)
		return true
	}
	t.models[conversation] = ownScript(tool.Agent)
	return t.models[conversation] != nil || runner.HasFlow(tool.Agent)
}

// replay gives a conversation what was recorded of it.
func (t *trial) replay(plan *compositor.Plan, call, of string, turns []model.Turn, steps map[string][]model.Turn) {
	if runner.HasFlow(plan) {
		t.flows[call] = flowAnswers{recorded: steps}
		return
	}
	t.handOut(plan, call, of, turns)
}

// handOut gives a script to the conversation of a plan.
func (t *trial) handOut(plan *compositor.Plan, call, of string, turns []model.Turn) {
	if runner.HasFlow(plan) {
		t.flows[call] = flowAnswers{script: t.scriptFor(call, of, turns)}
		return
	}
	t.scripts = append(t.scripts, &script{call: call, of: of, turns: turns})
	t.models[call] = model.Script(turns...)
}

// ownScript returns a plan's main model if that is a script, or else nil.
func ownScript(plan *compositor.Plan) llm.Model {
	main := plan.Layer(runner.MainModel)
	if main == nil { // a flow needs none
		return nil
	}
	m, ok := main.Value.(llm.Model)
	if ok && isScript(m) {
		return m
	}
	return nil
}

func isScript(m llm.Model) bool { return llm.Describe(m).Provider == "script" }
