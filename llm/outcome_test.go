package llm_test

import (
	"strings"
	"testing"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/llm/provider"
)

func outcome(text string) *llm.Message {
	return &llm.Message{Role: llm.RoleUser, Kind: llm.KindOutcome, Text: text}
}

// converse sends outcomes in each place where one can stand, with the model's own
// messages and its reasoning between them.
func converse(t *testing.T, newModel func(*llmtest.Server) llm.Model) {
	thinking := llmtest.Reply{Reasoning: "hm"}
	s := llmtest.Serve(t, thinking.And("add", "{}"), llmtest.Reply{Reasoning: "hm", Text: "asked"}, thinking.And("add", "{}"), llmtest.Say("done"))
	m := newModel(s)
	req := &llm.Request{Tools: add, Messages: []*llm.Message{user("hi")}, Cache: new(llm.Cache)}
	then := func(messages ...*llm.Message) {
		answer := generate(t, m, req).Message
		req.Messages = append(req.Messages, &answer)
		for _, call := range answer.Calls {
			req.Messages = append(req.Messages, result(call.ID, "it waits"))
		}
		req.Messages = append(req.Messages, messages...)
	}
	then(outcome("<after results>"))
	then(outcome("<after an answer>"), outcome("<after another>"))
	then(user("<a prompt>"), outcome("<after a prompt>"))
	equal(t, "done", generate(t, m, req).Message.Text)

	requests := s.Requests()
	equal(t, 4, len(requests)) // none was refused
	var said []string
	for _, sent := range requests[3].Messages[1:] {
		if sent.Role == llm.RoleUser {
			said = append(said, strings.Split(sent.Text, "\n\n")...) // some hosts get them as one message
		}
	}
	equal(t, []string{"<after results>", "<after an answer>", "<after another>", "<a prompt>", "<after a prompt>"}, said)
}

func TestAnOutcomeMayFollowAnAnswerOrResults(t *testing.T) {
	conform(t, func(t *testing.T, a adapter) {
		converse(t, func(s *llmtest.Server) llm.Model { return a.at(t, s.URL) })
	})
	hosts := map[string]string{
		"anthropic": "claude-sonnet-4-5", "openai-responses": "gpt-5", "mistral": "mistral-small-latest",
		"deepseek": "deepseek-reasoner", "gemini": "gemini-3-pro-preview",
	}
	for name, model := range hosts {
		t.Run(model, func(t *testing.T) {
			converse(t, func(s *llmtest.Server) llm.Model {
				s.Imitate(strings.TrimSuffix(name, "-responses"), model)
				return adapter{named(t, name), provider.Config{Model: model}}.at(t, s.URL)
			})
		})
	}
}
