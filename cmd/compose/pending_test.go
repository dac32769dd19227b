package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/snapshot"
)

func TestTheReasonForAnApprovalIsShownOnOneLine(t *testing.T) {
	call := runner.DeferredCall{
		ID:     "c1",
		Name:   "ship",
		Kind:   snapshot.KindApproval,
		Args:   json.RawMessage(`{}`),
		Reason: "It costs money.\nTarget: staging",
		Target: "production",
	}
	var waiting, shown strings.Builder
	terminal.Next(&waiting, &runner.Result{Deferred: []runner.DeferredCall{call}}, terminal.Commands{Resume: []string{"compose", "resume"}})
	transcript := terminal.Transcript{Out: &shown}
	transcript.Show(runner.Event{Data: &runner.ToolDeferred{DeferredCall: call}})
	listed := strings.Join(pendingRows([]session.Pending{{DeferredCall: call}})[1], " ")

	for place, got := range map[string]string{"run": waiting.String(), "show": shown.String(), "pending": listed} {
		if !strings.Contains(got, "It costs money. Target: staging") {
			t.Errorf("%s lacks the reason on one line:\n%s", place, got)
		}
	}
}
