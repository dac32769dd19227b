package history_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/compose/compose/layers/history"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

const small = "context_window: 4000"

func TestBudget(t *testing.T) {
	for _, tc := range []struct {
		history, model string
		budget         int
	}{
		{"", "context_window: 10000, settings: {max_tokens: 3000}", 7000},
		{"", "context_window: 10000, settings: {max_tokens: 1000}", 8000},
		{"config: {compaction: {threshold: 0.5}}", "context_window: 10000", 5000},
	} {
		for over := range 2 {
			r := newRig(t, 0, tc.history, tc.model, "")
			r.seed(chat(8, 500)...)
			r.last.Measured.Messages, r.last.Measured.Tokens = 16, tc.budget-quarter.Message(&llm.Message{Text: "next"})+over
			if r.ask("next"); len(r.compactions) != over || over > 0 && r.compactions[0].TokensBefore != tc.budget+1 {
				t.Errorf("%s, %d over: got %+v", tc.model, over, r.compactions)
			}
		}
	}
}

func TestNoBudgetIsASpecError(t *testing.T) {
	const full = "config: {provider: script, script: [{text: a}], context_window: 3000, settings: {max_tokens: 3000}}"
	for layers, want := range map[string]string{
		"{type: history}, {type: model, " + full + "}": "layers[1].config: no room is left for the conversation: the window has 3000 tokens, of which 3000",
		"{type: history}, {type: model, deps: {fallback: b}, config: {provider: script, script: [{text: a}]}}, {name: b, type: model, " + full + "}": "layers[2].config: no room",
		"{type: history, config: {compaction: {threshold: 0}}}, {type: model, " + full + "}":                                                         "threshold: a threshold of 0",
		"{type: history, config: {compaction: {threshold: 80}}}, {type: model, " + full + "}":                                                        "threshold",
	} {
		if _, err := new(rig).resolve("layers: [" + layers + "]"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", layers, err, want)
		}
	}
}

func TestClearingComesFirst(t *testing.T) {
	r := newRig(t, 4000, "", small, "")
	r.turn = fetches(`{"tokens": 600, "mention": "out/report.pdf"}`)
	r.askUntilCompacted("Fetch it, please.")
	r.expectSteps("clear")
	sent := r.sent().Messages
	expectIn(t, sent[2].Text, "Cleared", "out/report.pdf")
	if sent[0].Text != "Fetch it, please." || len(sent[2].Text) > 100 || len(r.sent().Last().Text) < 2400 {
		t.Errorf("the wrong messages were cleared: %+v", sent[:3])
	}
}

func TestClearingTakesOldImagesButNoTextOfTheUsers(t *testing.T) {
	r := newRig(t, 0, "", small, "")
	image := llm.Attachment{Name: "cat.png", MediaType: "image/png", Data: []byte("\x89PNG")}
	notes := llm.Attachment{Name: "notes.txt", MediaType: "text/plain", Data: []byte("my notes")}
	r.seed(&llm.Message{Role: llm.RoleUser, Text: "Look.", Attachments: []llm.Attachment{image, notes}}, &llm.Message{Role: llm.RoleAssistant, Text: "A cat."})
	if _, err := r.try(runner.Request{Prompt: "And this?", Attachments: []llm.Attachment{image}}); err != nil {
		t.Fatal(err)
	}
	r.expectSteps("clear")
	first := r.sent().Messages[0]
	if expectIn(t, first.Text, "Look.", "cat.png", "my notes"); len(first.Attachments) != 0 || len(r.sent().Last().Attachments) != 1 {
		t.Errorf("sent %+v", r.sent().Messages)
	}
}

func TestTheSummaryRollsOnAndKeepsIdentifiers(t *testing.T) {
	r := newRig(t, 4000, "", small, "")
	ids := []string{"ORD-48213", "/srv/data/q3.csv", "https://example.com/a?b=1,2", "77120934"}
	r.ask("Mind " + strings.Join(ids, " and ") + ".")
	for round := range 3 {
		r.summary = say(fmt.Sprint("Summary number ", round))
		res := r.askUntilCompacted(words(300))
		r.expectSteps("summarize")
		expectIn(t, r.sent().Messages[0].Text, append(ids, fmt.Sprint("Summary number ", round))...)
		asked := r.requests(isSummary)
		if round > 0 {
			expectIn(t, asked[len(asked)-1].Last().Text, fmt.Sprint("Summary number ", round-1))
		}
		if n := strings.Count(string(r.sent().Body), "Summary number"); n != 1 || r.sent().System != "Be brief." {
			t.Errorf("%d summaries were sent, after %q", n, r.sent().System)
		}
		if res.Usage.Requests != 2 || res.Usage.InputTokens != r.sent().Tokens+asked[len(asked)-1].Tokens {
			t.Errorf("the usage leaves out the summary: %+v", res.Usage)
		}
		r.ask("And now?")
		r.expectSteps()
	}
}

