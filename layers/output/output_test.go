package output_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/spec"
)

func shaped(config string) string {
	return "layers:\n- {type: output, config: {" + config + "}}" + rig.Model
}

func final(args string) llmtest.Reply { return llmtest.Call("final_output", args) }

func TestAnyRootIsAnOutput(t *testing.T) {
	const object, tree = "{type: object, properties: {a: {type: array}}}", "{type: array, items: {$ref: '#'}}"
	for _, test := range []struct {
		schema string
		reply  llmtest.Reply
		want   string
	}{
		{object, final(`{"z": 12345678901234567890.10, "a": []}`), `{"z":12345678901234567890.10,"a":[]}`},
		{object, final(`{"a":"[1]"}`), `{"a":[1]}`},
		{object, final("{\"a\":\"[1 ]\",\"b\":\"\u2028\"}"), `{"a":[1],"b":"\u2028"}`},
		{object, final(`{"a":1,"a":[]}`), `{"a":[]}`},
		{object, llmtest.Say(` {"a": []} `), `{"a":[]}`},
		{object, llmtest.Say("Here:\n```json\n{\"b\": \"```\"}\n```\nDone."), "{\"b\":\"```\"}"},
		{"{type: null}", final(`{"value":null}`), "null"},
		{"{type: string}", final(`{"value":"[1]"}`), `"[1]"`},
		{"{type: boolean}", llmtest.Say("false"), "false"},
		{"{enum: [1, 2]}", llmtest.Say(`{"value": 2}`), "2"},
		{"true", final(`{"value":{}}`), "{}"},
		{tree, final(`{"value":[[],[[]]]}`), "[[],[[]]]"},
	} {
		s := rig.Start(t, shaped("schema: "+test.schema))
		res := s.Prompt("Hi", test.reply)
		rig.Equal(t, res.Text(), test.want)
		written, _ := json.Marshal(res)
		rig.Equal(t, strings.Contains(string(written), `"output":`+test.want), true)
		if test.schema != object {
			rig.Equal(t, spec.Schema(s.Requests[0].Tools[0].Parameters).Validate([]byte(`{"value":`+test.want+"}")), nil)
		}
	}
}

func TestInvalidOutputGoesBackAndThenFails(t *testing.T) {
	s := rig.Start(t, shaped("schema: {type: integer}, retries: 3"))
	res := s.Prompt("Hi", llmtest.Say("Seven."), final(`{"value":`), final(`{"n":7}`), final(`{"value":"seven"}`))
	rig.Equal(t, s.Seen(), []string{
		"user: Hi", "assistant: Seven.", "feedback: That is not a valid output: it is not JSON. Call final_output with the output.",
		"assistant: c1=final_output", `c1 failed: Not a valid output: the arguments are not one whole JSON object; they began: {"value":`,
		"assistant: c2=final_output", `c2 failed: Not a valid output: the argument "value" is missing`,
	})
	rig.Equal(t, rig.Outcome(res), "invalid_output: the model gave no valid output in 4 tries; the last: Not a valid output: expected integer, but got string")
	rig.Equal(t, res.Decode(new(int)).Error(), "the run has no output: its status is failed")
	rig.Equal(t, rig.Outcome(s.Resume("", final(`{}`), final(`{"value":7}`))), "succeeded: 7")
}

func TestNearMissesCostNoTurn(t *testing.T) {
	const contact = "{type: object, required: [name], properties: {name: {type: string}, age: {type: integer}, phone: {type: string}}}"
	for _, test := range []struct {
		schema string
		reply  llmtest.Reply
		want   string
	}{
		{contact, final(`{"name":"5","phone":null,"age":"5"}`), `{"name":"5","age":5}`},
		{contact, llmtest.Say("```json\n{\"name\": \"Mill\"}"), `{"name":"Mill"}`},
		{contact, llmtest.Say("Here it is:\r\n```\r\n{\"name\": \"```\"}\r\n"), "{\"name\":\"```\"}"},
		{contact, llmtest.Say("```JSON{\"name\": \"Mill\"}``"), `{"name":"Mill"}`},
		{contact, llmtest.Say("~~~json\n{\"name\": \"Mill\"}\n~~~"), `{"name":"Mill"}`},
		{contact, llmtest.Say("````json\n{\"name\": \"Mill\"}\n````"), `{"name":"Mill"}`},
		{contact, llmtest.Say("{\"name\": \"Mill\"}\n```"), `{"name":"Mill"}`},
		{contact, llmtest.Say("\ufeff{\"name\": \"Mill\"}"), `{"name":"Mill"}`},
		{"{type: boolean}", llmtest.Say("```true```"), "true"},
		{"{type: integer}", final(`{"value":"12345678901234567890"}`), "12345678901234567890"},
		{"{type: array, items: " + contact + "}", llmtest.Say(`{"value":[{"phone":null,"name":"a","age":1}]}`), `[{"name":"a","age":1}]`},
		{"{type: array, items: " + contact + "}", final(`{"value":"[{\"name\":\"a\",\"age\":1}]"}`), `[{"name":"a","age":1}]`},
	} {
		res := rig.Start(t, shaped("retries: 0, schema: "+test.schema)).Prompt("Hi", test.reply)
		rig.Equal(t, rig.Outcome(res), "succeeded: "+test.want)
	}
}

func TestAnAnswerInDoubtIsRefused(t *testing.T) {
	for _, answer := range []string{
		"```json\n{\"a\": 1",
		"```json\n{\"a\": 1}\n{\"a\": 2}",
		"```json\n{\"a\": 1}\n```\nor\n```json\n{\"a\": 2}",
		"```json\n{\"a\": 1}\nis what I would say if I knew.",
		`I cannot give you {"a": 1}`,
	} {
		res := rig.Start(t, shaped("retries: 0, schema: {type: object}")).Prompt("Hi", llmtest.Say(answer))
		rig.Equal(t, strings.Contains(rig.Outcome(res), "it is not JSON"), true)
	}
}

func TestRetries(t *testing.T) {
	wrong := llmtest.Say("no")
	rig.Equal(t, rig.Start(t, shaped("schema: true")).Prompt("Hi", wrong, wrong, wrong).Error.Code, "invalid_output")
	rig.Equal(t, rig.Start(t, shaped("schema: true, retries: 0")).Prompt("Hi", wrong).Error.Code, "invalid_output")
}

func TestMistakesInTheSchema(t *testing.T) {
	const either = `s.yaml:2:18: layers[0].config: give either "schema" or "schema_file"`
	for source, want := range map[string]string{
		shaped(""):                             either,
		shaped("schema: true, schema_file: o"): either,
		shaped("schema: {$ref: '#'}"):          "s.yaml:2:27: layers[0].config.schema: invalid schema: infinite loop #/$ref",
		shaped("schema_file: o"):               "s.yaml:2:27: layers[0].config.schema_file: cannot read o: file does not exist",
		shaped("schema_file: o") + "-- o --\ntype: object\nrequired: a": "o:2:1: required: invalid schema: expected array, but got string",
		shaped("schema_file: o") + "-- o --\n{\"type\": \"object\"":     "o:1:17: unexpected end of JSON input",
	} {
		rig.Equal(t, rig.Problems(source), want)
	}
}
