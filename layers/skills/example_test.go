package skills_test

import (
	"fmt"
	"log"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// Until a skill is activated, the model sees only its name and description.
func Example() {
	file, err := spec.Load("../../examples/compositions/skills.yaml")
	if err != nil {
		log.Fatal(err)
	}
	plan, err := compositor.Resolve(file, layers.Builtin())
	if err != nil {
		log.Fatal(err)
	}
	defer plan.Close()
	fmt.Println(runner.Preview(plan, nil).System)
	// Output:
	// You help to maintain a project.
	//
	// These skills hold instructions for particular tasks. Before you work on such a task, call skill_activate with the skill's name.
	// - release-notes: Writes release notes in this project's style. Use it when a version is about to ship.
}