func TestASmallSummarizerReadsEverythingInPieces(t *testing.T) {
	r := newRig(t, 0, "deps: {summarizer: cheap}", small, "  - {name: cheap, type: model, config: {provider: openai, model: cheap, base_url: $URL, context_window: 1500}}")
	r.seed(append(chat(4, 400), &llm.Message{Role: llm.RoleUser, Text: strings.Repeat("漢", 3000)}, &llm.Message{Role: llm.RoleAssistant, Text: "ok"})...)
	r.ask("next")
	r.expectSteps("summarize")
	read := ""
	for i, req := range r.requests(isSummary) {
		if read += req.Last().Text; req.Model != "cheap" || req.Tokens+req.MaxTokens > 1500 || i > 0 != strings.Contains(req.Last().Text, "They talked.") {
			t.Errorf("piece %d went to %s with %d+%d tokens", i, req.Model, req.Tokens, req.MaxTokens)
		}
	}
	if n := strings.Count(read, "漢"); n != 3000 {
		t.Errorf("the summarizer read %d of 3000 characters", n)
	}
}

func TestAHugeImportTakesBoundedCalls(t *testing.T) {
	r := newRig(t, 4000, "", small, "")
	r.seed(chat(1000, 200)...)
	if res := r.ask("next"); res.Usage.Requests > 17 || len(r.requests(refused)) > 0 {
		t.Errorf("%d requests, %d refused", res.Usage.Requests, len(r.requests(refused)))
	}
	r.expectSteps("summarize")
}

func TestExtractiveSummaryTakesNoModel(t *testing.T) {
	for _, r := range []*rig{
		newRig(t, 4000, "config: {compaction: {summary: extractive}}", small, ""),
		newRig(t, 4000, "deps: {summarizer: s}", small, "  - {name: s, type: model, config: {provider: script, script: [{text: a}]}}"),
	} {
		r.ask("My name is Ada.")
		for range 4 {
			if res := r.askUntilCompacted(words(200)); res.Usage.Requests != 1 {
				t.Errorf("%d requests", res.Usage.Requests)
			}
			r.expectSteps("summarize")
			expectIn(t, r.sent().Messages[0].Text, "User: My name is Ada.")
		}
	}
}

func TestAFailedSummaryDropsWithAWarning(t *testing.T) {
	for why, reply := range map[string]llmtest.Reply{
		"down":    llmtest.Fail(http.StatusInternalServerError, "server_error", "down"),
		"empty":   llmtest.Say(" "),
		"cut":     {Text: "BAD", Finish: llm.FinishLength},
		"refused": {Text: "BAD", Finish: llm.FinishContentFilter},
	} {
		r := newRig(t, 4000, "", small, "")
		r.askUntilCompacted(words(300))
		r.summary = func(*llmtest.Request) llmtest.Reply { return reply }
		r.ask("It is order ORD-1.")
		r.askUntilCompacted(words(300))
		r.askUntilCompacted(words(300))
		r.expectSteps("drop")
		expectIn(t, strings.Join(r.warnings, "\n"), why, "oldest messages were dropped")
		if expectIn(t, r.sent().Messages[0].Text, "They talked.", "ORD-1"); strings.Contains(string(r.saved()), "BAD") {
			t.Errorf("a %s summary was kept", why)
		}
	}
}

func TestTheLatestAreCutIfTheyAloneAreTooBig(t *testing.T) {
	r := newRig(t, 4000, "", small, "")
	r.turn = llmtest.Script(
		llmtest.Call("fetch", `{"tokens": 4500, "mention": "deep/inside.txt"}`).And("fetch", `{"mention": "short"}`).And("fetch", `{"body": "`+words(4000)+`"}`),
		llmtest.Say("ok"))
	r.ask("Fetch it.")
	r.expectSteps("cut_latest")
	sent := r.sent().Messages
	expectIn(t, string(sent[1].Calls[2].Args), "[cut")
	if expectIn(t, sent[2].Text, "[cut", "deep/inside.txt"); sent[0].Text != "Fetch it." || sent[3].Text != "short " || r.sent().Tokens > 3200 {
		t.Errorf("sent %d tokens: %q, %q", r.sent().Tokens, sent[0].Text, sent[3].Text)
	}
}

