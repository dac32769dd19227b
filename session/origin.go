package session

import (
	"maps"
	"slices"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// A waiting call is listed with its origin: the prompt that led to it, and what the model
// said as it made the call. So a list of calls can be shown and searched without reading
// their sessions.

// maxOrigin bounds each of the two texts, in characters.
const maxOrigin = 2000

func excerpt(whole string) string {
	head := text.Head(whole, maxOrigin)
	if len(head) < len(whole) {
		return head + "…"
	}
	return whole
}

// A flow may have no prompt, so its calls are listed with its inputs, as far as these allow.
const (
	maxListedInputs = 8
	maxListedInput  = 100 // bytes
)

func shortInputs(inputs map[string]any) map[string]string {
	short := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		switch inputs[name].(type) {
		case []any, map[string]any, nil:
			continue
		}
		value := schema.Text(inputs[name])
		if value != "" && len(value) <= maxListedInput && len(short) < maxListedInputs {
			short[name] = value
		}
	}
	return short
}

// originIn returns the origin of a call that waits in a snapshot.
func originIn(s *snapshot.Snapshot, call *runner.DeferredCall) (prompt, said string) {
	if !call.Kind.TakesAnswer() {
		return "", ""
	}
	messages := s.Messages
	if call.Background {
		messages = upToCall(messages, call.ID)
	}
	if s.Flow != nil { // its prompt, if it has one, is the last message
		messages = messages[max(0, len(messages)-1):]
	}
	for _, m := range slices.Backward(messages) {
		if m.Role == llm.RoleUser && (m.Kind == "" || m.Kind == llm.KindSteering) {
			prompt = m.Text
			break
		}
	}

	agent := &s.Conversation
	for _, id := range call.Path {
		agent = agent.Agents[id]
		if agent == nil { // it is a step of a flow
			return excerpt(prompt), ""
		}
		messages = agent.Messages
	}
	if n := len(messages); n > 0 && len(messages[n-1].Calls) > 0 {
		said = messages[n-1].Text
	}
	return excerpt(prompt), excerpt(said)
}

// upToCall returns the messages up to the one that made a call, or none if that was compacted.
func upToCall(messages []*llm.Message, id string) []*llm.Message {
	for i, m := range slices.Backward(messages) {
		if slices.ContainsFunc(m.Calls, func(call llm.Call) bool { return call.ID == id }) {
			return messages[:i+1]
		}
	}
	return nil
}

// An originTracker follows what is said in a run, for the calls that wait before it has left a snapshot.
type originTracker struct {
	hasPrompt bool
	prompt    string
	said      *llm.Message            // the main conversation's latest answer
	saidBy    map[string]*llm.Message // that of each sub-agent, by the call that started it
}

func (t *originTracker) note(e runner.Event) {
	switch data := e.Data.(type) {
	case *runner.RunStarted:
		t.hasPrompt = data.Prompt != "" || data.StartsFlow
		t.prompt = data.Prompt
	case *runner.Prompted:
		t.hasPrompt = true
		t.prompt = data.Text
	case *runner.Steered:
		t.hasPrompt = true
		t.prompt = data.Text
	case *runner.ModelFinished:
		t.noteAnswer(e.Path, data.Message)
	}
}

func (t *originTracker) noteAnswer(path []string, m *llm.Message) {
	if m == nil || len(m.Calls) == 0 {
		return
	}
	if len(path) == 0 {
		t.said = m
		return
	}
	if t.saidBy == nil {
		t.saidBy = map[string]*llm.Message{}
	}
	t.saidBy[path[len(path)-1]] = m
}

// originOf returns the origin of a call that begins to wait. What this run has not
// seen is taken from the snapshot that it began with.
func (t *originTracker) originOf(base *snapshot.Snapshot, call *runner.DeferredCall) (prompt, said string) {
	if !call.Kind.TakesAnswer() {
		return "", ""
	}
	prompt, said = originIn(base, call)
	if t.hasPrompt {
		prompt = excerpt(t.prompt)
		said = ""
	}
	answer := t.said
	if n := len(call.Path); n > 0 {
		answer = t.saidBy[call.Path[n-1]]
	}
	if answer != nil {
		said = excerpt(answer.Text)
	}
	return prompt, said
}
