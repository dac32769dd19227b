package model

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
)

// A Turn is one answer of a scripted model.
type Turn struct {
	Text      string     `json:"text,omitempty" prose:"true" doc:"What the model says."`
	ToolCalls []ToolCall `json:"tool_calls,omitempty" doc:"The tools that it calls."`
}

// A ToolCall is one call in a [Turn].
type ToolCall struct {
	ID        string          `json:"id,omitempty" doc:"The call's id. Default: a generated one."`
	Name      string          `json:"name" required:"true" doc:"The tool's name."`
	Arguments json.RawMessage `json:"arguments,omitempty" prose:"true" doc:"The call's arguments."`
}

// Script returns a model that gives the answers in order, one for each turn of
// a session, whatever it is asked. It is for tests and demonstrations.
func Script(turns ...Turn) llm.Model { return script(turns) }

type script []Turn

func (s script) Info() llm.Info { return llm.Info{Provider: "script", Name: "script"} }

func (s script) Generate(_ context.Context, req *llm.Request, stream func(llm.Delta)) (*llm.Response, error) {
	if req.Turn < 0 || req.Turn >= len(s) {
		return nil, &llm.Error{
			Code: llm.CodeModelError, Reason: "script_ended",
			Message: fmt.Sprintf("the script has %s, and this session needs more; add to it, or start a new session", text.Count(len(s), "answer")),
		}
	}
	turn := s[req.Turn]
	resp := &llm.Response{Message: llm.Message{Role: llm.RoleAssistant, Text: turn.Text}, Finish: llm.FinishStop}
	for _, call := range turn.ToolCalls {
		resp.Message.Calls = append(resp.Message.Calls, llm.Call{ID: call.ID, Name: call.Name, Args: call.Arguments})
		resp.Finish = llm.FinishToolCalls
	}
	if turn.Text != "" {
		stream(llm.Delta{Text: turn.Text})
	}
	return resp, nil
}
