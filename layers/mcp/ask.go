package mcp

import (
	"context"
	"errors"
	"fmt"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/layers/askhuman"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// A waitState is all that a call needs in order to go on once its question is answered.
type waitState struct {
	Form      *askhuman.Form `json:"form"`      // where [askhuman.FormOf] finds it
	Questions []question     `json:"questions"` // the first is being asked
	// A call has one of these.
	Round round  `json:"round,omitzero"` // the next request, with the answers so far
	Held  string `json:"held,omitempty"` // the id of its open request
}

// ask returns the wait for the answer to a state's first question. The mistake is nil
// unless the question is asked again.
func (t *tool) ask(state waitState, again *mistake) *runner.Wait {
	state.Form = state.Questions[0].form(again)
	state.Form.Title = fmt.Sprintf("The MCP server %q asks, for its tool %.80q", t.server.layer.name, t.name)
	return &runner.Wait{For: snapshot.KindResult, State: state}
}

// resume goes on with a call whose question has been answered. An answer that does not fit
// never reaches the server: the question is asked again, with what was wrong.
func (t *tool) resume(ctx context.Context, call *runner.Call) (runner.ToolResult, error) {
	var state waitState
	if err := schema.Unmarshal(call.Resumed.State, &state); err != nil || len(state.Questions) == 0 {
		return runner.ToolResult{}, errors.New("the call had begun, and cannot go on: its saved question cannot be read")
	}
	var held *heldCall
	if state.Held != "" {
		held = t.server.takeHeld(state.Held, call)
		if held == nil {
			runner.Warnf(ctx, "layer %q: in the call %s, %v", t.server.layer.name, call.ID, errNotHeld)
			return runner.ToolResult{}, errNotHeld
		}
	}

	answer, wrong := state.Questions[0].read(call.Resumed)
	if wrong != nil {
		runner.Warnf(ctx, "the answer to %s was not sent, and the question is asked again: %v", call.ID, wrong.cause)
	}
	switch {
	case wrong != nil && held != nil:
		return runner.ToolResult{}, t.hold(held, state, wrong)
	case wrong != nil:
		return runner.ToolResult{}, t.ask(state, wrong)
	case held != nil:
		return t.answerHeld(ctx, call, held, answer)
	}
	return t.answerInRound(ctx, call, state, answer)
}
