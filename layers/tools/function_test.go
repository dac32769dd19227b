package tools_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

// oneTool returns a spec whose one tool has the given keys, from 6:6 on.
func oneTool(keys string) string {
	return "inputs: {tenant: {default: '42'}}\nlayers:\n- type: history\n- type: tools\n  config: {tools: [\n    {" + keys + "}]}" + rig.Model
}

func TestAFunctionIsTypedAndSeesItsCaller(t *testing.T) {
	type key struct{}
	type order struct {
		ID   int64  `json:"id"`
		Note string `json:"note,omitempty"`
	}
	find := tools.Func("find", "Find it.", func(ctx context.Context, in order) (order, error) {
		return order{in.ID, fmt.Sprint(ctx.Value(key{}), " <", tools.CallOf(ctx).ID, ">")}, nil
	})
	s := rig.Start(t, oneTool("func: find"), tools.Type(find))
	calls := llmtest.Call("find", `{"id":9007199254740993}`).And("find", `{"note":"a"}`)
	s.Run(context.WithValue(t.Context(), key{}, "mine"), runner.Request{Prompt: "Hi"}, calls, llmtest.Say("ok"))
	rig.Equal(t, s.Requests[0].Tools[0].Description, "Find it.")
	rig.Equal(t, s.Seen()[2:], []string{
		`c1: {"id":9007199254740993,"note":"mine <c1>"}`, "c2 failed: This call did not run: its arguments are invalid: missing properties: 'id'",
	})
}

func TestFixedArgumentsAreHiddenAndCannotBeSet(t *testing.T) {
	show := tools.Func("show", "", func(_ context.Context, in struct{ Tenant int }) (int, error) { return in.Tenant, nil })
	s := rig.Start(t, oneTool(`func: show, fixed: {Tenant: "${inputs.tenant}"}, `+
		`parameters: {type: object, properties: {q: {}, Tenant: {type: integer}}, required: [Tenant]}`), tools.Type(show))
	s.Prompt("Hi", llmtest.Call("show", "").And("show", `{"Tenant":1,"tenant":2}`), llmtest.Say("ok"))
	rig.Equal(t, string(s.Requests[0].Tools[0].Parameters), `{"type":"object","properties":{"q":{}},"required":[]}`)
	rig.Equal(t, s.Seen()[2:], []string{"c1: 42", "c2: 42"})
}

func TestAFunctionsNewParametersAreDrift(t *testing.T) {
	before := tools.Func("pay", "", func(context.Context, struct{}) (string, error) { return "", nil })
	after := tools.Func("pay", "", func(context.Context, struct{ Cents int }) (string, error) { return "", nil })
	s := rig.Start(t, oneTool("func: pay, confirm: true"), tools.Type(before))
	s.Prompt("Hi", llmtest.Call("pay", ""))
	s.Plan = rig.Plan(t, oneTool("func: pay, confirm: true"), tools.Type(after))
	rig.Equal(t, s.Resume("approvals: {c1: true}").Error.Code, runner.CodeSpecDrift)
}

func TestMistakesInATool(t *testing.T) {
	for keys, want := range map[string]string{
		"deferred: true":                       `6:5: layers[1].config.tools[0]: the key "name" is required`,
		"func: find":                           `6:6: layers[1].config.tools[0].func: unknown function "find"; only a Go program that embeds compose has functions`,
		"command: [], name: a":                 "6:6: layers[1].config.tools[0].command: a command needs a program",
		"env: {A: b}, name: a, deferred: true": "6:6: layers[1].config.tools[0].env: only a command has variables",
		"name: a, deferred: true, parameters: {type: array}": `6:5: layers[1].config.tools[0]: the parameters of the tool "a" must be of type object`,
		"command: [go, '${args.nme}'], name: a, parameters: {properties: {name: {}}}": "6:20: layers[1].config.tools[0].command[1]: " +
			`${args.nme} is not among the tool's parameters; did you mean "name"?`,
		"command: ['${call.id}'], name: a":                                                  "6:16: layers[1].config.tools[0].command[0]: only ${env.…} may choose the program",
		"fixed: {b: 1}, name: a, deferred: true, parameters: {additionalProperties: false}": `6:6: layers[1].config.tools[0].fixed: the tool has no parameter "b"`,
	} {
		// A program that cannot be found is a warning, on a line of its own.
		got, _, _ := strings.Cut(rig.Problems(oneTool(keys)), "\n")
		rig.Equal(t, got, "s.yaml:"+want)
	}
}