func TestThePromptAndAWaitingCallOutliveALongRun(t *testing.T) {
	r := newRig(t, 4000, "", small, "")
	turns := 0
	r.turn = func(req *llmtest.Request) llmtest.Reply {
		if !slices.ContainsFunc(req.Messages, func(m llm.Message) bool { return m.Text == "The task." }) {
			t.Errorf("turn %d lacks the prompt", turns)
		}
		if turns++; turns < 30 {
			return llmtest.Call("fetch", `{"body": "`+words(300)+`"}`)
		}
		return llmtest.Script(llmtest.Call("wait", `{}`).And("fetch", `{"tokens": 2000}`))(req)
	}
	res := r.ask("The task.")
	if len(r.compactions) == 0 || res.Status != runner.Suspended {
		t.Fatalf("%s after %d compactions", res.Status, len(r.compactions))
	}
	r.turn = say("ok")
	if _, err := r.try(runner.Request{Answers: runner.Answers{Errors: map[string]string{res.Deferred[0].ID: "the answer"}}}); err != nil {
		t.Fatal(err)
	}
	expectIn(t, string(r.sent().Body), "The task.", "the answer", res.Deferred[0].ID)
}

func TestRetrievedTextIsTrimmedBeforeHistory(t *testing.T) {
	r := newRig(t, 4000, "", small, "")
	r.retrieved = "best\n" + strings.Repeat(words(100)+"\n", 30) + "worst"
	r.seed(chat(4, 400)...)
	r.ask("next")
	r.expectSteps("trim_retrieved")
	if body := string(r.sent().Body); len(r.sent().Messages) != 10 || strings.Contains(body, "worst") || r.sent().Tokens < 2700 {
		t.Errorf("sent %d messages, %d tokens", len(r.sent().Messages), r.sent().Tokens)
	}
	r.seed(chat(8, 400)...)
	r.ask("next")
	r.expectSteps("trim_retrieved", "summarize")
	expectIn(t, string(r.sent().Body), "best")
}

func TestAPromptThatCannotFit(t *testing.T) {
	r := newRig(t, 4000, "", small+", settings: {max_tokens: 100}", "")
	r.ask("It is order ORD-1.")
	res, err := r.try(runner.Request{Prompt: words(5000)})
	if err == nil || res.Error.Code != llm.CodeContextOverflow || res.Usage.Requests != 0 {
		t.Fatalf("got %+v", res)
	}
	r.expectSteps()
	expectIn(t, err.Error(), "about 5006 tokens", "main takes 3900 (a window of 4000, less 100 for the answer)")
	r.ask("A shorter one.")
	r.ask(words(3300)) // over the budget, inside the window
	if expectIn(t, r.sent().Messages[0].Text, "ORD-1"); len(r.requests(refused)) > 0 {
		t.Error("a request was refused")
	}
}

func TestALongPromptLeavesTheSummaryWhole(t *testing.T) {
	r := newRig(t, 4000, "", small, "")
	r.summary = say(words(400) + "end")
	r.askUntilCompacted(words(300))
	r.ask(words(2000))
	r.expectSteps("summarize")
	expectIn(t, r.sent().Messages[0].Text, words(400)+"end")
}

func TestAnOverflowCompactsAndRetries(t *testing.T) {
	t.Run("the refusal names the window", func(t *testing.T) {
		r := newRig(t, 2000, "", "", "")
		r.seed(chat(40, 200)...)
		if r.ask("next"); len(r.requests(refused)) != 1 {
			t.Errorf("%d requests were refused", len(r.requests(refused)))
		}
	})
	tooLong := llmtest.Fail(http.StatusBadRequest, "context_length_exceeded", "Too long.")
	t.Run("it names nothing", func(t *testing.T) {
		r := newRig(t, 0, "", "", "")
		r.seed(chat(10, 200)...)
		r.turn, r.summary = llmtest.Script(tooLong, llmtest.Say("ok")), llmtest.Script(tooLong, llmtest.Say("a"), llmtest.Say("b"), llmtest.Say("c"), llmtest.Say("d"))
		r.ask("next")
		r.expectSteps("summarize")
		if first := r.server.Requests()[0]; r.sent().Tokens > first.Tokens*3/4 {
			t.Errorf("from %d to %d tokens", first.Tokens, r.sent().Tokens)
		}
	})
	for name, keys := range map[string]string{"attempts are bounded": "", "compaction is off": "config: {compaction: {enabled: false}}"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 0, keys, "", "")
			r.seed(chat(40, 200)...)
			r.turn = func(*llmtest.Request) llmtest.Reply { return tooLong }
			res, _ := r.try(runner.Request{Prompt: "next"})
			if res.Error.Code != llm.CodeContextOverflow || res.Usage.Requests > 10 || keys != "" == (len(r.compactions) > 0) {
				t.Errorf("got %v after %d requests and %d compactions", res.Error, res.Usage.Requests, len(r.compactions))
			}
		})
	}
}

