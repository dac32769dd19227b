package tracing_test

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/sqlite"
	"github.com/compose/compose/snapshot"
)

// waitLines lists the tools' spans and all span events, each with its attributes under
// "compose.". It fails the test for a span that has failed, or that holds the word "private".
func waitLines(t *testing.T, recorder *tracetest.SpanRecorder) (lines []string) {
	describe := func(name string, attributes []attribute.KeyValue) string {
		for _, a := range attributes {
			if strings.Contains(a.Value.String(), "private") {
				t.Errorf("%s has %s=%s", name, a.Key, a.Value.String())
			}
			if key, isOurs := strings.CutPrefix(string(a.Key), "compose."); isOurs {
				name += fmt.Sprintf(" %s=%s", key, a.Value.String())
			}
		}
		return name
	}
	for _, span := range recorder.Ended() {
		rig.Equal(t, span.Status().Code, codes.Unset)
		line := describe(span.Name(), span.Attributes())
		if strings.HasPrefix(line, "execute_tool") {
			lines = append(lines, line)
		}
		for _, e := range span.Events() {
			lines = append(lines, describe("+"+e.Name, e.Attributes))
		}
	}
	recorder.Reset()
	return lines
}

func TestAWaitIsNoErrorAndItsMessagesLeaveNoText(t *testing.T) {
	begin := func(context.Context, struct{}) (string, error) {
		return "", &runner.Wait{For: snapshot.KindSignal, Signal: "private", State: "private", Reason: "private", Background: true, Notice: "private"}
	}
	resume := func(_ context.Context, _ struct{}, _ string, how runner.Resumption) (string, error) {
		if how.Kind == snapshot.KindSignal {
			return "", &runner.Wait{For: snapshot.KindApproval}
		}
		return "private", nil
	}
	source := rig.Spec([]string{"{type: tools, config: {tools: [{func: job}]}}"}, rig.Calls("job"), "{text: Asked.}")
	plan := rig.Plan(t, source, tools.Type(tools.WaitingFunc("job", "", begin, resume)))
	store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "sessions.db"))
	rig.Must(t, err)
	defer store.Close()
	host := session.New(store)
	ctx, recorder := record(t)
	deliver := func(m session.Message) []string {
		m.Session = "s"
		_, err := host.Send(ctx, plan, m)
		rig.Must(t, err)
		_, err = host.Run(ctx, plan, session.Request{Session: "s", Request: runner.Request{Mode: runner.ModeResume}})
		rig.Must(t, err)
		return waitLines(t, recorder)
	}

	res, err := host.Run(ctx, plan, session.Request{Session: "s", Request: runner.Request{Prompt: "private"}})
	rig.Must(t, err)
	rig.Equal(t, waitLines(t, recorder), []string{"execute_tool job waits_for=signal", "+tool_deferred kind=signal background=true"})

	rig.Equal(t, deliver(session.Message{Signal: "private", Value: []byte(`"private"`)}), []string{
		"execute_tool job resumed=signal waits_for=approval",
		"+message_delivered message_id=1 kind=signal",
		"+wait_ended resumed=signal",
		"+tool_deferred kind=approval background=true",
	})

	approvals := map[string]runner.Approval{res.Snapshot.BackgroundCalls[0].ID: {Approved: true, By: "private", Message: "private"}}
	rig.Equal(t, deliver(session.Message{Answers: runner.Answers{Approvals: approvals}}), []string{
		"execute_tool job resumed=approval background=true",
		"+message_delivered message_id=2 kind=answer",
		"+tool_answered approved=true",
	})
}

func TestATimerSaysWhenItIsForAndWhenItIsCancelled(t *testing.T) {
	s := rig.Start(t, rig.Spec([]string{"{type: timer}"}))
	ctx, recorder := record(t)
	_, err := s.Try(ctx, rig.Call("timer_set", "after", "1h", "note", "private"), rig.Call("timer_cancel", "id", "c1"))
	rig.Must(t, err)
	rig.Match(t, waitLines(t, recorder),
		"execute_tool timer_set waits_for=time", "execute_tool timer_cancel",
		"+tool_deferred kind=time wake_at=…Z background=true", "+wait_cancelled")
}
