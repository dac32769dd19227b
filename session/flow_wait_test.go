package session_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/snapshot"
)

// A pausing is a world whose session "s" runs a flow that waits for times and signals.
type pausing struct{ *world }

// flowWith returns a spec whose flow has these steps, which are a list in YAML's flow style.
func flowWith(steps string) string {
	return toolbox + "  - {type: flow, config: {steps: " + strings.Join(strings.Fields(steps), " ") + "}}\n"
}

const subFlow = "  - {name: sub, type: agent, config: {spec: sub.yaml}}\n"

func newPausing(t testing.TB, main string, files ...string) pausing {
	return pausing{newWorld(t, main, files...)}
}

func (p pausing) trySignal(name, value string) error {
	_, err := p.host.Send(p.Context(), p.plan, session.Message{Session: "s", Signal: name, Value: json.RawMessage(value)})
	return err
}

func (p pausing) signal(name, value string) {
	p.Helper()
	p.check(p.trySignal(name, value))
}

// wakeIn returns a request that takes what is due when so much time has passed from now.
func wakeIn(passed time.Duration) session.Request {
	now := func() time.Time { return time.Now().Add(passed) }
	return session.Request{Session: "s", Request: runner.Request{Mode: runner.ModeWake, Now: now}}
}

func (p pausing) gives(output string, req session.Request) *runner.Result {
	p.Helper()
	result := p.ends(runner.Succeeded, req)
	p.equal("the output", string(result.Output), output)
	return result
}

// waitsIn expects a run to suspend with calls that wait in these steps.
func (p pausing) waitsIn(steps string, req session.Request) *runner.Result {
	p.Helper()
	result := p.ends(runner.Suspended, req)
	var waiting []string
	for _, call := range result.Deferred {
		waiting = append(waiting, call.Step)
	}
	p.equal("the steps that wait", strings.Join(waiting, " "), steps)
	return result
}

// dropped lists the signals that a run has dropped.
func (p pausing) dropped(result *runner.Result) []string {
	var names []string
	for _, e := range p.events(result.RunID) {
		if data, ok := e.Data.(*runner.MessageDropped); ok {
			names = append(names, data.Signal)
		}
	}
	return names
}

func TestASleepEndsAtItsTimeAndNotBefore(t *testing.T) {
	p := newPausing(t, flowWith(`[{sleep: 0}, {id: nap, sleep: "${1 + 1}d"}, {value: ["${steps.nap}"]}]`))
	call := p.waitsIn("nap", prompt("s", "Go.")).Deferred[0]
	p.equal("the kind", call.Kind, snapshot.KindTime)
	p.equal("its length", call.WakeAt.Sub(call.Since).Round(time.Hour), 48*time.Hour)
	p.refuses(runner.CodeInvalidRequest, runner.ReasonNothingDue, wakeIn(47*time.Hour))
	p.host = session.New(p.store)
	p.gives("[null]", wakeIn(48*time.Hour))
}

func TestTheNullOfATimeoutIsNotHeldToTheSchema(t *testing.T) {
	p := newPausing(t, flowWith(`[{id: reply, wait_for: replied, timeout: 1ms, schema: {type: object}}, {value: ["${steps.reply}"]}]`))
	req := prompt("s", "Go.")
	req.OnIdle = func(ctx context.Context, _ []runner.DeferredCall) runner.Answers {
		<-ctx.Done()
		return runner.Answers{}
	}
	p.gives("[null]", req)
}

func TestAMadeDurationOrNameThatIsWrongFailsItsStep(t *testing.T) {
	for step, want := range map[string]string{
		`{wait_for: a, timeout: "${len(prompt) - 3}h"}`:          "timeout: it must be more than 0; to wait without an end, give no timeout",
		`{wait_for: a, timeout: "${prompt == '' ? '1h' : nil}"}`: "timeout: it must be a duration, and is null",
		`{sleep: "${prompt}"}`:                                   `sleep: "Go." is not a duration`,
		`{wait_for: "a:${prompt + ' '}"}`:                        "wait_for: a signal's name is text of 1 to 200 bytes",
	} {
		p := newPausing(t, flowWith("["+step+"]"))
		if got := p.ends(runner.Failed, prompt("s", "Go.")).Error.Message; !strings.Contains(got, want) {
			t.Errorf("%s fails with %q, want %q", step, got, want)
		}
	}
}

