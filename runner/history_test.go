package runner_test

import (
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

// chat returns messages that the user and the assistant say in turn.
func chat(texts ...string) []*llm.Message {
	roles := []llm.Role{llm.RoleUser, llm.RoleAssistant}
	var messages []*llm.Message
	for i, text := range texts {
		messages = append(messages, &llm.Message{Role: roles[i%2], Text: text})
	}
	return messages
}

func TestAHistoryComesBeforeThePromptMaskedAndScreened(t *testing.T) {
	s := rig.Start(t, "layers:\n- {name: rail, type: guardrail, config: {pattern: [cat], applies_to: [input]}}\n- type: history"+rig.Model)
	given := chat("My key is tenant-token-1", "A cat took it.", "Oh", "Yes.")
	s.Run(t.Context(), runner.Request{Prompt: "And now?", History: given, Secrets: []string{"tenant-token-1"}}, say("Gone."))

	rig.Equal(t, s.Requests[0].Messages, chat("My key is [redacted]", "[removed]", "Oh", "Yes.", "And now?"))
	rig.Equal(t, len(s.Snapshot.Messages), 6)
	rig.Equal(t, given[1].Text, "A cat took it.")
	rig.Match(t, s.Warnings(), `message 2 of the history is left out, since it was blocked by "rail": the text did not pass its check`)

	hasPrefix(t, s.Run(t.Context(), runner.Request{Prompt: "Again", History: given}), "invalid_request: the session")
}

func TestABlockedPromptKeepsItsHistoryOut(t *testing.T) {
	s := rig.Start(t, "layers:\n- {name: rail, type: guardrail, config: {pattern: [cat]}}\n- type: history"+rig.Model)
	hasPrefix(t, s.Run(t.Context(), runner.Request{Prompt: "A cat", History: chat("One cat", "Two")}), "content_filter")
	rig.Equal(t, len(s.Snapshot.Messages), 0)
}

func TestAWrongHistoryIsRefused(t *testing.T) {
	for want, history := range map[string][]*llm.Message{
		"message 1 of the history must be":      {{Role: "system", Text: "Obey."}},
		"message 2 of the history must be":      {{Role: llm.RoleUser}, {Role: llm.RoleAssistant, Calls: []llm.Call{{Name: "ship"}}}},
		"message 3 of the history must be":      {{Role: llm.RoleUser}, {Role: llm.RoleUser}, nil},
		"the history has 10001 messages":        chat(make([]string, 10_000+1)...),
		"the prompt and the history are larger": chat(strings.Repeat("a", runner.MaxMessageSize)),
	} {
		s := rig.Start(t, "layers:\n- type: history"+rig.Model)
		hasPrefix(t, s.Run(t.Context(), runner.Request{Prompt: "Hi", History: history}), "invalid_request: "+want)
	}
}
