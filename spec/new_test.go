package spec_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/agent"
	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/spec"
)

func TestASpecInGoReadsOnlyItsOwnEnvironment(t *testing.T) {
	t.Setenv("DB_PASSWORD", "of-the-process")
	t.Setenv("OPENAI_API_KEY", "of-the-process")
	child := rig.Files{"main.yaml": "description: ${env.DB_PASSWORD:-unset} ${env.HOST}\nlayers:" + rig.Model}.Write(t)
	s, err := spec.New(spec.Spec{Layers: []spec.Layer{
		{Type: "model", Config: model.Config{Provider: "openai", Model: "m", APIKeyEnv: "KEY", Headers: map[string]string{"a": "${env.OPENAI_API_KEY:-}"}}},
		{Type: "agent", Config: agent.Config{Spec: child}},
	}}, environment)
	rig.Must(t, err)
	plan, err := compositor.Resolve(s, rig.Registry())
	rig.Must(t, err)
	defer plan.Close()
	rig.Equal(t, plan.Secrets, []string{"key-0123456789"})
	rig.Equal(t, plan.Children()[0].Spec.Description, "unset api.example.com")
}

func TestNewRefusesALoadedSpec(t *testing.T) {
	loaded, err := spec.LoadFS(rig.FS("layers: []"), "s.yaml")
	rig.Must(t, err)
	_, err = spec.New(*loaded, environment)
	rig.Equal(t, fmt.Sprint(err), "s.yaml: this spec is loaded already; give the options to Load")
}

func TestLiteralTextStaysAsItIs(t *testing.T) {
	parts := []string{"$", "${", "{", "}", "env.KEY", "${env.KEY}", "{env.KEY}", "${env.$}", "${inputs.who}", "${HOME}", " "}
	random := rand.New(rand.NewPCG(1, 2))
	randomText := func() string {
		var text strings.Builder
		for range random.IntN(5) {
			text.WriteString(parts[random.IntN(len(parts))])
		}
		return text.String()
	}
	for range 2000 {
		first := randomText()
		second := randomText()
		written := spec.Literal(first) + spec.Literal(second) + "${env.N}"
		given := config{Text: written, Prompt: spec.Template(written), Headers: map[string]string{"a": written}}
		s, err := spec.New(spec.Spec{Layers: []spec.Layer{{Config: given}}}, environment)
		rig.Must(t, err)
		var read config
		c := spec.Check(s)
		c.Decode(&s.Layers[0], &read)
		want := first + second + "3"
		got := []string{read.Text, read.Prompt.Expand(func(spec.Ref) any { return "?" }), read.Headers["a"], c.Problems().Error()}
		rig.Equal(t, got, []string{want, want, want, ""})
	}
}