func TestEarlySignalsAreKeptInOrderAndThoseLeftAreDropped(t *testing.T) {
	p := newPausing(t, flowWith(`[
		{id: gate, wait_for: open},
		{id: first, wait_for: n}, {id: second, wait_for: n, timeout: 1h},
		{value: ["${steps.gate}", "${steps.first}", "${steps.second}"]}]`))
	p.waitsIn("gate", prompt("s", "Go."))
	p.signal("n", "1")
	p.signal("other", "")
	p.signal("n", "false")
	p.signal("n", "3")
	p.refuses(runner.CodeInvalidRequest, runner.ReasonNothingDue, wakeIn(0))
	p.signal("open", "null")
	result := p.gives("[true,1,false]", wakeIn(0))
	p.equal("the dropped signals", p.dropped(result), []string{"other", "n"})

	p.waitsIn("gate", prompt("s", "Again."))
	p.signal("open", "")
	p.waitsIn("first", wakeIn(0))
}

func TestASignalEndsOnlyTheOldestWait(t *testing.T) {
	p := newPausing(t, flowWith(`[{parallel: [
		{id: a, steps: [{id: gate, wait_for: open}, {id: younger, wait_for: n}]},
		{id: older, wait_for: n}]}]`))
	p.waitsIn("gate older", prompt("s", "Go."))
	p.signal("open", "")
	p.ends(runner.Suspended, wakeIn(0))
	p.host = session.New(p.store)
	p.signal("n", "1")
	p.waitsIn("younger", wakeIn(0))
	p.signal("n", "2")
	p.gives(`{"a":2,"older":1}`, wakeIn(0))
}

func TestASignalIsRefusedOnArrivalOnlyIfNothingCouldAcceptIt(t *testing.T) {
	p := newPausing(t, flowWith(`[
		{wait_for: count, schema: {type: integer}},
		{wait_for: word, schema: {type: string}},
		{wait_for: either, schema: {type: integer}}, {wait_for: either, schema: {type: string}},
		{wait_for: "paid:${prompt}:by:${prompt}!", schema: {type: object}},
		{wait_for: shared, schema: {type: integer}},
		{call: sub, with: {task: Go.}}]`)+subFlow,
		"sub.yaml", flowWith(`[{wait_for: shared, schema: {type: string}}, {wait_for: inner, schema: {type: string}}]`))
	p.ends(runner.Suspended, prompt("s", "Go."))
	for _, test := range []struct {
		name, value string
		isAccepted  bool
	}{
		{"count", "5", true}, {"count", `"5"`, false}, {"count", "", false},
		{"word", "5", false},
		{"either", "5", true}, {"either", `"5"`, true}, {"either", "[]", false},
		{"paid:1:by:2!", "{}", true}, {"paid:1:by:2!", "5", false}, {"paid:1:2!", "5", true}, {"paid:1:by:2", "5", true},
		{"shared", `"5"`, true}, {"shared", "[]", false},
		{"inner", "5", false},
		{"unknown", "5", true},
	} {
		if err := p.trySignal(test.name, test.value); (err == nil) != test.isAccepted {
			t.Errorf("the signal %s with %s: got the error %v", test.name, test.value, err)
		}
	}
}

func TestASignalThatDoesNotFitTheWaitingStepIsDroppedAndTheStepWaitsOn(t *testing.T) {
	p := newPausing(t, flowWith(`[{id: number, wait_for: n, schema: {type: integer}}, {id: word, wait_for: n, schema: {type: string}}]`))
	p.waitsIn("number", prompt("s", "Go."))
	p.signal("n", `"early"`)
	p.equal("the dropped signals", p.dropped(p.waitsIn("number", wakeIn(0))), []string{"n"})
	p.signal("n", "1")
	p.signal("n", `"late"`)
	p.gives(`"late"`, wakeIn(0))
}

func TestAnItemThatSleepsOrWaitsGivesUpItsPlace(t *testing.T) {
	p := newPausing(t, flowWith(`[{for_each: [7, 8, 9], concurrency: 1, steps: [
		{call: send}, {id: nap, sleep: 1h}, {id: paid, wait_for: "paid:${item}"}]}]`))
	p.waitsIn("nap[0] nap[1] nap[2]", prompt("s", "Go."))
	p.signal("paid:8", "80")
	p.waitsIn("paid[0] paid[2]", wakeIn(time.Hour))
	p.signal("paid:9", "90")
	p.signal("paid:7", "70")
	p.gives("[70,80,90]", wakeIn(time.Hour))
}

