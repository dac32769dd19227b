package runcontext_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

func TestValuesReachEventsAndNeverTheModel(t *testing.T) {
	s := rig.Start(t, `
inputs: {user: {type: integer}}
layers:
- {type: context, config: {values: {tenant: acme, who: {id: "${inputs.user}", name: "u-${inputs.user}"}, zip: 01234}}}`+rig.Model)
	s.Run(t.Context(), runner.Request{Prompt: "Hi", Inputs: map[string]any{"user": "7"}}, llmtest.Say("ok"))
	rig.Equal(t, schema.Text(s.Events[0].Data.(*runner.RunStarted).Context), `{"tenant":"acme","who":{"id":7,"name":"u-7"},"zip":"01234"}`)
	sent, _ := json.Marshal(s.Requests)
	rig.Equal(t, strings.Contains(string(sent)+s.JSON(), "acme"), false)
}

func TestReferencesToAContextAreChecked(t *testing.T) {
	const user = "layers:\n- type: history\n- {type: tools, config: {tools: [{name: a, deferred: true, fixed: {t: '${context.tenat}'}}]}}" + rig.Model
	const at = "s.yaml:3:60: layers[1].config.tools[0].fixed: ${context.tenat} "
	rig.Equal(t, rig.Problems(user), at+"needs a layer of type context")
	rig.Equal(t, rig.Problems(user+"- {type: context, config: {values: {tenant: a}}}"), at+`is not among the context's values; did you mean "tenant"?`)
}
