package knowledge_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

func TestAStepGetsEveryPassageAsJSON(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	documents := rig.Files{"main.yaml": rig.Spec([]string{"{type: knowledge, config: {paths: kb, mode: tool, top_k: 26}}"})}
	for letter := 'a'; letter <= 'z'; letter++ {
		documents["kb/"+string(letter)+".md"] = strings.Repeat("Trains are booked early. ", 30) + string(letter)
	}
	plan := documents.Plan(t)

	got := rig.Step(t, plan, "knowledge_search", `{"query":"trains"}`)
	var passages []any
	rig.Must(t, json.Unmarshal([]byte(got), &passages))
	rig.Equal(t, len(passages), 26)
	for _, tool := range runner.DeclaredTools(plan) {
		rig.Must(t, spec.Schema(tool.Returns).Validate([]byte(got)))
	}
	rig.Equal(t, rig.Step(t, plan, "knowledge_search", `{"query":"zebras"}`), "[]")
}

func TestAFlowIsWarnedOfALayerThatItNeverSearches(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	plan := rig.Files{
		"kb/a.md":   "Trains are booked early.",
		"main.yaml": "layers: [{type: knowledge, config: {paths: kb, mode: prompt}}, {type: flow, config: {steps: [{value: 1}]}}]",
	}.Plan(t)
	rig.Match(t, []string{fmt.Sprint(plan.Warnings)}, "…a flow never searches this layer; set mode: tool…")
}