func TestOneBranchGoesOnWhileTheToolOfAnotherRuns(t *testing.T) {
	ways := map[string]struct {
		step string
		end  func(p pausing, call runner.DeferredCall) error
	}{
		"answered": {`{call: ask_human, with: {question: "Now?"}}`, func(p pausing, call runner.DeferredCall) error {
			answers := runner.Answers{Calls: map[string]any{call.ID: "Yes."}}
			_, err := p.host.Send(p.Context(), p.plan, session.Message{Session: "s", Answers: answers})
			return err
		}},
		"signalled": {`{wait_for: go}`, func(p pausing, _ runner.DeferredCall) error { return p.trySignal("go", "") }},
		"woken":     {`{sleep: 20ms}`, func(pausing, runner.DeferredCall) error { return nil }},
		"timed out": {`{wait_for: go, timeout: 20ms}`, func(pausing, runner.DeferredCall) error { return nil }},
	}
	const slow = `{id: slow, call: look}`
	const callSub = `{id: inner, call: sub, with: {task: Go.}}`
	for way, test := range ways {
		quick := `{id: quick, steps: [` + test.step + `, {call: send}]}`
		for place, flows := range map[string][2]string{
			"in one flow":          {slow + "," + quick, `{id: unused, value: 1}`},
			"both in a sub-agent":  {callSub, slow + "," + quick},
			"the wait in one":      {slow + "," + callSub, quick},
			"the slow tool in one": {callSub + "," + quick, slow},
		} {
			t.Run(way+", "+place, func(t *testing.T) {
				p := newPausing(t, flowWith(`[{parallel: [`+flows[0]+`]}]`)+subFlow, "sub.yaml", flowWith(`[{parallel: [`+flows[1]+`]}]`))
				runSlowAndQuick(p, test.end)
			})
		}
	}
}

// runSlowAndQuick makes one run, in which the tool look ends only once send has been
// called. It calls end for the call that waits.
func runSlowAndQuick(p pausing, end func(pausing, runner.DeferredCall) error) {
	sent := make(chan struct{})
	waits := make(chan runner.DeferredCall, 1)
	p.during = func(ctx context.Context) (runner.ToolResult, error) {
		if tools.CallOf(ctx).Name == "send" {
			close(sent)
			return runner.ToolResult{}, nil
		}
		if err := end(p, <-waits); err != nil {
			return runner.ToolResult{}, err
		}
		<-sent
		return runner.ToolResult{}, nil
	}
	req := prompt("s", "Go.")
	req.OnEvent = func(e runner.Event) {
		if deferred, ok := e.Data.(*runner.ToolDeferred); ok {
			waits <- deferred.DeferredCall
		}
	}
	p.ends(runner.Succeeded, req)
}

func TestOnErrorDoesNotAbsorbTheCancelOfAWait(t *testing.T) {
	const waits = `[{on_error: continue, parallel: [
		{id: nap, sleep: 1h, on_error: continue}, {id: reply, wait_for: replied, on_error: continue}]}, {call: send}]`
	for place, test := range map[string]struct{ main, steps string }{
		"in the flow":    {waits, "nap reply"},
		"in a sub-agent": {`[{id: inner, call: sub, with: {task: Go.}, on_error: continue}, {call: send}]`, "inner/nap inner/reply"},
	} {
		t.Run(place, func(t *testing.T) {
			p := newPausing(t, flowWith(test.main)+subFlow, "sub.yaml", flowWith(waits))
			p.waitsIn(test.steps, prompt("s", "Go."))
			cancel := session.Request{Session: "s", Request: runner.Request{Mode: runner.ModeCancel}}
			p.equal("the calls that still wait", p.ends(runner.Cancelled, cancel).Deferred, []runner.DeferredCall{})
			p.refuses(runner.CodeInvalidRequest, runner.ReasonNothingDue, wakeIn(2*time.Hour))

			p.waitsIn(test.steps, resume("s"))
			p.equal("the calls of send", len(p.effects), 0)
			p.signal("replied", "")
			p.ends(runner.Succeeded, wakeIn(time.Hour))
		})
	}
}

