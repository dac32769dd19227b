package timer_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

const timer = `{type: timer}`

var ok = llmtest.Say("ok")

// A session has a clock that stands still, at first on Monday 2030-01-07 at 09:00 UTC.
type session struct {
	*rig.Session
	now time.Time
}

func start(t *testing.T, layers ...string) *session {
	t.Helper()
	return &session{Session: rig.Start(t, rig.Spec(layers)), now: time.Date(2030, 1, 7, 9, 0, 0, 0, time.UTC)}
}

func (s *session) run(req runner.Request, replies ...llmtest.Reply) {
	s.T.Helper()
	req.Now = func() time.Time { return s.now }
	s.Run(s.T.Context(), req, replies...)
}

// turn sends a prompt that the model answers with the calls, and returns what it is told.
func (s *session) turn(calls ...llmtest.Reply) []string {
	s.T.Helper()
	s.run(runner.Request{Prompt: "Go."}, together(calls...), ok)
	rig.Must(s.T, s.Err)
	return s.toldOf(len(calls))
}

// toldOf returns the last n messages that the model saw.
func (s *session) toldOf(n int) []string {
	seen := s.Seen()
	return seen[len(seen)-n:]
}

func (s *session) wakeAfter(d time.Duration, replies ...llmtest.Reply) {
	s.T.Helper()
	s.now = s.now.Add(d)
	s.run(runner.Request{Mode: runner.ModeWake}, replies...)
}

func (s *session) waiting() (ids []string) {
	for _, call := range s.Snapshot.BackgroundCalls {
		ids = append(ids, call.ID)
	}
	return ids
}

func together(calls ...llmtest.Reply) (turn llmtest.Reply) {
	for _, reply := range calls {
		turn.Calls = append(turn.Calls, reply.Calls...)
	}
	return turn
}

func set(after string) llmtest.Reply {
	return rig.Call("timer_set", "after", after, "note", "Call Ann.")
}

func cancel(id string) llmtest.Reply { return rig.Call("timer_cancel", "id", id) }

func TestATimerWakesTheModelOnceWithItsNoteAndTheTime(t *testing.T) {
	s := start(t, timer)
	rig.Match(t, s.turn(set("3d")), `c1: {"id":"c1","fires_at":"2030-01-10T09:00:00Z",…It is now Monday, 2030-01-07T09:00:00Z."}`)
	rig.Equal(t, s.Status, runner.Succeeded)

	s.run(runner.Request{Prompt: "Any news?"}, ok)
	rig.Equal(t, s.waiting(), []string{"c1"})
	s.wakeAfter(71 * time.Hour)
	rig.Equal(t, runner.AsError(s.Err).Reason, runner.ReasonNothingDue)

	s.wakeAfter(2*time.Hour, llmtest.Say("Hello, Ann."))
	rig.Match(t, s.toldOf(1), `outcome: …{"tool_call_id":"c1","tool_name":"timer_set","result":`+
		`"Your timer for 2030-01-10T09:00:00Z has fired. It is now Thursday, 2030-01-10T10:00:00Z. Your note: Call Ann."}`)
	rig.Equal(t, rig.Outcome(s.Result), "succeeded: Hello, Ann.")
	rig.Equal(t, s.waiting(), nil)
}

