package runner_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

func limited(t *testing.T, limits string, tools ...*runner.Tool) *rig.Session {
	look, _ := echo("look")
	return rig.Start(t, "limits: {"+limits+"}\n"+withKit, kitOf(append(tools, look)...))
}

func TestCountedLimitsHoldForEachRun(t *testing.T) {
	for limit, value := range map[string]int{"max_turns": 2, "max_total_tokens": 30} {
		s := limited(t, fmt.Sprint(limit, ": ", value))
		res := s.Prompt("Hi", call("look", ""), call("look", ""))
		expect(t, res, fmt.Sprintf("limit_exceeded: the run reached limits.%s (%d)", limit, value))
		rig.Equal(t, res.Error.Reason, limit)
		expect(t, s.Resume("", call("look", ""), say("ok")), "succeeded: ok")
		rig.Equal(t, s.Snapshot.Usage, llm.Usage{Requests: 4, InputTokens: 40, OutputTokens: 20})
	}
}

func TestOnLimitFinishAsksOnceForAnAnswer(t *testing.T) {
	const limits = "max_turns: 1, on_limit: finish"
	s := limited(t, limits)
	expect(t, s.Prompt("Hi", call("look", ""), say("so far")), "succeeded: so far")
	rig.Equal(t, s.Requests[1].ToolChoice, llm.NoTool)

	ship, runs := echo("ship")
	expect(t, limited(t, limits, ship).Prompt("Hi", call("look", ""), call("ship", "")), "limit_exceeded: the run reached limits.max_turns (1)")
	rig.Equal(t, runs.Load(), 0)

	s = rig.Start(t, "limits: {"+limits+"}\n"+withKit+outputOf, kitOf(ship))
	expect(t, s.Prompt("Hi", call("ship", ""), call("final_output", `{"value":7}`)), "succeeded: 7")
	rig.Equal(t, s.Requests[1].ToolChoice, "final_output")
}

func TestCallsPastTheLimitAreRefused(t *testing.T) {
	s := limited(t, "max_calls_per_turn: 2")
	s.Prompt("Hi", call("look", "").And("look", "").And("look", ""), say("ok"))
	rig.Equal(t, s.Seen()[2:], []string{"c1: {}", "c2: {}", "c3 failed: This call did not run: at most 2 calls run in one turn."})
}

func TestCallsRunInParallelAndAnswerInOrder(t *testing.T) {
	for parallel, want := range map[int]time.Duration{1: 6 * time.Second, 2: 3 * time.Second, 3: 3 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			s := limited(t, fmt.Sprint("parallel_tools: ", parallel), tool("nap", func(_ context.Context, c *runner.Call) (string, error) {
				seconds := gjson.GetBytes(c.Args, "s")
				time.Sleep(time.Duration(seconds.Int()) * time.Second)
				return seconds.Raw, nil
			}))
			start := time.Now()
			s.Prompt("Hi", call("nap", `{"s":3}`).And("nap", `{"s":2}`).And("nap", `{"s":1}`), say("ok"))
			rig.Equal(t, time.Since(start), want)
			rig.Equal(t, s.Seen()[2:], []string{"c1: 3", "c2: 2", "c3: 1"})
		})
	}
}

func TestLongResultsAreCut(t *testing.T) {
	filler := strings.Repeat("é ", 50)
	for content, want := range map[string]string{
		strings.Repeat("é", 30):             strings.Repeat("é", 30),
		strings.Repeat("é", 31):             strings.Repeat("é", 20) + "\n[cut: kept 30 of 31 characters]\n" + strings.Repeat("é", 10),
		filler + "out/report.pdf " + filler: filler[:30] + "\n[cut: kept 30 of 215 characters; the rest mentions out/report.pdf]\n" + filler[:15],
	} {
		s := limited(t, "max_result_chars: 30", tool("read", func(context.Context, *runner.Call) (string, error) { return content, nil }))
		s.Prompt("Hi", call("read", ""), say("ok"))
		rig.Equal(t, s.Snapshot.Messages[2].Text, want)
	}
}

func TestTurnTimeoutCoversTheWholeStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, start := limited(t, "turn_timeout: 5s"), time.Now()
		expect(t, s.Prompt("Hi", llmtest.Reply{Text: "Well", Hang: true}), "limit_exceeded: the run reached limits.turn_timeout (5s)")
		rig.Equal(t, time.Since(start), 5*time.Second)
	})
}

func TestAProvidersTimeoutIsNotOurLimit(t *testing.T) {
	model := llm.ModelFunc(func(context.Context, *llm.Request, func(llm.Delta)) (*llm.Response, error) {
		return nil, context.DeadlineExceeded
	})
	expect(t, limited(t, "timeout: 1h").Run(t.Context(), runner.Request{Prompt: "Hi", Model: model}), "model_error: context deadline exceeded")
}

func TestTimeoutLeavesOutEnteringAndLeaving(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := &probe{hook: func(context.Context, string) error { time.Sleep(20 * time.Second); return nil }}
		s := rig.Start(t, "limits: {timeout: 10s}\nlayers:\n- type: probe"+rig.Model, rig.Type("probe", slow))
		expect(t, s.Prompt("Hi", llmtest.Reply{Text: "ok", Delay: 9 * time.Second}), "succeeded: ok")
		start := time.Now()
		expect(t, s.Prompt("Hi", llmtest.Reply{Hang: true}), "limit_exceeded: the run reached limits.timeout (10s)")
		rig.Equal(t, time.Since(start), 50*time.Second)
	})
}

func TestTheRunGoesOnWithoutAToolThatIgnoresItsTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		deaf := tool("deaf", func(ctx context.Context, _ *runner.Call) (string, error) {
			time.Sleep(time.Hour)
			runner.Warnf(ctx, "still here")
			return "late", nil
		})
		deaf.Timeout = time.Second
		s, start := limited(t, "", deaf), time.Now()
		expect(t, s.Prompt("Hi", call("deaf", ""), say("ok")), "succeeded: ok")
		rig.Equal(t, time.Since(start), 4*time.Second)
		time.Sleep(2 * time.Hour)
		rig.Equal(t, s.Events[len(s.Events)-1].Type, "run_succeeded")
	})
}