func TestAWakeTriesNoFailedStepAgain(t *testing.T) {
	p := newPausing(t, flowWith(`[{parallel: [
		{id: broken, call: send},
		{id: other, steps: [{sleep: 1h}, {wait_for: go}, {value: done}]}]}]`))
	var tries atomic.Int32
	p.during = func(context.Context) (runner.ToolResult, error) {
		if tries.Add(1) == 1 {
			return runner.ToolResult{}, errors.New("it failed")
		}
		return runner.ToolResult{Content: "sent"}, nil
	}
	p.ends(runner.Failed, prompt("s", "Go."))
	p.ends(runner.Failed, wakeIn(time.Hour))
	p.signal("go", "")
	p.equal("the calls that wait", len(p.ends(runner.Failed, wakeIn(time.Hour)).Deferred), 0)
	p.equal("the tries", tries.Load(), int32(1))
	p.gives(`{"broken":"sent","other":"done"}`, resume("s"))
}

func TestAWaitThatIsUnderWayCannotBeEdited(t *testing.T) {
	const steps = `[{id: nap, sleep: 0}, {id: reply, wait_for: replied, timeout: 1h}, {id: later, sleep: 1h}]`
	p := newPausing(t, flowWith(steps))
	p.waitsIn("reply", prompt("s", "Go."))
	p.signal("replied", "")
	for _, edit := range [][2]string{
		{"replied", "answered"}, {"timeout: 1h", "timeout: 2h"}, {"timeout: 1h", "timeout: 1h, schema: {type: boolean}"},
		{"id: reply", "id: answer"}, {"id: nap", "id: rest"},
	} {
		p.plan = p.resolve(flowWith(strings.Replace(steps, edit[0], edit[1], 1)))
		p.refuses(runner.CodeSpecDrift, "", resume("s"))
	}
	p.plan = p.resolve(flowWith(strings.Replace(steps, "sleep: 1h", "sleep: 0", 1)))
	p.gives("null", wakeIn(0))
}

// wideWaits are flows of many items that wait, each with a way to end the wait of one item.
var wideWaits = map[string]struct {
	step    string
	request func(p pausing, item int) session.Request
}{
	"signal": {`{wait_for: "paid:${item}", timeout: 30d}`, func(p pausing, item int) session.Request {
		p.signal(fmt.Sprint("paid:", item), "")
		return wakeIn(0)
	}},
	"time": {`{sleep: "${item}h"}`, func(_ pausing, item int) session.Request {
		return wakeIn(time.Duration(item) * time.Hour)
	}},
}

// startWide starts one of wideWaits, and returns a function that ends its next item.
func startWide(t testing.TB, kind string, items int) (endNext func()) {
	p := newPausing(t, flowWith(fmt.Sprintf(`[{for_each: "${1..%d}", steps: [%s, {call: send}]}]`, items, wideWaits[kind].step)))
	p.host = session.New(p.store.Store)
	p.ends(runner.Suspended, prompt("s", "Go."))
	ended := 0
	return func() {
		ended++
		req := wideWaits[kind].request(p, ended)
		req.Hosting.Brief = true
		p.ends(runner.Suspended, req)
		p.equal("the items that have gone on", len(p.effects), ended)
	}
}

func TestEndingOneWaitOfAWideFlowAllocatesTheSameAtAnyWidth(t *testing.T) {
	for kind := range wideWaits {
		narrow := testing.AllocsPerRun(5, startWide(t, kind, 300))
		wide := testing.AllocsPerRun(5, startWide(t, kind, 2000))
		if wide > 1.2*narrow {
			t.Errorf("a %s takes %.0f allocations among 300 items, and %.0f among 2,000", kind, narrow, wide)
		}
	}
}

func BenchmarkEndingOneWaitOfAWideFlow(b *testing.B) {
	const perFlow = 50
	for _, kind := range []string{"signal", "time"} {
		for _, items := range []int{100, 1000, 10_000} {
			b.Run(fmt.Sprint(kind, "/", items), func(b *testing.B) {
				b.ReportAllocs()
				var endNext func()
				for i := 0; b.Loop(); i++ {
					if i%perFlow == 0 {
						b.StopTimer()
						endNext = startWide(b, kind, items)
						b.StartTimer()
					}
					endNext()
				}
			})
		}
	}
}
