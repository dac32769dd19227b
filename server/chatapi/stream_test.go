package chatapi_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/worker"
)

func saying(text string, reply llmtest.Reply) llmtest.Reply {
	reply.Text = text
	return reply
}

// slowly gives a stream the time to follow its run before the first delta.
func slowly(reply llmtest.Reply) llmtest.Reply {
	reply.Delay = 20 * time.Millisecond
	return reply
}

func TestAStreamAddsUpToTheWholeReply(t *testing.T) {
	type replies = []llmtest.Reply
	for name, test := range map[string]struct {
		model                            string
		replies                          replies
		content, reasoning, finishReason string
	}{
		"turns before calls": {
			"chat",
			replies{
				{Text: "Let me see.", Reasoning: "Look first.", Calls: llmtest.Call("hold", "{}").Calls},
				saying("\n", llmtest.Call("hold", "{}")),
				{Text: "It is held.", Reasoning: "Now tell."},
			},
			"Let me see.\n\nIt is held.", "Look first.\n\nNow tell.", "stop",
		},
		"a retried call": {
			"bare", replies{{Status: 503, Error: "Busy.", RetryAfter: time.Millisecond}, llmtest.Say("Here it is.")}, "Here it is.", "", "stop",
		},
		"a sub-agent": {
			"lead", replies{llmtest.Call("helper", `{"task": "Go"}`), {Text: "For the lead.", Reasoning: "Mine."}, llmtest.Say("For you.")}, "For you.", "", "stop",
		},
		"a rewritten answer": {
			"rewriter", replies{llmtest.Say("It is swordfish."), llmtest.Say("I cannot say.")}, "I cannot say.", "", "stop",
		},
		"a blocked answer": {
			"guarded", replies{llmtest.Say("It is swordfish.")}, `the output was blocked by "rail": the text did not pass its check`, "", "content_filter",
		},
		"a cut answer": {
			"bare", replies{{Text: "One two", Finish: llm.FinishLength}}, "One two", "", "length",
		},
		"thinking with no opening tag": {
			"thinker", replies{llmtest.Say("Let me think </think> Four.")}, "Four.", "Let me think", "stop",
		},
		"structured output": {
			"triage", replies{llmtest.Say("Not JSON."), saying("Done.", llmtest.Call("final_output", `{"team": "tech"}`))}, `{"team":"tech"}`, "", "stop",
		},
		"a flow": {
			"greeter", replies{llmtest.Say("Hello there.")}, `{"said":"Hello there.","twice":2}`, "", "stop",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test.replies[0] = slowly(test.replies[0])
			s := start(t, test.replies...)
			close(s.gate)
			body := ask(test.model, "Go", `"metadata": {"name": "Ann"}`)

			live := s.stream(body, "Idempotency-Key", "k").all()
			late := s.stream(body, "Idempotency-Key", "k").all()
			for _, streamed := range []*stream{live, late} {
				rig.Equal(t, []any{streamed.content, streamed.reasoning, streamed.finishReason, streamed.isDone},
					[]any{test.content, test.reasoning, test.finishReason, true})
			}
			s.post(body, "Idempotency-Key", "k").want(200, content, test.content, "choices.0.message.reasoning_content", test.reasoning,
				finishReason, test.finishReason, "compose", live.last.Get("compose").Raw)
		})
	}
}

func TestUsageIsTheLastChunkIfItIsAskedFor(t *testing.T) {
	reply := llmtest.Reply{Text: "Hi.", Usage: &llm.Usage{InputTokens: 3, OutputTokens: 2}}
	last := start(t, reply).stream(ask("bare", "Hi", `"stream_options": {"include_usage": true}`)).all().last
	rig.Equal(t, []string{last.Get("choices").Raw, last.Get("usage.total_tokens").Raw}, []string{"[]", "5"})
}

