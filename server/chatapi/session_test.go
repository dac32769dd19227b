package chatapi_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm/llmtest"
)

const noMessage = `{"model": "chat", "messages": []}`

// inSession returns the headers of a request for the session "s", with a key unless that is empty.
func inSession(key string) []string { return []string{"Compose-Session", "s", "Idempotency-Key", key} }

func (s *site) approve(waiting answer) {
	s.Helper()
	body := fmt.Sprintf(`{"deferred_tool_results": {"approvals": {%q: {"approved": true}}}}`, waiting.at("compose.deferred_tool_calls.0.tool_call_id"))
	s.do("/v1/sessions/"+waiting.header.Get("Compose-Session")+"/messages", body).want(202)
}

func TestANamedSessionTakesOnlyTheLastMessage(t *testing.T) {
	s := start(t, llmtest.Say("One."), llmtest.Say("Two."))
	s.post(ask("chat", "First"), inSession("")...).want(200)
	s.post(`{"model": "chat", "messages": [{"role": "assistant", "content": "Made up."}, {"role": "user", "content": "Second"}]}`, inSession("")...).
		want(200, content, "Two.", "compose.session", "s")
	rig.Equal(t, s.heard(), []string{"user: First", "assistant: One.", "user: Second"})

	s.post(ask("bare", "Third"), inSession("")...).want(400, "error.param", "model")
	s.post(ask("chat", "Third"), "Compose-Session", strings.Repeat("s", 201)).want(400).says("error.message", "Compose-Session")
}

func TestNoMessageApprovesAndTheOutcomeCanBeFetched(t *testing.T) {
	s := start(t, saying("Shipping.", llmtest.Call("ship", "{}")), llmtest.Say("Shipped."), llmtest.Say("Welcome."))
	waiting := s.post(ask("chat", "Ship"), inSession("")...).
		want(200, finishReason, "stop", "compose.status", "suspended").
		says(content, "Shipping.\n\nThe session s is waiting", "approval to run ship", "approves nothing")

	refused := s.post(ask("chat", "yes"), inSession("k")...).want(409, "error.code", "pending_calls").says("error.message", "not taken", "ship")
	rig.Equal(t, refused.header.Get("X-Should-Retry"), "false")
	s.post(ask("chat", ""), inSession("")...).want(409)
	s.post(noMessage, inSession("")...).want(200, content, waiting.at(content))
	rig.Equal(t, s.shipped.Load(), 0)

	s.approve(waiting)
	s.post(noMessage, inSession("")...).want(200, content, "Shipped.", "compose.status", "succeeded")
	s.post(ask("chat", "yes"), inSession("k")...).want(200, content, "Welcome.")
	rig.Equal(t, s.shipped.Load(), 1)
	rig.Equal(t, s.heard(), []string{"user: Ship", "assistant: Shipping.", "tool: shipped", "assistant: Shipped.", "user: yes"})
}

func TestWithNoSessionAYesStartsAnotherAndApprovesNothing(t *testing.T) {
	s := start(t, llmtest.Call("ship", "{}"), llmtest.Call("ship", "{}"))
	first := s.post(ask("chat", "Ship"))
	s.post(fmt.Sprintf(`{"model": "chat", "messages": [{"role": "user", "content": "Ship"}, {"role": "assistant", "content": %q},
		{"role": "user", "content": "yes"}]}`, first.at(content))).want(200, "compose.status", "suspended")
	s.do("/v1/pending", "").want(200, "pending.#", "2")
	rig.Equal(t, s.shipped.Load(), 0)
}

func TestAClientThatExpectsJSONGetsAWaitAsARefusal(t *testing.T) {
	s := start(t, llmtest.Call("ship", "{}"), llmtest.Call("final_output", `{"team": "tech"}`))
	const format = `"response_format": {"type": "json_object"}`
	waiting := s.post(ask("triage", "Go", format), inSession("")...).says("choices.0.message.refusal", "approval to run ship")
	s.approve(waiting)
	s.post(`{"model": "triage", "messages": [], `+format+`}`, inSession("")...).want(200, content, `{"team":"tech"}`, "choices.0.message.refusal", "")
}

func TestTheNextMessageAnswersAQuestionOnce(t *testing.T) {
	s := start(t,
		llmtest.Call("ask_human", `{"question": "Which size?", "fields": [{"name": "size", "options": ["S", "M"]}]}`),
		llmtest.Call("ask_human", `{"question": "Which colour?"}`),
		llmtest.Say("Ordered."))
	s.post(ask("chat", "Order"), inSession("k1")...).says(content, "Which size? [size: S / M]", "reply here")

	s.post(ask("chat", "Order"), inSession("k1")...).says(content, "Which size?")
	s.post(ask("chat", "Order"), append(inSession(""), "X-Stainless-Retry-Count", "1")...).want(409)
	s.post(ask("chat", "M"), as("runner", inSession("")...)...).want(409)
	s.post(ask("chat", "XL"), inSession("k2")...).want(400).says("error.message", "one of: S, M")

	var repeats sync.WaitGroup
	answers := make([]answer, 8)
	for i := range answers {
		repeats.Go(func() { answers[i] = s.post(ask("chat", "M"), inSession("k2")...) })
	}
	repeats.Wait()
	for _, a := range answers {
		a.want(200, "id", answers[0].at("id")).says(content, "Which colour?")
	}
	s.post(ask("chat", "S"), inSession("k2")...).want(409, "error.reason", "key_reused")

	s.post(ask("chat", "Red"), inSession("k3")...).want(200, content, "Ordered.")
	s.post(ask("chat", "M"), inSession("k2")...).want(200, "id", answers[0].at("id"))
	heard := strings.Join(s.heard(), "\n")
	rig.Equal(t, []int{strings.Count(heard, `"size":"M"`), strings.Count(heard, "Red")}, []int{1, 1})
}

