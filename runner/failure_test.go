package runner_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

func TestAModelErrorNeverRunsAnApprovedToolAgain(t *testing.T) {
	ship, runs := confirmed("ship")
	s := rig.Start(t, withKit, kitOf(ship))
	s.Prompt("Hi", call("ship", ""))
	expect(t, s.Resume("approvals: {c1: true}", outage), "model_error: the provider is down")
	expect(t, s.Resume("approvals: {c1: true}"), `invalid_request: no call "c1" waits`)
	expect(t, s.Resume("", say("ok")), "succeeded: ok")
	rig.Equal(t, s.Seen(), []string{"user: Hi", "assistant: c1=ship", "c1: {}"})
	expect(t, s.Resume(""), "invalid_request: there is nothing to resume: the session's status is succeeded; give it a prompt")
	rig.Equal(t, runs.Load(), 1)
	rig.Equal(t, []int{s.Snapshot.Revision, s.Snapshot.Usage.InputTokens}, []int{3, 20})
}

func TestPartialTextIsKept(t *testing.T) {
	s := rig.Start(t, withKit, kitOf())
	ctx, listen := cancelAt(t, "text_delta")
	expect(t, s.Run(ctx, runner.Request{Prompt: "Hi", OnEvent: listen}, llmtest.Reply{Text: "Well", Hang: true}.And("look", "")), "cancelled")
	rig.Equal(t, s.Err, context.Canceled)
	cut := s.Snapshot
	s.Resume("", say("ok"))
	rig.Equal(t, s.Seen(), []string{"user: Hi", "assistant interrupted: Well", "feedback: Your last answer was cut short. Give it again, whole."})
	s.Snapshot = cut
	s.Prompt("Other", say("ok"))
	rig.Equal(t, s.Seen(), []string{"user: Hi", "assistant interrupted: Well", "user: Other"})
}

func TestCancelBeatsALateEnd(t *testing.T) {
	for _, late := range []llmtest.Reply{outage, say("ok")} {
		s := rig.Start(t, withKit, kitOf())
		ctx, listen := cancelAt(t, "model_started")
		res := s.Run(ctx, runner.Request{Prompt: "Hi", OnEvent: listen}, late)
		expect(t, res, "cancelled")
		if late.Text != "" { // the answer is not paid for twice
			expect(t, s.Resume(""), "succeeded: ok")
		}
	}
}

func TestCutCalls(t *testing.T) {
	for limits, want := range map[string]string{
		"timeout: 1s": "limit_exceeded: the run reached limits.timeout (1s) [c3 write uncertain]",
		"timeout: 1h": "cancelled [c3 write uncertain]",
	} {
		synctest.Test(t, func(t *testing.T) {
			read := stuck("read")
			read.Idempotent = true
			s := limited(t, limits+", parallel_tools: 2", read, stuck("write"))
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			expect(t, s.Run(ctx, runner.Request{Prompt: "Hi"}, call("look", "").And("read", "").And("write", "").And("look", "")), want)
			expect(t, s.Resume(""), "suspended [c3 write uncertain]")
			expect(t, s.Prompt("Go on", say("ok")), "succeeded: ok")
			rig.Equal(t, s.Seen()[2:], []string{
				"c1: {}", "c2 failed: This call was interrupted. It is safe to make it again.",
				"c3 failed: This call was interrupted, and it may have taken effect.",
				"c4 failed: This call did not run: the run ended first.", "user: Go on",
			})
		})
	}
}

func TestAnUncertainCallTakesAnyAnswer(t *testing.T) {
	for answers, want := range map[string]string{
		"calls: {c1: it worked}": "c1: it worked",
		"errors: {c1: it broke}": "c1 failed: it broke",
		"approvals: {c1: true}":  "c1: same key: true",
		"approvals: {c1: false}": "c1 failed: This call was interrupted, and it may have taken effect. A person chose not to run it again.",
	} {
		var key string
		pay := tool("pay", func(_ context.Context, c *runner.Call) (string, error) {
			if key != "" {
				return fmt.Sprint("same key: ", key == c.Key()), nil
			}
			key = c.Key()
			return "", fmt.Errorf("the reply was lost; %w", runner.ErrOutcomeUnknown)
		})
		pay.Confirm = true
		s := rig.Start(t, withKit, kitOf(pay))
		s.Prompt("Hi", call("pay", ""))
		expect(t, s.Resume("approvals: {c1: true}"), "suspended [c1 pay uncertain]")
		s.Resume(answers, say("ok"))
		rig.Equal(t, s.Told(), want)
	}
}

func TestAnApprovedCallThatTimesOutIsUncertain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pay := stuck("pay")
		pay.Confirm, pay.Timeout = true, time.Second
		s := rig.Start(t, withKit, kitOf(pay))
		s.Prompt("Hi", call("pay", ""))
		expect(t, s.Resume("approvals: {c1: true}"), "suspended [c1 pay uncertain]")
	})
}

func TestKeysDifferBySessionAndCall(t *testing.T) {
	keys := map[string]bool{}
	for _, c := range []runner.Call{{Session: "a", ID: "b"}, {Session: "a", ID: "c"}, {Session: "b", ID: "b"}, {Session: "ab"}} {
		keys[c.Key()] = true
	}
	rig.Equal(t, len(keys), 4)
}

func TestWithoutHistoryOnlyAnUnfinishedRunIsKept(t *testing.T) {
	look, _ := echo("look")
	s := rig.Start(t, "layers:\n- type: kit"+rig.Model, kitOf(look))
	s.Prompt("Hi", call("look", ""), outage)
	if coded, ok := errors.AsType[*runner.Error](s.Err); !ok || coded.Code != "model_error" {
		t.Errorf("the error is %#v", s.Err)
	}
	s.Resume("", say("ok"))
	rig.Equal(t, s.Seen(), []string{"user: Hi", "assistant: c1=look", "c1: {}"})
	s.Prompt("Next", say("ok"))
	rig.Equal(t, s.Seen(), []string{"user: Next"})
}

func TestAnImportedHistoryIsMadeSendable(t *testing.T) {
	look, _ := echo("look")
	s := rig.Start(t, withKit, kitOf(look))
	s.Prompt("Hi", call("look", "").And("look", ""), say("ok"))
	s.Snapshot.Messages[2].CallID = "stray"
	s.Prompt("Next", say("ok"))
	rig.Equal(t, s.Seen()[2:4], []string{"c1 failed: The result of this call was not recorded.", "c2: {}"})
}
