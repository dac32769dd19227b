package runner

import (
	"maps"
	"slices"
	"time"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/snapshot"
)

// restoreSession returns the state of a valid snapshot.
func restoreSession(saved *snapshot.Snapshot) *state {
	var s *state
	if saved.Flow == nil {
		s = restore(&saved.Conversation, byID(saved.Deferred))
		s.restoreSessionFields(saved)
	} else {
		s = restoreFlowSession(saved, newLedger(saved.Flow.Steps))
		s.loadOpenSteps(nil)
	}
	s.waits = indexWaits(s)
	return s
}

func byID(calls []DeferredCall) map[string]*DeferredCall {
	found := make(map[string]*DeferredCall, len(calls))
	for i := range calls {
		found[calls[i].ID] = &calls[i]
	}
	return found
}

// restoreFlowSession is given the ledger of the snapshot's flow, and loads none of its
// steps. It leaves the index of waits to its caller.
func restoreFlowSession(saved *snapshot.Snapshot, entries *ledger) *state {
	s := restoreMessages(&saved.Conversation)
	s.restoreFlow(saved.Flow, entries)
	s.restoreSessionFields(saved)
	return s
}

// restoreSessionFields adds what a session has beside its main conversation.
func (s *state) restoreSessionFields(saved *snapshot.Snapshot) {
	s.restoreBackground(saved.BackgroundCalls)
	s.wakes = saved.Wakes
	s.startedBy = saved.StartedBy
	s.participants = saved.Participants
	s.allowed = maps.Clone(saved.AllowancesUsed)
	s.isConcluded = saved.Status == Succeeded || saved.NothingToResume
	s.earlier.session = saved.Usage
	s.earlier.session.Requests -= saved.ScreenCalls
	s.allScreenCalls = saved.ScreenCalls
	s.session = saved.Session
	s.uid = saved.UID
	s.cut = slices.Clone(saved.Cut)
	s.spec = saved.Spec
	s.onlyTools = saved.Tools
	s.safeguards = saved.Safeguards
	s.overflowed = saved.Overflowed
	s.refused = saved.ProviderRefused
	s.adaptations = slices.Clip(saved.Adaptations)
}

// restore returns the state of one conversation. It shares the messages, and
// nothing that it may change.
func restore(saved *snapshot.Conversation, deferred map[string]*DeferredCall) *state {
	s := restoreMessages(saved)
	if saved.Flow != nil {
		s.restoreFlow(saved.Flow, newLedger(saved.Flow.Steps))
		s.loadOpenSteps(deferred)
	} else {
		s.restoreBatch(saved, deferred)
	}
	return s
}

// restoreMessages returns all of a conversation's state but its open calls.
func restoreMessages(saved *snapshot.Conversation) *state {
	s := restoreFields(saved)
	callIDs := map[string]bool{}
	s.setMessages(saved, paired(saved.Messages, callIDs), callIDs)
	return s
}

// restoreFields returns a conversation's state without its messages and open calls.
func restoreFields(saved *snapshot.Conversation) *state {
	return &state{
		inputs: saved.Inputs, records: slices.Clone(saved.Layers), queued: slices.Clone(saved.Queued),
		turns: saved.Turns, calls: saved.Calls,
		discovered: saved.Discovered, editedArgs: saved.EditedArgs, generations: maps.Clone(saved.Generations),
		// A sub-agent's whole session is its one task.
		earlier: earlierUsage{run: saved.Spent.Run, prompt: saved.Spent.Prompt, session: saved.Spent.Prompt},
		elapsed: time.Duration(saved.Spent.ElapsedMS) * time.Millisecond,
	}
}

// setMessages is given the saved messages once they are paired, and the ids of their calls.
func (s *state) setMessages(saved *snapshot.Conversation, messages []*llm.Message, callIDs map[string]bool) {
	s.messages = messages
	s.callIDs = callIDs
	s.calls = max(s.calls, len(s.callIDs))
	if len(s.messages) == len(saved.Messages) && saved.Measured.Messages >= 0 && saved.Measured.Messages <= len(s.messages) {
		s.measured = saved.Measured
	}
}

// restoreBatch opens the calls of the model's last message.
func (s *state) restoreBatch(saved *snapshot.Conversation, deferred map[string]*DeferredCall) {
	results := resultsOf(s.last().Calls, saved.Results)
	for i, asked := range s.last().Calls {
		c := &openCall{Call: asked}
		if waits := deferred[asked.ID]; waits != nil {
			c.waits = waits
		} else if agent := saved.Agents[asked.ID]; agent != nil {
			c.agent = restore(agent, deferred)
		} else {
			c.result = results[i]
			c.closed = true
		}
		s.addCall(c)
	}
	s.closeBatch()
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
			ids[asked.ID] = true
		}
		if i < len(messages)-1 {
			out = append(out, resultsOf(m.Calls, messages[i+1:end])...)
		}
	}
	return out
}

// resultsOf returns a result for each call, in the order of the calls.
func resultsOf(calls []llm.Call, results []*llm.Message) []*llm.Message {
	answers := func(asked llm.Call, m *llm.Message) bool { return m.Role == llm.RoleTool && m.CallID == asked.ID }
	if slices.EqualFunc(calls, results, answers) {
		return results
	}
	byID := make(map[string]*llm.Message, len(results))
	for _, m := range slices.Backward(results) { // of two for one call, the first counts
		if m.Role == llm.RoleTool {
			byID[m.CallID] = m
		}
	}
	ordered := make([]*llm.Message, len(calls))
	for i, asked := range calls {
		ordered[i] = byID[asked.ID]
		if ordered[i] == nil {
			ordered[i] = &llm.Message{Role: llm.RoleTool, CallID: asked.ID, IsError: true, Text: "The result of this call was not recorded."}
		}
	}
	return ordered
}

// conversation is the inverse of restore.
func (s *state) conversation() *snapshot.Conversation {
	saved := s.withoutFlow()
	if s.flow != nil {
		saved.Flow = s.flow.savedWhole()
	}
	return saved
}

func (s *state) withoutFlow() *snapshot.Conversation {
	spent := s.usage
	spent.Requests -= s.screenCalls
	saved := &snapshot.Conversation{
		Inputs: s.inputs, Layers: slices.Clone(s.records), Messages: slices.Clip(s.messages), Queued: s.queued,
		Turns: s.turns, Calls: s.calls, Measured: s.measured, Discovered: s.discovered, EditedArgs: s.editedArgs, Generations: maps.Clone(s.generations),
		Spent: snapshot.Spent{Prompt: s.earlier.prompt.Add(spent), Run: s.earlier.run.Add(spent), ElapsedMS: s.elapsed.Milliseconds()},
	}
	if saved.Inputs == nil {
		saved.Inputs = map[string]any{}
	}
	for _, c := range s.batch {
		if c.step != nil {
			continue
		}
		if c.result != nil {
			saved.Results = append(saved.Results, c.result)
		} else if c.agent != nil {
			saved.Agents = with(saved.Agents, c.ID, c.agent.conversation())
		}
	}
	return saved
}