func TestTheBudgetFollowsAFallback(t *testing.T) {
	r := newRig(t, 2000, "", "", "")
	down := llmtest.Serve(t, llmtest.Fail(http.StatusServiceUnavailable, "down", "down"))
	var err error
	if r.plan, err = r.resolve(fmt.Sprintf(`layers:
  - {type: history}
  - {type: tools, config: {tools: [{func: fetch}]}}
  - {type: model, deps: {fallback: b}, config: {provider: openai, model: big, base_url: %s, retries: 0, context_window: 100000}}
  - {name: b, type: model, config: {provider: openai, model: small, base_url: %s, context_window: 2000}}`, down.URL, r.server.URL), byQuarters); err != nil {
		t.Fatal(err)
	}
	r.turn = fetches(`{"tokens": 3000}`)
	r.ask("Fetch it.")
	if r.expectSteps("cut_latest"); len(r.requests(refused)) > 0 {
		t.Error("a request was refused")
	}
}

func TestTheProvidersCountIsTheAnchorUnlessItIsAbsurd(t *testing.T) {
	for name, report := range map[string]func(int) int{
		"half as many again": func(n int) int { return n * 3 / 2 },
		"none":               func(int) int { return 0 },
		"always ten":         func(int) int { return 10 },
	} {
		r := newRig(t, 0, "config: {compaction: {summary: extractive}}", small, "")
		r.turn = func(req *llmtest.Request) llmtest.Reply {
			if n := max(report(req.Tokens), req.Tokens); n > 3300 {
				t.Errorf("%s: a request has %d tokens", name, n)
			}
			return llmtest.Reply{Text: "ok", Usage: &llm.Usage{InputTokens: report(req.Tokens)}}
		}
		for range 3 {
			r.askUntilCompacted(words(150))
		}
	}
}

func TestTextIsCountedOnceAndOnlyNearTheBudget(t *testing.T) {
	counted := map[string]int{}
	r := newRig(t, 0, "", small, "", history.WithTokenizer(func(_, text string) int { counted[text]++; return quarter(text) }))
	if r.ask("Hello."); len(counted) > 0 {
		t.Fatalf("a short run counted %v", counted)
	}
	turns := 0
	r.turn = func(*llmtest.Request) llmtest.Reply {
		reply := llmtest.Call("fetch", fmt.Sprintf(`{"tokens": 200, "mention": "result %d"}`, turns))
		if turns++; turns > 40 {
			reply = llmtest.Say("ok")
		}
		reply.Usage = &llm.Usage{}
		return reply
	}
	r.last = nil
	r.ask("Go.")
	for text, n := range counted {
		if n > 1 && (len(text) > 700 || strings.Contains(text, "properties") || text == "Be brief.") {
			t.Errorf("%.40q was counted %d times", text, n)
		}
	}
	if len(r.compactions) < 2 || counted["Be brief."] != 1 {
		t.Errorf("%d compactions", len(r.compactions))
	}
}

func TestOrphansOfAnImportAreRepaired(t *testing.T) {
	r := newRig(t, 0, "", small, "")
	r.seed(
		&llm.Message{Role: llm.RoleUser, Text: "Go."},
		&llm.Message{Role: llm.RoleTool, CallID: "nobody", Text: "stray"},
		&llm.Message{Role: llm.RoleAssistant, Calls: []llm.Call{{ID: "a", Name: "fetch", Args: []byte("{}")}, {ID: "b", Name: "fetch", Args: []byte("{}")}}},
		&llm.Message{Role: llm.RoleTool, CallID: "b", Text: "kept"},
		&llm.Message{Role: llm.RoleAssistant, Calls: []llm.Call{{ID: "c", Name: "fetch", Args: []byte("{}")}}},
	)
	r.ask("next")
	if expectIn(t, string(r.sent().Body), "kept", "not recorded"); len(r.sent().Messages) != 7 {
		t.Errorf("sent %+v", r.sent().Messages)
	}
}

func TestASummaryThatTakesTheLastTurn(t *testing.T) {
	r := newRig(t, 0, "", small, "limits: {max_turns: 1}")
	r.seed(chat(60, 200)...)
	if res, _ := r.try(runner.Request{Prompt: "next"}); res.Error == nil || res.Error.Reason != "max_turns" {
		t.Errorf("got %+v", res)
	}
	r.expectSteps() // nothing is dropped for a turn that cannot follow

	for _, exchanges := range []int{16, 60} {
		r = newRig(t, 4000, "", small, "limits: {max_turns: 1, on_limit: finish}")
		r.seed(chat(exchanges, 200)...)
		if res := r.ask("next"); res.Text() != "ok" {
			t.Errorf("got %+v", res)
		}
	}
}
