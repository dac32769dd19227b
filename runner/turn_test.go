package runner_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// longRun returns a run of so many turns, each with one call and a result of
// 2 KiB, against a model in the same process.
func longRun(tb testing.TB, turns int) func() {
	content := strings.Repeat("word ", 2048/5)
	read := tool("read", func(context.Context, *runner.Call) (string, error) { return content, nil })
	plan := rig.Plan(tb, "limits: {max_turns: 1000}\n"+withKit, kitOf(read))
	model := llm.ModelFunc(func(_ context.Context, req *llm.Request, _ func(llm.Delta)) (*llm.Response, error) {
		if req.Turn == turns-1 {
			return &llm.Response{Message: llm.Message{Text: "done"}}, nil
		}
		return &llm.Response{Message: llm.Message{Calls: []llm.Call{{Name: "read", Args: []byte(`{"path":"a.txt"}`)}}}}, nil
	})
	return func() {
		res, err := runner.Run(tb.Context(), plan, runner.Request{Prompt: "Read", Model: model, OnEvent: func(runner.Event) {}})
		if err != nil || len(res.Snapshot.Messages) != 2*turns {
			tb.Fatalf("the run was not whole: %v", err)
		}
	}
}

// allocated returns the number and the bytes of the allocations that f makes.
func allocated(f func()) (count, bytes float64) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return float64(after.Mallocs - before.Mallocs), float64(after.TotalAlloc - before.TotalAlloc)
}

func TestALaterTurnAllocatesNoMore(t *testing.T) {
	short, long := longRun(t, 50), longRun(t, 500)
	short()
	shortCount, shortBytes := allocated(short)
	longCount, longBytes := allocated(long)
	// The bytes vary more, with where the transcript's slice last grew.
	if longCount/500 > 1.1*shortCount/50 || longBytes/500 > 1.5*shortBytes/50 {
		t.Errorf("a turn makes %.0f allocations (%.0f B) in a run of 50 turns, and %.0f (%.0f B) in one of 500",
			shortCount/50, shortBytes/50, longCount/500, longBytes/500)
	}
}

func BenchmarkTurn(b *testing.B) {
	for _, turns := range []int{10, 100, 500} {
		b.Run(fmt.Sprint("turns=", turns), func(b *testing.B) {
			run := longRun(b, turns)
			count, bytes := allocated(func() {
				for b.Loop() {
					run()
				}
			})
			all := float64(b.N * turns)
			b.ReportMetric(count/all, "allocs/turn")
			b.ReportMetric(bytes/all, "B/turn")
			b.ReportMetric(float64(b.Elapsed())/all, "ns/turn")
		})
	}
}

func TestSessionsOfOneNameShareNoIdempotencyKey(t *testing.T) {
	plan := rig.Plan(t, "layers:\n- type: kit"+rig.Model, kitOf(tool("key", func(_ context.Context, call *runner.Call) (string, error) { return call.Key(), nil })))
	keyIn := func(from *snapshot.Snapshot) string {
		s := &rig.Session{T: t, Plan: plan, Snapshot: from}
		s.Prompt("Go.", llmtest.Call("key", "{}"), llmtest.Say("Done."))
		return s.Told()
	}
	first := snapshot.Start("same")
	key := keyIn(first)
	rig.Equal(t, []bool{keyIn(first) == key, keyIn(snapshot.Start("same")) == key, keyIn(first.Fork("same")) == key}, []bool{true, false, false})
}

func TestAPromptThatCannotFitIsDroppedOnlyForAnother(t *testing.T) {
	overflow := llmtest.Fail(400, string(llm.CodeContextOverflow), "too long")
	s := rig.Start(t, "layers:"+rig.Model) // with no history, nothing could compact it
	expect(t, s.Prompt("Long.", overflow), "context_overflow: too long")
	expect(t, s.Resume("", overflow), "context_overflow: too long")
	rig.Equal(t, s.Seen(), []string{"user: Long."})
	expect(t, s.Prompt("Short.", llmtest.Say("Fine.")), "succeeded: Fine.")
	rig.Equal(t, s.Seen(), []string{"user: Short."})
}
