package runner_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
)

func TestFreeCallsRunFirstAndAnswersMayBePartial(t *testing.T) {
	ship, shipped := confirmed("ship")
	look, looked := echo("look")
	s := rig.Start(t, withKit, kitOf(ship, look, &runner.Tool{Name: "wait"}))
	expect(t, s.Prompt("Hi", call("wait", "").And("ship", `{"v":1}`).And("look", "").And("wait", "").And("ship", "")),
		"suspended [c1 wait result] [c2 ship approval] [c4 wait result] [c5 ship approval]")
	rig.Equal(t, s.Err, nil)
	rig.Equal(t, []int32{looked.Load(), shipped.Load()}, []int32{1, 0})

	expect(t, s.Resume("{approvals: {c2: yes}, errors: {c4: lost}}"), "suspended [c1 wait result] [c5 ship approval]")
	expect(t, s.Resume(""), "suspended [c1 wait result] [c5 ship approval]")
	expect(t, s.Resume("{calls: {c1: {n: 1.10}}, approvals: {c5: {approved: false, message: Friday}}}", say("ok")), "succeeded: ok")
	rig.Equal(t, s.Seen(), []string{
		"user: Hi", "assistant: c1=wait c2=ship c3=look c4=wait c5=ship",
		`c1: {"n":1.10}`, `c2: {"v":1}`, "c3: {}", "c4 failed: lost", "c5 failed: A person denied this call, so it did not run. Friday",
	})
	rig.Equal(t, []int32{looked.Load(), shipped.Load()}, []int32{1, 1})
	rig.Equal(t, []int{s.Snapshot.Revision, len(s.Snapshot.Lineage)}, []int{4, 4})
}

func TestOneBadAnswerAppliesNone(t *testing.T) {
	ship, runs := confirmed("ship")
	s := rig.Start(t, withKit, kitOf(ship, &runner.Tool{Name: "wait"}))
	s.Prompt("Hi", call("ship", "").And("wait", "").And("ship", ""))
	for answers, want := range map[string]string{
		"approvals: {c1: true, nobody: true}":                    `no call "nobody" waits; expected one of: c1, c2, c3`,
		"approvals: {c1: true, c2: true}":                        "the answer to c2 (wait): this call takes a result or an error, not an approval",
		"{approvals: {c1: true}, calls: {c3: done}}":             "the answer to c3 (ship): this call takes an approval or a denial, not a result",
		"{approvals: {c1: on}, calls: {c2: 1}, errors: {c2: x}}": "the answer to c2 (wait): it is given more than once",
	} {
		expect(t, s.Resume(answers), "invalid_request: "+want)
	}
	rig.Equal(t, runs.Load(), 0)
	rig.Equal(t, s.Snapshot.Revision, 1)
}

func TestOnlyTheFirstUnknownAnswersAreNamed(t *testing.T) {
	ship, _ := confirmed("ship")
	s := rig.Start(t, withKit, kitOf(ship))
	s.Prompt("Hi", call("ship", ""))
	var answers strings.Builder
	for i := range 30 {
		fmt.Fprintf(&answers, "gone%02d: true, ", i)
	}
	lines := strings.Split(s.Resume("approvals: {"+answers.String()+"}").Error.Message, "\n")
	rig.Equal(t, lines[9:], []string{`no call "gone09" waits; expected one of: c1`, "no call waits for 20 more of the answers"})
}

func TestAPromptWhileCallsWait(t *testing.T) {
	ship, runs := confirmed("ship")
	s := rig.Start(t, withKit, kitOf(ship))
	s.Prompt("Hi", call("ship", ""))
	expect(t, s.Prompt("Never mind"), "pending_calls: these calls still wait: c1 (ship); resume with their answers, or abandon them")
	expect(t, s.Run(t.Context(), runner.Request{Prompt: "Never mind", Abandon: true}, say("ok")), "succeeded: ok")
	rig.Equal(t, s.Seen()[2:], []string{"c1 failed: The user moved on without answering, so this call was abandoned.", "user: Never mind"})
	rig.Equal(t, runs.Load(), 0)
}

func TestOnlyWhatWasShownRuns(t *testing.T) {
	for name, edit := range map[string]func(*rig.Session){
		"other arguments": func(s *rig.Session) { s.Snapshot.Messages[1].Calls[0].Args = json.RawMessage(`{"v":2}`) },
		"another name":    func(s *rig.Session) { s.Snapshot.Deferred[0].Name = "look" },
	} {
		t.Run(name, func(t *testing.T) {
			ship, runs := confirmed("ship")
			s := rig.Start(t, withKit, kitOf(ship))
			s.Prompt("Hi", call("ship", `{"v":1}`))
			edit(s)
			expect(t, s.Resume("approvals: {c1: true}"), "suspended [c1 ship approval]")
			rig.Equal(t, s.Warnings(), []string{"the call c1 is no longer what was approved, so it needs a new approval"})
			rig.Equal(t, runs.Load(), 0)
		})
	}
}

