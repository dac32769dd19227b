package runner

import (
	"slices"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/snapshot"
)

// restore returns the state of a valid snapshot's conversation. It shares the
// messages, and nothing that it may change.
func restore(saved *snapshot.Conversation, deferred []DeferredCall) *state {
	s := &state{
		inputs: saved.Inputs, records: slices.Clone(saved.Layers), queued: slices.Clone(saved.Queued),
		turns: saved.Turns, calls: saved.Calls, callIDs: map[string]bool{},
	}
	s.messages = paired(saved.Messages, s.callIDs)
	s.calls = max(s.calls, len(s.callIDs))
	if len(s.messages) == len(saved.Messages) && saved.Measured.Messages >= 0 && saved.Measured.Messages <= len(s.messages) {
		s.measured = saved.Measured
	}
	for _, asked := range s.last().Calls {
		c := &call{Call: asked, result: resultOf(asked, saved.Results)}
		if i := slices.IndexFunc(deferred, func(d DeferredCall) bool { return d.ID == asked.ID }); i >= 0 {
			c.waits, c.result = &deferred[i], nil
		} else if agent := saved.Agents[asked.ID]; agent != nil {
			c.agent, c.result = restore(agent, deferred), nil
		}
		s.batch = append(s.batch, c)
	}
	s.closeBatch()
	return s
}

// paired returns a copy of messages that every provider takes: each call but
// those of the last message is followed by one result, and no result stands
// alone. Only an imported history needs the repair. It notes the calls' ids.
func paired(messages []*llm.Message, ids map[string]bool) []*llm.Message {
	out := make([]*llm.Message, 0, len(messages)+8)
	for i, m := range messages {
		if m.Role == llm.RoleTool {
			continue
		}
		out = append(out, m)
		end := i + 1
		for len(m.Calls) > 0 && end < len(messages) && messages[end].Role == llm.RoleTool {
			end++
		}
		for _, asked := range m.Calls {
			if ids[asked.ID] = true; i < len(messages)-1 {
				out = append(out, resultOf(asked, messages[i+1:end]))
			}
		}
	}
	return out
}

func resultOf(asked llm.Call, results []*llm.Message) *llm.Message {
	for _, m := range results {
		if m.Role == llm.RoleTool && m.CallID == asked.ID {
			return m
		}
	}
	return &llm.Message{Role: llm.RoleTool, CallID: asked.ID, IsError: true, Text: "The result of this call was not recorded."}
}

// conversation is the inverse of restore.
func (s *state) conversation() *snapshot.Conversation {
	saved := &snapshot.Conversation{
		Inputs: s.inputs, Layers: slices.Clone(s.records), Messages: slices.Clip(s.messages), Queued: s.queued,
		Turns: s.turns, Calls: s.calls, Measured: s.measured,
	}
	if saved.Inputs == nil {
		saved.Inputs = map[string]any{}
	}
	for _, c := range s.batch {
		switch {
		case c.result != nil:
			saved.Results = append(saved.Results, c.result)
		case c.agent != nil && saved.Agents == nil:
			saved.Agents = map[string]*snapshot.Conversation{c.ID: c.agent.conversation()}
		case c.agent != nil:
			saved.Agents[c.ID] = c.agent.conversation()
		}
	}
	return saved
}

// deferred lists the calls that wait, sub-agents' too.
func (s *state) deferred() []DeferredCall {
	calls := []DeferredCall{}
	s.eachCall(nil, func(path []string, c *call) {
		if c.waits != nil {
			listed := *c.waits
			listed.Path = path
			calls = append(calls, listed)
		}
	})
	return calls
}
