package spectest

import (
	"maps"
	"slices"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/internal/optional"
	"github.com/compose/compose/layers"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// shownPrefix tells a digest of what the model is shown from one of layers.
const shownPrefix = "shown-"

// isStale reports whether the spec has changed since a case was recorded.
func (s *Suite) isStale(c *Case, recorded *recording) bool {
	if strings.HasPrefix(recorded.Spec, shownPrefix) {
		return recorded.Spec != s.shownDigest(c)
	}
	return recorded.Spec != s.layersDigest()
}

// shownDigest covers the prompts and the tools that the spec shows to the models of
// a case. It is the same offline and live, and on any machine: the spec is read with
// the test file's variables alone, and nothing is taken out of it or swapped.
func (s *Suite) shownDigest(c *Case) string {
	fromFile := func(name string) (string, bool) {
		value, ok := s.Env[name]
		return value, ok
	}
	plan, err := resolveWritten(s.specPath, spec.Env(fromFile))
	if err != nil { // it needs the environment even to be read
		plan, err = resolveWritten(s.specPath, spec.Env(s.lookupEnv))
	}
	if err != nil {
		return s.layersDigest()
	}
	defer plan.Close()
	req, _ := s.request(c) // it was read when the file was checked
	return shownPrefix + digest(shownBy(plan, req.Inputs, req.Prompt == "")...)
}

func resolveWritten(path string, env spec.Option) (*compositor.Plan, error) {
	file, err := spec.Load(path, env, spec.AllowUnsetEnv())
	if err != nil {
		return nil, err
	}
	return compositor.Resolve(file, layers.Builtin())
}

// shownBy lists what a plan shows to its model, and its sub-agents to theirs.
// ownMessage says that the conversation begins with the spec's own user message.
func shownBy(plan *compositor.Plan, given map[string]any, ownMessage bool) []any {
	declared := maps.Clone(given)
	maps.DeleteFunc(declared, func(name string, _ any) bool { return !slices.Contains(plan.Inputs.Names(), name) })
	inputs, _ := plan.Inputs.Bind(declared) // a run reports those that are wrong

	if runner.HasFlow(plan) {
		return shownByFlow(plan, inputs)
	}
	first := runner.Preview(plan, inputs)
	shown := []any{first.System}
	if ownMessage && len(first.Messages) > 0 {
		shown = append(shown, first.Messages[0].Text)
	}
	for _, tool := range first.Tools {
		shown = append(shown, tool.Name, tool.Description, tool.Parameters)
	}
	for _, l := range plan.Layers {
		// What these show is not known before they start, so their config stands for it.
		unbuilt := l.Value == nil && !compositor.Provides[optional.ModelLayer](l)
		if unbuilt || compositor.Provides[runner.Discoverer](l) {
			shown = append(shown, l.Digest)
		}
	}
	for _, child := range plan.Children() {
		shown = append(shown, shownBy(child, inputs, false))
	}
	return shown
}

// shownByFlow lists the steps of a flow that ask a model, or that make the values for one.
func shownByFlow(plan *compositor.Plan, inputs map[string]any) []any {
	shown := []any{inputs}
	for _, step := range stepsOf(plan.Layers) {
		agent := agentOf(plan, step.Tool)
		if agent != nil {
			shown = append(shown, step.ID, step.Digest, shownBy(agent, inputs, true))
		} else if slices.Contains([]string{drive.KindGenerate, "value", "for_each"}, step.Kind) {
			shown = append(shown, step.ID, step.Digest)
		}
	}
	return shown
}

// layersDigest is what the first release recorded: the configs of three types of layer.
func (s *Suite) layersDigest() string {
	var digests []any
	for _, l := range everyLayer(s.Plan) {
		instructs := slices.Contains([]string{"prompt", "tools", "output"}, l.Type.Name)
		if instructs && !slices.Contains(s.StubLayers, l.Name) {
			digests = append(digests, l.Digest)
		}
	}
	return digest(digests...)
}
