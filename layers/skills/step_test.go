package skills_test

import (
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
)

func TestAStepGetsASkillsInstructions(t *testing.T) {
	plan := shelf(rig.Spec([]string{layer})).Plan(t)
	rig.Equal(t, rig.Step(t, plan, "skill_activate", `{"name":"bake"}`), "How to bake with ${env.HOME}.")
}
