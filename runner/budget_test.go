package runner_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

// Each answer of a rig's model takes 15 tokens, and so costs 15 at this price.
const pricedKit = `
layers:
- type: history
- type: kit
- {type: model, config: {provider: script, script: [{text: unused}], price: {input: 1000000, output: 1000000}}}
`

var budgetsOfTwoTurns = map[string]int{"max_turns": 2, "max_total_tokens": 30, "max_cost": 30}

func TestAPromptsBudgetHoldsOverSuspensions(t *testing.T) {
	for limit, value := range budgetsOfTwoTurns {
		s := rig.Start(t, fmt.Sprintf("limits: {per_prompt: {%s: %d}}", limit, value)+pricedKit, kitOf(&runner.Tool{Name: "wait"}))
		s.Prompt("Hi", call("wait", ""))
		s.Resume("calls: {c1: x}", call("wait", ""))
		reached := fmt.Sprintf("limit_exceeded: the run reached limits.per_prompt.%s (%d)", limit, value)
		expect(t, s.Resume("calls: {c2: x}"), reached)
		expect(t, s.Resume(""), reached)
		expect(t, s.Prompt("Again", say("ok")), "succeeded: ok")
	}
}

func TestASessionsBudgetHoldsOverPrompts(t *testing.T) {
	for limit, value := range budgetsOfTwoTurns {
		s := rig.Start(t, fmt.Sprintf("limits: {per_session: {%s: %d}}", limit, value)+pricedKit, kitOf())
		s.Prompt("One", say("ok"))
		s.Prompt("Two", say("ok"))
		rig.Equal(t, s.Prompt("Three").Error.Reason, "per_session."+limit)
	}
}

func TestOnLimitFinishAlsoEndsAPromptsBudget(t *testing.T) {
	s := limited(t, "per_prompt: {max_turns: 1}, on_limit: finish", &runner.Tool{Name: "wait"})
	s.Prompt("Hi", call("wait", ""))
	expect(t, s.Resume("calls: {c1: x}", say("so far")), "succeeded: so far")
	rig.Equal(t, s.Told(), "feedback: You have no turns left for tools. Give your best final answer now.")
}

func TestAnExpiryGoesOnWithTheLastRunsCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := limited(t, "max_turns: 2", &runner.Tool{Name: "wait", Timeout: time.Minute})
		s.Prompt("Hi", call("wait", ""))
		time.Sleep(time.Minute)
		expect(t, s.Resume("", call("wait", "")), "suspended [c2 wait result]")
		time.Sleep(time.Minute)
		expect(t, s.Resume(""), "limit_exceeded: the run reached limits.max_turns (2)")
		expect(t, s.Resume("", say("ok")), "succeeded: ok") // a person's resume has a count of its own
	})
}

func TestASubAgentsLimitsHoldForItsWholeCall(t *testing.T) {
	for limit, reached := range map[string]string{"max_turns: 2": "max_turns", "timeout: 5m": "timeout"} {
		synctest.Test(t, func(t *testing.T) {
			s := rig.Start(t, withHelper+"limits: {"+limit+"}\n"+withKit, kitOf(&runner.Tool{Name: "wait"}))
			wait := llmtest.Reply{Delay: 2 * time.Minute}.And("wait", "")
			answer := func() string { return "calls: {" + s.Deferred[0].ID + ": x}" }
			s.Prompt("Hi", call("helper", `{"task":"Wait."}`), wait)
			s.Resume(answer(), wait)
			replies := []llmtest.Reply{say("ok")}
			if limit == "timeout: 5m" {
				replies = []llmtest.Reply{{Hang: true}, say("ok")}
			}
			began := time.Now()
			expect(t, s.Resume(answer(), replies...), "succeeded: ok")
			rig.Match(t, []string{s.Told()}, "c1 failed: the sub-agent failed: the run reached limits."+reached+"…")
			rig.Equal(t, time.Since(began) <= time.Minute, true) // on the bubble's clock
		})
	}
}

func TestAStandInModelIsHeldToTheCostLimit(t *testing.T) {
	look, _ := echo("look")
	s := rig.Start(t, "limits: {max_cost: 30}"+pricedKit, kitOf(look))
	expect(t, s.Prompt("Hi", call("look", ""), call("look", "")), "limit_exceeded: the run reached limits.max_cost (30)")
}

func TestACostLimitIsNotLostToAChangeOfCurrency(t *testing.T) {
	const limits = "limits: {per_session: {max_cost: 100}}"
	s := rig.Start(t, limits+pricedKit, kitOf())
	s.Prompt("One", say("ok"))
	s.Plan = rig.Plan(t, limits+strings.Replace(pricedKit, "price: {", "price: {currency: EUR, ", 1), kitOf())
	expect(t, s.Prompt("Two"), "limit_exceeded: limits.per_session.max_cost cannot be held: the cost so far is in USD, and today's price is in EUR")
}
