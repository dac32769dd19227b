package spectest

import (
	"context"
	"errors"
	"fmt"
	"slices"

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

// A script is turns that a conversation should use up.
type script struct {
	call, of string
	turns    []model.Turn
}

func conversationOf(path []string) string {
	if len(path) == 0 {
		return mainConversation
	}
	return path[len(path)-1]
}

// callModel is the middleware for model calls. Offline it replaces the model of
// each, whatever the purpose and whichever model a layer chose.
func (t *trial) callModel(ctx context.Context, call *runner.ModelCall, next runner.ModelHandler) (*llm.Response, error) {
	if t.offline {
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
		return t.models[conversationOf(call.Path)]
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
	own := ownScript(t.suite.Plan)
	switch {
	case t.Script != nil:
		t.handOut(mainConversation, "the script", t.Script)
	case recorded != nil && recorded.Request != t.suite.requestDigest(t.Case):
		return errOtherRequest
	case recorded != nil:
		t.played = recorded
		t.handOut(mainConversation, "the recording", recorded.Script)
	case own != nil:
		t.models[mainConversation] = own
	default:
		return errNoScript
	}
	return nil
}

// castAgent chooses what answers in a sub-agent, and reports whether anything does.
func (t *trial) castAgent(tool *runner.Tool, call *runner.Call, stub Stub) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.models[call.ID] != nil { // it was suspended, and goes on with what it had
		return true
	}
	if t.played != nil {
		task := gjson.GetBytes(call.Args, "task").String()
		for i, a := range t.played.Agents {
			of := fmt.Sprintf("recording %d, of %s,", i+1, a.Tool)
			used := slices.ContainsFunc(t.scripts, func(s *script) bool { return s.of == of })
			if a.Tool == call.Name && a.Task == task && !used {
				t.handOut(call.ID, of, a.Script)
				return true
			}
		}
	}
	if stub.Script != nil {
		t.handOut(call.ID, "the script of "+call.Name, stub.Script)
		return true
	}
	t.models[call.ID] = ownScript(tool.Agent)
	return t.models[call.ID] != nil
}

func (t *trial) handOut(call, of string, turns []model.Turn) {
	t.scripts = append(t.scripts, &script{call, of, turns})
	t.models[call] = model.Script(turns...)
}

// ownScript returns a plan's main model if that is a script, or else nil.
func ownScript(plan *compositor.Plan) llm.Model {
	m, ok := plan.Layer(runner.MainModel).Value.(llm.Model)
	if ok && llm.Describe(m).Provider == "script" {
		return m
	}
	return nil
}