func TestWhenATimerIsFor(t *testing.T) {
	const refused = "c1 failed: no timer was set: "
	const now = ". It is now Monday, 2030-01-07T09:00:00Z."
	tests := []struct{ name, args, want string }{
		{"hours and minutes", `"after": "2h30m"`, `c1: …"2030-01-07T11:30:00Z"…`},
		{"a number of seconds", `"after": "90"`, `c1: …"2030-01-07T09:01:30Z"…`},
		{"a time with an offset", `"at": "2030-01-08T09:00:00+01:00"`, `c1: …"2030-01-08T08:00:00Z"…`},
		{"a time with no seconds", `"at": "2030-01-08 09:00Z"`, `c1: …"2030-01-08T09:00:00Z"…`},
		{"the other one empty", `"after": "1h", "at": ""`, `c1: …"2030-01-07T10:00:00Z"…`},
		{"the other one null", `"after": "1h", "at": null`, `c1: …"2030-01-07T10:00:00Z"…`},
		{"both", `"after": "1h", "at": "2030-01-08T09:00:00Z"`, refused + `give exactly one of "after" and "at"` + now},
		{"neither", `"after": " "`, refused + `give exactly one…` + now},
		{"no zone", `"at": "2030-01-08T09:00:00"`, refused + `…with a zone…` + now},
		{"only a date", `"at": "2030-01-08"`, refused + `…with a zone…` + now},
		{"the past", `"at": "2024-01-08T09:00:00Z"`, refused + `2024-01-08T09:00:00Z is not in the future` + now},
		{"no delay", `"after": "0s"`, refused + `…is not in the future` + now},
		{"a negative delay", `"after": "-5m"`, refused + `"-5m" is not a duration…` + now},
		{"words", `"after": "next week"`, refused + `"next week" is not a duration…` + now},
		{"far away", `"at": "9999-01-01T00:00:00Z"`, refused + `…more than 10 years ahead` + now},
		{"too long to count", `"after": "1e30d"`, refused + `…not a duration of up to 10 years…` + now},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			s := start(t, timer)
			rig.Match(t, s.turn(llmtest.Call("timer_set", `{"note": "n", `+test.args+`}`)), test.want)
			rig.Equal(t, len(s.waiting()) == 0, strings.HasPrefix(test.want, refused))
		})
	}
}

func TestATimerForATimeFiresThoughThatIsPastByThen(t *testing.T) {
	s := start(t, timer)
	s.turn(rig.Call("timer_set", "at", "2030-01-08T09:00:00Z", "note", "Call Ann."))
	s.wakeAfter(48*time.Hour, ok)
	rig.Match(t, s.toldOf(1), `outcome: …Your note: Call Ann."}`)
}

func TestANoteIsNeitherBlankNorHuge(t *testing.T) {
	s := start(t, timer)
	told := s.turn(
		rig.Call("timer_set", "after", "1h", "note", " "),
		rig.Call("timer_set", "after", "1h", "note", strings.Repeat("é", 4001)),
	)
	rig.Match(t, told, "c1 failed: …blank…", "c2 failed: …4001 characters…")
}

func TestTheFirstCallsOfATurnGetWhatRoomThereIs(t *testing.T) {
	for _, limit := range []string{"max", "max_wakes"} {
		t.Run(limit, func(t *testing.T) {
			s := start(t, fmt.Sprintf("{type: timer, config: {%s: 3}}", limit))
			var calls []llmtest.Reply
			for range 20 {
				calls = append(calls, set("1h"))
			}
			told := s.turn(calls...)
			rig.Equal(t, s.waiting(), []string{"c1", "c2", "c3"})
			rig.Match(t, told[3:4], "c4 failed: no timer was set: "+limit+" allows 3 …")
		})
	}
}

func TestSettingAndCancellingInOneTurnHappenInTheOrderAsked(t *testing.T) {
	s := start(t, `{type: timer, config: {max: 1}}`)
	s.turn(set("1h"))
	told := s.turn(cancel("c1"), cancel("c1"), set("2h"), cancel("c4"), set("3h"))
	rig.Match(t, told,
		"c2: The timer c1 is cancelled. It is now Monday…",
		"c3 failed: nothing was cancelled: …no timer waits…",
		`c4: {"id":"c4"…`,
		"c5: The timer c4 is cancelled…",
		`c6: {"id":"c6"…`)
	rig.Equal(t, s.waiting(), []string{"c6"})

	s.wakeAfter(2 * time.Hour)
	rig.Equal(t, runner.AsError(s.Err).Reason, runner.ReasonNothingDue)
}