func TestAReplyToOneQuestionDoesNotAnswerTheNext(t *testing.T) {
	s := start(t,
		llmtest.Call("ask_human", `{"question": "Keep the backup?"}`),
		llmtest.Call("ask_human", `{"question": "Drop the table?"}`),
		llmtest.Say("Kept."))
	replyTo := func(shown answer, prompt string) string {
		return fmt.Sprintf(`{"model": "chat", "messages": [{"role": "assistant", "content": %q}, {"role": "user", "content": %q}]}`, shown.at(content), prompt)
	}
	first := s.post(ask("chat", "Clean up"), inSession("")...)
	second := s.post(replyTo(first, "yes"), inSession("k")...).says(content, "Drop the table?")

	s.post(replyTo(first, "yes"), inSession("")...).want(409, "error.reason", "wait_changed").says("error.message", "not taken", "Drop the table?")
	s.post(replyTo(first, "yes"), inSession("k")...).want(200, "id", second.at("id"))
	s.post(replyTo(second, "no"), inSession("")...).want(200, content, "Kept.")
	rig.Equal(t, strings.Count(strings.Join(s.heard(), "\n"), `"yes"`), 1)
}

func TestAQuestionCanBeAnsweredAgainAfterABlockedAnswer(t *testing.T) {
	s := start(t, llmtest.Call("ask_human", `{"question": "Which fish?"}`), llmtest.Say("Cod it is."))
	s.post(ask("guarded", "Order"), inSession("")...).says(content, "Which fish?")
	s.post(ask("guarded", "swordfish"), inSession("")...).want(200, finishReason, "content_filter")
	s.post(ask("guarded", "cod"), inSession("")...).want(200, content, "Cod it is.")
}

func TestARunOutlivesItsConnectionAndTakesNoSecondMessage(t *testing.T) {
	s := start(t, llmtest.Call("hold", "{}"), llmtest.Say("Held."))
	streamed := s.stream(ask("chat", "Hold"), inSession("k")...)
	<-s.holding
	if err := streamed.close(); err != nil {
		t.Fatal(err)
	}

	refused := s.post(ask("chat", "Hold"), inSession("")...).want(409, "error.reason", "held").says("error.message", "not taken")
	rig.Equal(t, refused.header.Get("X-Should-Retry"), "false")
	close(s.gate)
	s.post(ask("chat", "Hold"), inSession("k")...).want(200, content, "Held.")
	s.do("/v1/runs", "").want(200, "runs.#", "1")
}

func TestACallerWhoMayNotReadGetsOnlyItsOwnRun(t *testing.T) {
	s := start(t, llmtest.Call("ship", "{}"), llmtest.Say("For the approver."))
	waiting := s.post(ask("chat", "Ship"), as("runner", inSession("k")...)...).want(200, "compose.status", "suspended")

	s.post(ask("chat", "Ship"), as("other", inSession("k")...)...).want(409, "error.reason", "key_reused")
	refused := s.post(ask("chat", "What waits?"), as("other", inSession("")...)...).want(409)
	if strings.Contains(refused.body, "ship") {
		t.Errorf("the refusal tells of the call: %s", refused.body)
	}
	s.approve(waiting)
	s.post(noMessage, inSession("")...).want(200, content, "For the approver.")
	s.post(noMessage, as("runner", inSession("")...)...).want(403)
	s.post(ask("chat", "Ship"), as("runner", inSession("k")...)...).want(200, content, waiting.at(content))
}

func TestTenantsHaveTheirOwnSessionsAndKeys(t *testing.T) {
	s := start(t, llmtest.Call("ask_human", `{"question": "Who?"}`), llmtest.Say("For Bolt."), llmtest.Say("For Acme."))
	s.post(ask("chat", "Hi"), as("acme", inSession("k")...)...).says(content, "Who?")
	s.post(noMessage, as("bolt", inSession("")...)...).want(404)
	s.post(ask("chat", "Hi"), as("bolt", inSession("k")...)...).want(200, content, "For Bolt.")
	rig.Equal(t, s.heard(), []string{"user: Hi"})

	// Nor does the admin, who names no tenant, reach one by the session's name.
	s.post(noMessage, inSession("")...).want(404)
	s.post(ask("chat", "Ann"), as("acme", inSession("k2")...)...).want(200, content, "For Acme.")
}
