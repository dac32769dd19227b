package runner_test

import (
	"context"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
)

func TestAllowDriftDoesNotCoverAnApprovalGivenDuringTheRun(t *testing.T) {
	target := runner.Target{Shown: "staging"}
	s := rig.Start(t, withKit, kitOf(aimedAt(&target)))
	var shown []string
	approveOnce := func(_ context.Context, waiting []runner.DeferredCall) runner.Answers {
		shown = append(shown, waiting[0].Target)
		if len(shown) > 1 {
			return runner.Answers{}
		}
		target.Shown = "production"
		return runner.Answers{Approvals: map[string]runner.Approval{waiting[0].ID: {Approved: true}}}
	}

	result := s.Run(t.Context(), runner.Request{Prompt: "Hi", AllowDrift: true, OnIdle: approveOnce}, call("ship", ""))
	rig.Equal(t, result.Status, runner.Suspended)
	rig.Equal(t, shown, []string{"staging", "production"})
}
