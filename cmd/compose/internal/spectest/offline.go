package spectest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/layers/credential"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

const standInName = "stubbed"

// disconnect takes out of a spec what would reach beyond the test: the layers
// that the file names, and the models that embed, rerank and summarize. A
// guardrail cannot do without its model, whose calls the middleware answers.
func (s *Suite) disconnect(file *spec.Spec) (err error) {
	var remote []string
	for i := range file.Layers {
		l := &file.Layers[i]
		if l.Type == "model" && l.Get("provider") != "script" {
			remote = append(remote, cmp.Or(l.Name, runner.MainModel))
		}
	}
	for i := range file.Layers {
		l := &file.Layers[i]
		if name := cmp.Or(l.Name, l.Type); slices.Contains(s.StubLayers, name) {
			l.Name = name
			l.Type = standInName
			l.Deps = nil
			l.Config = nil
		}
		if l.Type == "guardrail" {
			continue
		}
		bound := len(l.Deps)
		l.Deps = maps.Clone(l.Deps)
		maps.DeleteFunc(l.Deps, func(_, name string) bool { return slices.Contains(remote, name) || slices.Contains(s.StubLayers, name) })
		if len(l.Deps) < bound && l.Get("min_score") != "" { // the scores of a search by words have no scale
			err = errors.Join(err, l.Set("min_score", nil))
		}
	}
	return err
}

// offlineCredentialType is the type "credential", but fetches nothing: every secret is the
// same made-up text.
func offlineCredentialType() compositor.Type {
	madeUp := func(context.Context, credential.Request) (credential.Token, error) {
		return credential.Token{Secret: "stand-in-for-a-credential"}, nil
	}
	return credential.Type(credential.Func(secret.StandInFunction, madeUp))
}

// standInType is the type of the layers that are not started.
func (s *Suite) standInType() compositor.Type {
	return compositor.Define(compositor.Type{Name: standInName}, func(*compositor.Build, *struct{}) (*standIn, error) {
		return &standIn{suite: s}, nil
	})
}

// A standIn offers the tools that the file mentions or a flow calls, and that no other
// layer declares.
type standIn struct{ suite *Suite }

func (*standIn) DiscoversTools() {}

type toolList []*runner.Tool

func (t toolList) Tools() []*runner.Tool { return t }

func (l *standIn) Enter(_ context.Context, entry *compositor.Entry) (any, error) {
	_, first := compositor.Shared(entry, func() *standIn { return l })
	if !first {
		return l, nil // the first offers them for all
	}
	var tools toolList
	known := toolNames(runner.DeclaredReach(l.suite.Plan))
	offer := func(name string) {
		if name != "" && !slices.Contains(known, name) {
			known = append(known, name)
			tools = append(tools, &runner.Tool{Name: name, Parameters: json.RawMessage(`{"type":"object"}`), Run: notStarted})
		}
	}
	l.suite.eachMatch(func(m *Match, _ ...any) { offer(m.Tool) })
	for _, step := range stepsOf(everyLayer(l.suite.Plan)) {
		offer(step.Tool)
	}
	return tools, nil
}

func notStarted(context.Context, *runner.Call) (runner.ToolResult, error) {
	return runner.ToolResult{}, errors.New("this tool's layer is in stub_layers, so it cannot run")
}

func toolNames(reach runner.Reach) (names []string) {
	for _, tool := range reach.Tools {
		names = append(names, tool.Name)
	}
	return names
}
