package tools_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/big"
	"strings"
	"testing"

	"github.com/shopspring/decimal"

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

func TestAFunctionGetsExactValuesWithinItsBounds(t *testing.T) {
	type payment struct {
		Amount decimal.Decimal `json:"amount" max:"100"`
		Count  *big.Int        `json:"count,omitempty"`
		Data   []byte          `json:"data,omitempty"`
		Extra  json.RawMessage `json:"extra,omitempty"`
	}
	pay := tools.Func("pay", "", func(_ context.Context, in payment) (string, error) {
		return fmt.Sprintf("%s,%s,%s,%s", in.Amount, in.Count, in.Data, in.Extra), nil
	})
	s := rig.Start(t, oneTool("func: pay"), tools.Type(pay))
	calls := llmtest.Call("pay", `{"amount":0.10000000000000000001,"count":123456789012345678901,"data":"aGk=","extra":{"a":1}}`).
		And("pay", `{"amount":"12.5"}`).
		And("pay", `{"amount":101}`)
	s.Prompt("Hi", calls, llmtest.Say("ok"))
	rig.Equal(t, s.Seen()[2:], []string{
		`c1: 0.10000000000000000001,123456789012345678901,hi,{"a":1}`,
		"c2: 12.5,<nil>,,",
		"c3 failed: This call did not run: its arguments are invalid: amount: must be <= 100 but found 101",
	})
}

func TestAWaitingCallIsCheckedAgainstNewTags(t *testing.T) {
	type free struct{ Cents int }
	type bounded struct {
		Cents int `max:"100"`
	}
	before := tools.Func("pay", "", func(context.Context, free) (string, error) { return "paid", nil })
	after := tools.Func("pay", "", func(context.Context, bounded) (string, error) { return "paid", nil })
	s := rig.Start(t, oneTool("func: pay, confirm: true"), tools.Type(before))
	s.Prompt("Hi", llmtest.Call("pay", `{"Cents":100}`).And("pay", `{"Cents":101}`))
	s.Plan = rig.Plan(t, oneTool("func: pay, confirm: true"), tools.Type(after))
	s.Resume("approvals: {c1: true, c2: true}", llmtest.Say("ok"))
	rig.Equal(t, s.Seen()[2:], []string{
		"c1: paid",
		"c2 failed: This call did not run: its arguments are invalid: Cents: must be <= 100 but found 101",
	})
}

func TestAFunctionCanTakeItsArgumentsUndecoded(t *testing.T) {
	echo := tools.Func("echo", "", func(_ context.Context, in json.RawMessage) (string, error) { return string(in), nil })
	s := rig.Start(t, oneTool("func: echo"), tools.Type(echo))
	s.Prompt("Hi", llmtest.Call("echo", `{"a":1}`), llmtest.Say("ok"))
	rig.Equal(t, s.Seen()[2:], []string{`c1: {"a":1}`})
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