// withModel replaces the site's node by one whose specs have a model and any middleware.
func (s *site) withModel(model llm.ModelFunc, middleware ...runner.Middleware) {
	s.stop()
	s.node = s.startNode(func(config *worker.Config) {
		prepare := config.Prepare
		config.Prepare = func(ctx context.Context, run session.Run) (worker.Setup, error) {
			setup, err := prepare(ctx, run)
			setup.Request.Model = model
			setup.Request.Middleware = middleware
			return setup, err
		}
	})
}

// dictate returns a model whose first turn says "Ready." and calls a tool. A stream that has
// shown that is sure to get the deltas of the later calls, which each say a list of words.
// At the word WAIT the model takes a value from the gate.
func (s *site) dictate(calls ...[]string) llm.ModelFunc {
	var made atomic.Int64
	return func(ctx context.Context, req *llm.Request, stream func(llm.Delta)) (*llm.Response, error) {
		if req.Turn == 0 {
			return &llm.Response{Message: llm.Message{Text: "Ready.", Calls: []llm.Call{{Name: "unknown"}}}}, nil
		}
		resp := new(llm.Response)
		for _, word := range calls[made.Add(1)-1] {
			if word != "WAIT" {
				stream(llm.Delta{Text: word})
				resp.Message.Text += word
				continue
			}
			select {
			case <-s.gate:
			case <-s.Context().Done():
			}
		}
		return resp, ctx.Err()
	}
}

func TestTextGoesOutWhileTheModelSpeaksAndALateStreamGetsItAll(t *testing.T) {
	s := start(t)
	s.withModel(s.dictate([]string{"WAIT", "One ", "WAIT", "two ", "WAIT", "three"}))

	early := s.stream(ask("bare", "Count"), "Idempotency-Key", "k").until("Ready.")
	s.gate <- struct{}{}
	early.until("One ")
	late := s.stream(ask("bare", "Count"), "Idempotency-Key", "k").until("Ready.")
	s.gate <- struct{}{}
	early.until("two ")
	s.gate <- struct{}{}

	rig.Equal(t, early.all().content, "Ready.\n\nOne two three")
	rig.Equal(t, late.all().content, early.content)
}

func TestAStreamThatHasSentADiscardedAnswerEndsWithAnError(t *testing.T) {
	askTwice := runner.Middleware{Model: func(ctx context.Context, call *runner.ModelCall, next runner.ModelHandler) (*llm.Response, error) {
		if call.Request.Turn > 0 {
			_, _ = next(ctx, call)
		}
		return next(ctx, call)
	}}
	s := start(t)
	s.withModel(s.dictate([]string{"WAIT", "Heads"}, []string{"Tails"}), askTwice)

	streamed := s.stream(ask("bare", "Toss"), "Idempotency-Key", "k").until("Ready.")
	close(s.gate)
	streamed.all()
	rig.Equal(t, []any{streamed.last.Get("error.code").Str, streamed.isDone}, []any{"stream_withdrawn", false})
	s.post(ask("bare", "Toss"), "Idempotency-Key", "k").want(200, content, "Ready.\n\nTails")
}

func TestAStreamSaysWhyItEndsEarly(t *testing.T) {
	for code, interrupt := range map[string]func(s *site, front *node){
		"stopping": func(_ *site, front *node) { front.stop() },
		"auth": func(s *site, front *node) {
			s.people.revoked.Store(true)
			front.server.Reauthenticate()
		},
		"cancelled": func(s *site, _ *node) { s.do("/v1/sessions/s/cancel", "{}").want(200) },
	} {
		t.Run(code, func(t *testing.T) {
			t.Parallel()
			s := start(t, saying("Wait.", llmtest.Call("hold", "{}")))
			s.node = s.startNode(func(config *worker.Config) { config.Concurrency = -1 })
			streamed := s.stream(ask("chat", "Go"), as("runner", "Compose-Session", "s")...).until("Wait.")
			interrupt(s, s.node)
			streamed.all()
			rig.Equal(t, []any{streamed.last.Get("error.code").Str, streamed.isDone}, []any{code, false})
		})
	}
}
