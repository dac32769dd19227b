package history_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/thorough"
	"github.com/compose/compose/layers/history"
	"github.com/compose/compose/layers/history/tiktoken"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

var seeds = flag.Int("seeds", thorough.Size(10, 25), "how many random sessions to try")

// Every prompt and result brings identifiers of its own, and the model's
// summaries mention none.
func TestALongSessionStaysSmallAndKeepsItsFirstFact(t *testing.T) {
	r := newRig(t, 8000, "", "context_window: 8000, settings: {max_tokens: 1000}", "", history.WithTokenizer(tiktoken.Count))
	random, turns := rand.New(rand.NewPCG(1, 1)), 0
	r.summary = say(words(300))
	r.turn = func(req *llmtest.Request) llmtest.Reply {
		if turns++; req.Last().Role == llm.RoleUser || random.IntN(4) > 0 {
			return llmtest.Call("fetch", fmt.Sprintf(`{"tokens": %d, "mention": "logs/run-%d.txt"}`, random.IntN(700), turns))
		}
		return llmtest.Say(words(random.IntN(100)) + "done")
	}
	r.ask("My order number is 90417-KX.")
	runs, largest, steps := 1, 0, map[string]int{}
	for ; turns < thorough.Size(300, 2000); runs++ {
		r.ask(fmt.Sprintf("See ticket T-%d. %s", runs, words(random.IntN(100))))
		for _, c := range r.compactions {
			steps[c.Step]++
		}
		largest = max(largest, len(r.saved()))
	}
	t.Logf("%d turns in %d runs; steps %v; the largest snapshot has %d bytes", turns, runs, steps, largest)
	if expectIn(t, r.sent().Messages[0].Text, "90417-KX"); len(r.requests(refused)) > 0 || largest > 48<<10 || steps["drop"] > 0 {
		t.Errorf("%d requests were refused", len(r.requests(refused)))
	}
}

func randomText(random *rand.Rand, most int) string {
	unit := []string{"the ", "漢字", "🙂", "x", "id-4711 ", "a/b/c.txt\n", `"\`}[random.IntN(7)]
	return "a " + strings.Repeat(unit, int(float64(most*4/len(unit))*random.Float64()*random.Float64()))
}

// The server refuses a request whose calls and results do not pair up.
func TestEveryCompactedHistoryIsValidAndWithinBudget(t *testing.T) {
	steps := map[string]int{}
	for seed := range uint64(*seeds) {
		random := rand.New(rand.NewPCG(seed, 2))
		window := 1000 + random.IntN(5000)
		keys := []string{"", "summary: extractive", "keep_recent: 0", "keep_recent: 99999, summary_tokens: 99999", "summary_tokens: 100"}[random.IntN(5)]
		r := newRig(t, window, "config: {compaction: {"+keys+"}}", fmt.Sprint("context_window: ", window), "limits: {max_turns: 1000}")
		prompt := ""
		r.summary = func(*llmtest.Request) llmtest.Reply {
			if random.IntN(4) == 0 {
				return llmtest.Fail(http.StatusInternalServerError, "down", "down")
			}
			return llmtest.Say(randomText(random, window))
		}
		r.turn = func(req *llmtest.Request) llmtest.Reply {
			summaries := strings.Count(string(req.Body), "[A record of the conversation")
			if req.Tokens > window*8/10 || summaries > 1 || !slices.ContainsFunc(req.Messages, func(m llm.Message) bool { return m.Text == prompt }) {
				t.Errorf("seed %d: %d tokens in a window of %d, %d summaries, or no prompt", seed, req.Tokens, window, summaries)
			}
			reply := llmtest.Say(randomText(random, window/4))
			for range random.IntN(3) * random.IntN(4) {
				reply = reply.And("fetch", fmt.Sprintf(`{"tokens": %d, "body": %q}`, random.IntN(window)/(1+random.IntN(9)), randomText(random, window/3)))
			}
			return reply
		}
		for run := range 12 {
			prompt, r.retrieved = fmt.Sprint(run, randomText(random, window/2)), ""
			if random.IntN(3) == 0 {
				r.retrieved = randomText(random, window)
			}
			if _, err := r.try(runner.Request{Prompt: prompt}); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			for _, c := range r.compactions {
				steps[c.Step]++
			}
		}
		if bad := r.requests(refused); len(bad) > 0 {
			t.Fatalf("seed %d: %s", seed, bad[0].Refused)
		}
		r.server.Close()
	}
	if t.Log(steps); len(steps) != 5 {
		t.Error("not every step was taken")
	}
}

// A tape is a journal that keeps where each commit ends.
type tape struct {
	events []runner.Event
	ends   []int
}

func (j *tape) Append(_ context.Context, events []runner.Event) error {
	j.events = append(j.events, events...)
	j.ends = append(j.ends, len(j.events))
	return nil
}

func (*tape) Finish(context.Context, []runner.Event, *snapshot.Snapshot) error { return nil }

func TestARecoveryNeverSummarizesAgain(t *testing.T) {
	r := newRig(t, 4000, "config: {compaction: {threshold: 0.5}}", small, "")
	r.seed(chat(10, 200)...)
	start, journal := r.last, new(tape)
	if _, err := r.try(runner.Request{Prompt: "next", Durability: runner.Durability{Journal: journal}}); err != nil {
		t.Fatal(err)
	}
	r.expectSteps("summarize")
	want := string(r.sent().Body)
	answered := slices.IndexFunc(journal.events, func(e runner.Event) bool { return e.Type == "model_finished" })
	end := journal.ends[slices.IndexFunc(journal.ends, func(end int) bool { return end > answered })]
	r.last = start
	if _, err := r.try(runner.Request{Durability: runner.Durability{Recover: journal.events[:end]}}); err != nil {
		t.Fatal(err)
	}
	if n := len(r.requests(isSummary)); n != 1 || string(r.sent().Body) != want {
		t.Errorf("%d summaries were written, or the request differs", n)
	}
}

// looping makes calls, in process, with a window that they never fill.
type looping struct{ turns int }

func (looping) Info() llm.Info { return llm.Info{ContextWindow: 1 << 30} }

func (l looping) Generate(_ context.Context, req *llm.Request, _ func(llm.Delta)) (*llm.Response, error) {
	resp := &llm.Response{Message: llm.Message{Text: "ok"}, Usage: llm.Usage{InputTokens: 500 * len(req.Messages)}}
	if req.Turn < l.turns {
		resp.Message.Calls = []llm.Call{{Name: "fetch", Args: []byte(`{"tokens":500}`)}}
	}
	return resp, nil
}

func loop(t testing.TB, compacting bool, turns int) func() {
	r := newRig(t, 0, fmt.Sprintf("config: {compaction: {enabled: %t}}", compacting), "", "limits: {max_turns: 100000}")
	return func() {
		if _, err := runner.Run(t.Context(), r.plan, runner.Request{Prompt: "Go.", Model: looping{turns}}); err != nil {
			t.Fatal(err)
		}
	}
}

func BenchmarkTurn(b *testing.B) {
	for _, turns := range []int{100, 10000} {
		for _, compacting := range []bool{false, true} {
			b.Run(fmt.Sprintf("turns=%d/compaction=%t", turns, compacting), func(b *testing.B) {
				run := loop(b, compacting, turns)
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				for b.Loop() {
					run()
				}
				runtime.ReadMemStats(&after)
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*turns), "ns/turn")
				b.ReportMetric(float64(after.Mallocs-before.Mallocs)/float64(b.N*turns), "allocs/turn")
			})
		}
	}
}
