package runner_test

import (
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
)

func TestAWaitingToolIsFoundAlsoIfModelsKnowItByAnotherName(t *testing.T) {
	tool := &runner.Tool{Name: "crm.close", Description: "Closes a ticket."}
	s := rig.Start(t, withKit, kitOf(tool))
	result := s.Prompt("Hi", call(tool.OfferedName(), ""))

	found, owner := runner.WaitingTool(s.Plan, &result.Deferred[0])
	rig.Equal(t, found.Description, "Closes a ticket.")
	rig.Equal(t, owner == s.Plan, true)
}
