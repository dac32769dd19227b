package spec_test

import (
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
)

// usesStage is an item of layers that puts the variable STAGE where secrets go.
const usesStage = `
- {type: tools, config: {tools: [{name: ship, command: [go], env: {STAGE: "${env.STAGE:-none}"}}]}}`

func TestNotSecretExemptsAVariable(t *testing.T) {
	t.Setenv("STAGE", "production")
	const (
		exempt = "not_secret: [STAGE]\n"
		layers = "layers:" + rig.Model
		calls  = "\n- {type: agent, config: {spec: a.yaml}}\n-- a.yaml --\n"
	)
	for name, test := range map[string]struct {
		source string
		want   []string
	}{
		"unlisted":                      {layers + usesStage, []string{"STAGE"}},
		"listed":                        {exempt + layers + usesStage, nil},
		"listed in an include":          {"include: a.yaml\n" + layers + usesStage + "\n-- a.yaml --\n" + exempt, nil},
		"used in an include":            {exempt + "include: a.yaml\n-- a.yaml --\n" + layers + usesStage, nil},
		"unlisted in a sub-agent":       {layers + calls + layers + usesStage, []string{"STAGE"}},
		"listed for a sub-agent":        {exempt + layers + calls + layers + usesStage, nil},
		"listed by a sub-agent":         {layers + calls + exempt + layers + usesStage, nil},
		"a sub-agent binds no caller":   {layers + usesStage + calls + exempt + layers, []string{"STAGE"}},
		"a provider's key stays secret": {exempt + "layers: [{type: model, config: {provider: openai, model: m, api_key_env: STAGE}}]", []string{"STAGE"}},
	} {
		t.Run(name, func(t *testing.T) {
			plan := rig.Plan(t, test.source)
			rig.Equal(t, plan.SecretVariablesIn("Is production up?"), test.want)
			rig.Equal(t, plan.SecretVariablesIn("Is staging up?"), nil)
			rig.Equal(t, len(plan.Secrets) > 0, test.want != nil)
		})
	}
}

func TestMistakesInNotSecret(t *testing.T) {
	t.Setenv("KEY", "key-0123456789")
	const layers = "\nlayers: [{type: model, config: {provider: openai, model: m, base_url: 'http://host/${env.STAGE:-dev}', api_key_env: KEY}}]"
	for source, want := range map[string]string{
		"not_secret: [STAEG]":        `s.yaml:1:14: warning: not_secret[0]: the spec reads no variable STAEG; did you mean "STAGE"?`,
		"not_secret: [STAGE, KEY]":   "s.yaml:1:21: warning: not_secret[1]: KEY stays masked, because a layer uses it as a key or lists it under secrets",
		"not_secret: ['${env.KEY}']": "s.yaml:1:14: not_secret[0]: expected the name of a variable, such as STAGE, and not its value",
	} {
		rig.Equal(t, rig.Problems(source+layers), want)
	}
}

func TestANameThatAnotherFileMayNeedIsNotUnread(t *testing.T) {
	const layers = "layers:" + rig.Model
	for _, source := range []string{
		"not_secret: [STAGE]\n" + layers + "- {type: agent, config: {spec: a.yaml}}\n-- a.yaml --\n" + layers + usesStage,
		"include: a.yaml\n" + layers + "\n-- a.yaml --\nnot_secret: [STAGE]",
	} {
		rig.Equal(t, rig.Problems(source), "")
	}
}
