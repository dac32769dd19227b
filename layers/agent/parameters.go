package agent

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/inspect"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
)

const (
	taskProperty = `"task":{"type":"string",` +
		`"description":"What to do, with all that it takes to do it. The agent sees nothing else of this conversation."}`

	// taskOnly is in the digest of stored calls, so it must not change.
	taskOnly = `{"type":"object","required":["task"],"properties":{` + taskProperty + `}}`
)

// checkArguments returns those of a config's arguments that are right, and reports the others.
func checkArguments(b *compositor.Build, config *Config, child *compositor.Plan) []string {
	if config.Arguments == nil {
		return nil
	}
	given := *config.Arguments
	var arguments []string
	inputs := child.Inputs.Names()
	for i, name := range given {
		field := &given[i]
		switch {
		case strings.EqualFold(name, "task"):
			b.Errorf(field, `the argument "task" is the sub-agent's prompt, so no input can have that name`)
		case slices.Contains(arguments, name):
			b.Errorf(field, "%q is listed twice", name)
		case slices.Contains(inputs, name):
			arguments = append(arguments, name)
		case child.Spec.Inputs[name] == nil: // else the input has a mistake, which is reported in its own spec
			b.Errorf(field, "the sub-agent has no input %q%s", name, text.Hint(name, inputs))
		}
	}
	return arguments
}

// needsTask reports whether a call must give a task. A spec with a prompt of its
// own can go without one only if it takes arguments.
func needsTask(child *compositor.Plan, arguments []string) bool {
	if runner.HasFlow(child) {
		return false
	}
	return len(arguments) == 0 || inspect.NeedsPrompt(child)
}

// parametersOf returns the schema of a call's arguments: the task and some inputs.
func parametersOf(child *compositor.Plan, arguments []string) json.RawMessage {
	required := []string{}
	if needsTask(child, arguments) {
		if len(arguments) == 0 {
			return json.RawMessage(taskOnly)
		}
		required = append(required, "task")
	}
	properties := []string{taskProperty}
	for _, name := range arguments {
		key, _ := schema.Encode(name) // a string always encodes
		properties = append(properties, fmt.Sprintf("%s:%s", key, schema.AsProperty(name, child.Spec.Inputs[name])))
		if child.Inputs.Required(name) {
			required = append(required, name)
		}
	}
	// The object is closed, or a misspelt argument would silently take its default.
	return fmt.Appendf(nil, `{"type":"object","required":%s,"properties":{%s},"additionalProperties":false}`,
		schema.Text(required), strings.Join(properties, ","))
}
