package output_test

import (
	"testing"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/optional"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/output"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/spec"
)

func TestTheRunnerIsToldTheMode(t *testing.T) {
	for mode, want := range map[string]llm.OutputMode{"": llm.OutputTool, "tool": llm.OutputTool, "native": llm.OutputNative, "auto": llm.OutputAuto} {
		file := &spec.Spec{Layers: []spec.Layer{{Type: "output", Config: output.Config{Schema: spec.Schema("true"), Mode: mode}}}}
		plan, err := compositor.Resolve(file, compositor.NewRegistry(output.Type()))
		if err != nil {
			t.Fatal(err)
		}
		chooser := plan.Layer("output").Value.(optional.OutputModeChooser)
		rig.Equal(t, chooser.OutputMode(), want)
	}
}

func TestANativeAnswerLosesItsWrapper(t *testing.T) {
	for _, test := range []struct{ config, answer, want string }{
		{"mode: native, schema: {type: array}", `{"value":[1]}`, "[1]"},
		{"mode: native, schema: {type: array}", `[1]`, "[1]"},
		{"mode: native, schema: true", `{"value":1}`, "1"},
		{"mode: auto, schema: {anyOf: [{type: object}, {type: 'null'}]}", `{"value":{"a":1}}`, `{"a":1}`},
		{"mode: auto, schema: true", `{"value":1,"unit":"m"}`, `{"value":1,"unit":"m"}`},
		{"mode: native, schema: {type: object}", `{"value":1}`, `{"value":1}`},
		{"mode: tool, schema: true", `{"value":1}`, `{"value":1}`},
	} {
		res := rig.Start(t, shaped(test.config)).Prompt("Hi", llmtest.Say(test.answer))
		rig.Equal(t, res.Text(), test.want)
	}
}
