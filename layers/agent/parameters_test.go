package agent_test

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

const kidInputs = `inputs:
  city: {type: string}
  tone: {default: dry}
  task: {default: none}
  the/stops: {type: array, items: {$ref: "#/$defs/stop"}, $defs: {stop: {type: integer}}, default: []}
`

// caller is a spec that calls a sub-agent of one layer, with some arguments.
func caller(arguments, kidLayer string) files {
	return files{
		"main.yaml": with("{name: kid, type: agent, config: {spec: kid.yaml, arguments: [" + arguments + "]}}"),
		"kid.yaml":  kidInputs + with(kidLayer),
	}
}

func onlyTool(plan *compositor.Plan) *runner.Tool {
	for _, tool := range runner.DeclaredTools(plan) {
		return tool
	}
	return nil
}

func TestArgumentsBecomeParameters(t *testing.T) {
	tool := onlyTool(caller("city, the/stops", "{type: prompt}").Plan(t))
	rig.Equal(t, tool.AgentInputs, []string{"city", "the/stops"})
	for args, valid := range map[string]bool{
		`{"task":"x","city":"Oslo"}`:                   true,
		`{"task":"x","city":"Oslo","the/stops":[1]}`:   true,
		`{"task":"x","city":"Oslo","the/stops":["a"]}`: false,
		`{"task":"x","city":"Oslo","tone":"warm"}`:     false,
		`{"task":"x"}`:    false,
		`{"city":"Oslo"}`: false,
	} {
		if err := spec.Schema(tool.Parameters).Validate([]byte(args)); (err == nil) != valid {
			t.Errorf("%s: %v", args, err)
		}
	}
}

func TestASpecWithItsOwnPromptNeedsNoTask(t *testing.T) {
	tool := onlyTool(caller("city", `{type: prompt, config: {user: "${inputs.city}"}}`).Plan(t))
	rig.Equal(t, gjson.GetBytes(tool.Parameters, "required").Raw, `["city"]`)
	rig.Equal(t, tool.Prepare == nil, true)
}

func TestParametersWithoutArgumentsAreTheReleasedOnes(t *testing.T) {
	plan := files{"main.yaml": with(sub("kid")), "kid.yaml": with("{type: prompt, config: {user: Go.}}")}.Plan(t)
	rig.Equal(t, string(onlyTool(plan).Parameters), `{"type":"object","required":["task"],"properties":{"task":{"type":"string",`+
		`"description":"What to do, with all that it takes to do it. The agent sees nothing else of this conversation."}}}`)
}

func TestATargetLeavesOutInputsThatAreArguments(t *testing.T) {
	plan := caller("city", "{type: prompt}").Plan(t)
	entered, err := plan.Enter(t.Context(), new(compositor.Scope), func(*compositor.Layer) compositor.State { return compositor.State{} })
	rig.Must(t, err)
	defer func() { rig.Must(t, entered.Exit(t.Context())) }()

	call := &runner.Call{Inputs: map[string]any{"city": "Oslo", "tone": "warm"}, Layer: entered.Instance(plan.Layer("kid"))}
	target := onlyTool(plan).Target(call)
	rig.Equal(t, target.Details[1], `{"task":null,"the/stops":null,"tone":"warm"}`)
}

func TestWrongArguments(t *testing.T) {
	got := caller("city, tonn, task, city", "{type: prompt}").Problems(t)
	rig.Match(t, strings.Split(got, "\n"),
		`main.yaml:2:73: layers[0].config.arguments[1]: the sub-agent has no input "tonn"…"tone"…`,
		`main.yaml:2:79: layers[0].config.arguments[2]: the argument "task" is the sub-agent's prompt…`,
		`main.yaml:2:85: layers[0].config.arguments[3]: "city" is listed twice`)
}

func TestASubAgentReturnsItsOutputsOwnSchema(t *testing.T) {
	rig.Equal(t, string(onlyTool(caller("city", "{type: output, config: {schema: {type: array}}}").Plan(t)).Returns), `{"type":"array"}`)
	rig.Equal(t, string(onlyTool(caller("city", "{type: prompt}").Plan(t)).Returns), "")
}

// shippingFlow is a spec whose flow calls a tool that its policy confirms.
const shippingFlow = `layers:
  - {type: tools, config: {tools: [{name: ship, description: Ship., command: ["true"]}]}}
  - {type: policy, config: {rules: [{tools: ship, action: confirm}]}}
  - {type: flow, config: {steps: [{call: ship}]}}
`

func TestAFlowNeedsNoTask(t *testing.T) {
	tool := onlyTool(files{"main.yaml": with(sub("kid")), "kid.yaml": shippingFlow}.Plan(t))
	rig.Must(t, spec.Schema(tool.Parameters).Validate([]byte(`{}`)))
	rig.Equal(t, tool.Prepare == nil, true)
}

func TestAFlowThatAPolicyConfirmsNeedsACallerThatCanWait(t *testing.T) {
	forgetful := strings.Replace(with(sub("kid")), "history", "prompt", 1)
	got := files{"main.yaml": forgetful, "kid.yaml": shippingFlow}.Problems(t)
	rig.Match(t, []string{got}, `main.yaml:2:39: …the sub-agent's calls that the layer "policy" confirms wait for an answer…`)
}

func TestACallsArgumentsAreTheSubAgentsInputs(t *testing.T) {
	const (
		layer = "{name: kid, type: agent, config: {spec: kid.yaml, arguments: [city]}}"
		kid   = kidInputs + `layers: [{type: flow, config: {steps: [{value: "${inputs.city}, ${inputs.tone}"}]}}]`
	)
	for name, main := range map[string]string{
		"a model's call": with(layer, "{tool_calls: [{name: kid, arguments: {city: Oslo}}]}", "{text: Done.}"),
		"a flow's step":  "layers: [" + layer + ", {type: flow, config: {steps: [{call: kid, with: {city: Oslo}}]}}]",
	} {
		t.Run(name, func(t *testing.T) {
			plan := files{"main.yaml": "inputs: {city: {default: Rome}, tone: {default: warm}}\n" + main, "kid.yaml": kid}.Plan(t)
			var results []string
			for _, event := range run(t, plan, start, runner.Succeeded).Events {
				if finished, ok := event.Data.(*runner.ToolFinished); ok {
					results = append(results, finished.Content)
				}
			}
			rig.Equal(t, results, []string{"Oslo, warm"})
		})
	}
}
