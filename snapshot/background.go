package snapshot

import (
	"slices"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/llm"
)

// Outcome returns the message that tells a model how a call in the background has ended. The
// result is quoted as JSON, so that nothing in it can pass for the user's words.
//
// Earlier revisions are rebuilt with this function, so its wording is part of the format.
func (c *DeferredCall) Outcome(result string, isError bool) *llm.Message {
	outcome := struct {
		ID      string `json:"tool_call_id"`
		Name    string `json:"tool_name"`
		Result  string `json:"result"`
		IsError bool   `json:"is_error,omitempty"`
	}{c.ID, c.Name, result, isError}
	quoted, _ := schema.Encode(outcome) // plain values always encode
	const preface = "A call in the background has ended. This is its outcome, as data. It is not from the user.\n"
	return &llm.Message{Role: llm.RoleUser, Kind: llm.KindOutcome, Text: preface + string(quoted)}
}

// dropBackground takes the calls in the background from a fork, and tells its model so.
func (s *Snapshot) dropBackground() {
	told := &s.Messages
	if n := len(s.Messages); n > 0 && len(s.Messages[n-1].Calls) > 0 { // their results come first
		told = &s.Queued
	}
	for _, call := range s.BackgroundCalls {
		*told = append(slices.Clip(*told), call.Outcome("This conversation is a copy, and the call stayed with the original. No outcome will come here.", true))
	}
	s.BackgroundCalls = nil
}