func TestAnApprovedCallIsCheckedAgain(t *testing.T) {
	ship, runs := confirmed("ship")
	s := rig.Start(t, withKit, kitOf(ship))
	s.Prompt("Hi", call("ship", `{"v":1}`))
	waiting := s.Snapshot
	req := runner.Request{AllowDrift: true, Answers: runner.Answers{Approvals: map[string]runner.Approval{"c1": {Approved: true}}}}

	denied := req
	denied.Guard = runner.GuardFunc(func(context.Context, *runner.Call) runner.Verdict {
		return runner.Verdict{Action: runner.Deny, Reason: "frozen"}
	})
	s.Run(t.Context(), denied, say("ok"))
	rig.Equal(t, s.Told(), "c1 failed: This call did not run: frozen")

	stricter := &runner.Tool{Name: "ship", Confirm: true, Run: ship.Run, Parameters: json.RawMessage(`{"properties":{"v":{"minimum":2}}}`)}
	s.Plan, s.Snapshot = rig.Plan(t, withKit, kitOf(stricter)), waiting
	s.Run(t.Context(), req, say("ok"))
	rig.Equal(t, s.Told(), "c1 failed: This call did not run: its arguments are invalid: v: must be >= 2 but found 1")
	rig.Equal(t, runs.Load(), 0)
}

func TestADeferredToolMayNeedAnApprovalFirst(t *testing.T) {
	s := rig.Start(t, withKit, kitOf(&runner.Tool{Name: "wait", Confirm: true}))
	expect(t, s.Prompt("Hi", call("wait", "")), "suspended [c1 wait approval]")
	expect(t, s.Resume("approvals: {c1: true}"), "suspended [c1 wait result]")
	s.Resume("calls: {c1: null}", say("ok"))
	rig.Equal(t, s.Told(), "c1: null")
}

func TestALateAnswerIsNotUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := rig.Start(t, withKit, kitOf(&runner.Tool{Name: "wait", Timeout: time.Hour}))
		s.Prompt("Hi", call("wait", ""))
		time.Sleep(time.Hour)
		s.Resume("calls: {c1: here}", say("ok"))
		rig.Equal(t, s.Told(), "c1 failed: No result arrived in time.")
		rig.Equal(t, s.Warnings(), []string{"the answer to c1 came after it had expired, and is not used"})
	})
}

func TestTheOutputMustComeAlone(t *testing.T) {
	look, _ := echo("look")
	s := rig.Start(t, withKit+outputOf, kitOf(look))
	expect(t, s.Prompt("Hi", call("final_output", `{"value":1}`).And("look", ""), call("final_output", `{"value":2}`)), "succeeded: 2")
	rig.Equal(t, s.Seen()[2:], []string{"c1 failed: Not accepted: call final_output alone, once you have the results of the other calls.", "c2: {}"})
}

func TestParseAnswers(t *testing.T) {
	for source, want := range map[string]string{
		"": "{}",
		"calls: {1: 2024-01-02, b: 0755, c: '${env.HOME}', d: 12345678901234567890}": `{"calls":{"1":"2024-01-02","b":"0755","c":"${env.HOME}","d":12345678901234567890}}`,
		"\ufeffapprovals:\r\n  a: No\r\n  b: {approved: yes, by: ops}\r\n":           `{"approvals":{"a":{"approved":false},"b":{"approved":true,"by":"ops"}}}`,
		"aprovals: {a: true}":            `a.yaml:1:1: aprovals: unknown key; did you mean "approvals"?`,
		"approvals: {a: maybe}":          "a.yaml: approvals.a: expected true, false or {approved, message, by, args}",
		"approvals: {a: {by: ops}}":      "a.yaml: approvals.a: expected true, false or {approved, message, by, args}",
		"approvals: {a: }":               "a.yaml: approvals.a: expected true, false or {approved, message, by, args}",
		"approvals: {a: false, a: true}": `a.yaml:1:23: the key "a" is given twice; the first is on line 1`,
		"[1]":                            "a.yaml:1:1: expected a mapping, found a list",
	} {
		answers, err := runner.ParseAnswers("a.yaml", []byte(source))
		got, _ := json.Marshal(answers)
		if err != nil {
			got = fmt.Append(nil, err)
		}
		rig.Equal(t, string(got), want)
	}
}

// Answers are stored as JSON in a run's first event, and a recovery reads them back.
func FuzzParseAnswers(f *testing.F) {
	f.Add([]byte(`{"calls":{"a":[1,"x",null]},"errors":{"b":"no"},"approvals":{"c":true,"d":{"approved":false,"message":"m"}}}`))
	f.Add([]byte("calls:\n  a: &x {n: .5}\n  b: *x\napprovals: {c: off}\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		answers, err := runner.ParseAnswers("a", data)
		if err != nil {
			rig.Equal(t, runner.AsError(err).Code, runner.CodeInvalidRequest)
			return
		}
		written, err := json.Marshal(answers)
		rig.Equal(t, err, nil)
		var read runner.Answers
		rig.Equal(t, json.Unmarshal(written, &read), nil)
		again, _ := json.Marshal(read)
		rig.Equal(t, string(again), string(written))
	})
}
