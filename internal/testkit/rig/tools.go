package rig

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

// Call returns a reply of one call, whose arguments are given as names and values.
func Call(tool string, pairs ...any) llmtest.Reply {
	args := map[string]any{}
	for i := 0; i < len(pairs); i += 2 {
		args[pairs[i].(string)] = pairs[i+1]
	}
	raw, _ := json.Marshal(args)
	return llmtest.Call(tool, string(raw))
}

// Use makes a run that must not fail, in which the model gives the replies and
// then says that it is done. It returns the [Session.Results].
func (s *Session) Use(replies ...llmtest.Reply) []string {
	s.T.Helper()
	results, err := s.Try(s.T.Context(), replies...)
	Must(s.T, err)
	return results
}

// Try is Use for a run that may fail, or end before the last reply.
func (s *Session) Try(ctx context.Context, replies ...llmtest.Reply) ([]string, error) {
	s.T.Helper()
	req := s.Request
	req.Model = s.model(append(slices.Clip(replies), llmtest.Say("Done.")))
	if req.Answers.IsZero() {
		req.Prompt = cmp.Or(req.Prompt, "Go.")
	}
	s.run(ctx, req)
	return s.Results(), s.Err
}

// Results lists what the main agent's calls gave in the last run, in the order
// asked. That of a call that failed starts with "error: ".
func (s *Session) Results() []string {
	var finished []*runner.ToolFinished
	order := map[string]int{} // 0 for a call of an earlier run
	for _, e := range s.Events {
		if done, ok := e.Data.(*runner.ToolFinished); ok && len(e.Path) == 0 {
			finished = append(finished, done)
		} else if answer, ok := e.Data.(*runner.ModelFinished); ok && answer.Message != nil {
			for _, call := range answer.Message.Calls {
				order[call.ID] = len(order) + 1
			}
		}
	}
	slices.SortStableFunc(finished, func(a, b *runner.ToolFinished) int { return order[a.ID] - order[b.ID] })
	results := make([]string, len(finished))
	for i, done := range finished {
		results[i] = done.Content
		if done.IsError {
			results[i] = "error: " + done.Content
		}
	}
	return results
}