func TestAModelCannotKeepItselfAwakePastMaxWakes(t *testing.T) {
	s := start(t, `{type: timer, config: {max: 1, max_wakes: 2}}`)
	s.turn(set("1h"))
	s.wakeAfter(time.Hour, set("1h"), ok)
	s.wakeAfter(time.Hour, set("1h"), ok)
	rig.Match(t, s.toldOf(1), "c3 failed: no timer was set: max_wakes allows 2 …2 have fired and 0 wait…")

	s.turn(set("1h"))
	rig.Equal(t, s.waiting(), []string{"c4"})
}

func TestTimersThatAreDueTogetherShareATurn(t *testing.T) {
	s := start(t, timer)
	s.turn(set("1h"), set("2h"), set("9h"))
	s.wakeAfter(3*time.Hour, ok)
	rig.Match(t, s.toldOf(2), `outcome: …"c1"…`, `outcome: …"c2"…`)
	rig.Equal(t, s.waiting(), []string{"c3"})
}

func TestOnlyATimerCanBeCancelled(t *testing.T) {
	s := start(t, timer,
		`{type: tools, config: {tools: [{name: ticket, deferred: true, background: true}]}}`,
		`{type: policy, config: {rules: [{tools: timer_set, when: {after: {const: 9d}}, action: confirm, background: true}]}}`)
	s.turn(rig.Call("ticket"), set("9d"), set("1h"))
	rig.Match(t, s.turn(cancel("c1"), cancel("c2")),
		`c4 failed: nothing was cancelled: "c1" is no timer…these wait: c3 for 2030-01-07T10:00:00Z ("Call Ann.")…`,
		`c5 failed: nothing was cancelled: "c2" is no timer…`)
	rig.Equal(t, s.waiting(), []string{"c1", "c2", "c3"})
}

func TestATimerThatNeedsAnApprovalAsksOnce(t *testing.T) {
	s := start(t, timer, `{type: policy, config: {default: confirm}}`)
	s.run(runner.Request{Prompt: "Go."}, set("1h"))
	s.run(runner.Request{Answers: runner.Answers{Approvals: map[string]runner.Approval{"c1": {Approved: true}}}}, ok)
	s.wakeAfter(time.Hour, ok)
	rig.Match(t, s.toldOf(1), `outcome: …Your note: Call Ann."}`)
}

func TestATimerOutlastsLowerLimitsAndLaterVersions(t *testing.T) {
	s := start(t, timer)
	s.turn(set("1h"), set("1h"))
	rig.Equal(t, s.Snapshot.BackgroundCalls[0].ToolDigest, "timer-1") // stores have this

	s.Plan = rig.Plan(t, rig.Spec([]string{`{type: timer, config: {max: 1, max_wakes: 1}}`}))
	s.wakeAfter(time.Hour, ok)
	rig.Match(t, s.toldOf(2), `outcome: …Call Ann."}`, `outcome: …Call Ann."}`)
	rig.Equal(t, s.Requests[0].Messages[len(s.Seen())-1].Kind, llm.KindOutcome)
}

func TestSpecsInWhichATimerCouldNotWork(t *testing.T) {
	tests := []struct{ name, source, want string }{
		{"a flow", "layers:\n- type: timer\n- {type: flow, config: {steps: [{id: a, call: timer_cancel, args: {id: x}}]}}", `s.yaml:2:3: …use a "sleep" step…`},
		{
			"a sub-agent",
			rig.Spec([]string{`{name: helper, type: agent, config: {spec: helper.yaml}}`}) + "\n-- helper.yaml --\n" + rig.Spec([]string{timer}),
			"helper.yaml:2:5: …move this layer to the main agent's spec",
		},
		{"no history", "layers:\n- type: timer" + rig.Model, "s.yaml:2:3: …needs a layer of type history"},
		{"no room", rig.Spec([]string{`{type: timer, config: {max: 0}}`}), "…config.max: …"},
		{"too much room", rig.Spec([]string{`{type: timer, config: {max: 501}}`}), "…config.max: …500…"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) { rig.Match(t, []string{rig.Problems(test.source)}, test.want) })
	}
}
