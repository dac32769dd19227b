package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/compose/compose/runner"
)

// A server of the stateless revision asks by ending a request as "input_required". The
// client sends the request again with the answers and the server's state. Nothing stays
// open in between, so any process can send it, at any time.

const (
	maxRounds    = 32 // of questions, in one call
	maxQuestions = 32 // of one round
	// busyWait is the pause before a round for which the server has asked nothing.
	busyWait = 100 * time.Millisecond
)

// stateRefused is the note on a later round that the server has called invalid.
const stateRefused = "the server refused the answer, and the call was not begun anew; " +
	"the state that it asked with may have expired, or be good only in the server's process that made it"

var errOlderRevision = errors.New("the server now speaks an older revision of the protocol than when it asked, and would begin the call anew")

// A round is one request of a call. The first is the zero value.
type round struct {
	Number       int                 `json:"number,omitempty"`
	Version      string              `json:"version,omitempty"` // of the protocol, when the server asked
	RequestState string              `json:"request_state,omitempty"`
	Responses    map[string]response `json:"responses,omitempty"` // by the keys of their questions
}

func (r round) inputResponses() sdk.InputResponseMap {
	responses := sdk.InputResponseMap{}
	for key, answer := range r.Responses {
		responses[key] = answer
	}
	return responses
}

// nextRound goes on with a call whose server has asked for input.
func (t *tool) nextRound(ctx context.Context, call *runner.Call, c *openCall, reply gjson.Result) (runner.ToolResult, error) {
	next := round{Number: c.round.Number + 1, Version: min(c.version, statelessVersion), RequestState: reply.Get("requestState").Str}
	if next.Number > maxRounds {
		return runner.ToolResult{}, fmt.Errorf("the call was given up: the server had not finished it after %d rounds", maxRounds)
	}
	questions, err := t.questionsOf(ctx, call, reply.Get("inputRequests"))
	if err != nil {
		return runner.ToolResult{}, fmt.Errorf("the call was given up: %w", err)
	}
	if len(questions) > 0 {
		return runner.ToolResult{}, t.ask(waitState{Questions: questions, Round: next}, nil)
	}
	select {
	case <-time.After(busyWait * time.Duration(next.Number)):
		return t.follow(ctx, call, t.open(ctx, call, next))
	case <-ctx.Done():
		return runner.ToolResult{}, context.Cause(ctx)
	}
}

// questionsOf reads a round's requests, in the server's order.
func (t *tool) questionsOf(ctx context.Context, call *runner.Call, requests gjson.Result) ([]question, error) {
	var questions []question
	for key, request := range requests.ForEach {
		if method := request.Get("method").Str; method != elicitMethod {
			return nil, fmt.Errorf("the server asks for %.80q, which compose does not offer", method)
		}
		if len(questions) == maxQuestions {
			return nil, fmt.Errorf("the server asks more than %d questions at once", maxQuestions)
		}
		q, err := t.newQuestion(ctx, call, json.RawMessage(request.Get("params").Raw))
		if err != nil {
			return nil, fmt.Errorf("the server's question cannot be shown: %w", err)
		}
		q.Key = key.Str
		questions = append(questions, q)
	}
	return questions, nil
}

// answerInRound asks the round's next question. After the last, it sends all the answers.
func (t *tool) answerInRound(ctx context.Context, call *runner.Call, state waitState, answer response) (runner.ToolResult, error) {
	if state.Round.Responses == nil {
		state.Round.Responses = map[string]response{}
	}
	state.Round.Responses[state.Questions[0].Key] = answer
	state.Questions = state.Questions[1:]
	if len(state.Questions) > 0 {
		return runner.ToolResult{}, t.ask(state, nil)
	}
	return t.follow(ctx, call, t.open(ctx, call, state.Round))
}
