package spectest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

const standInName = "stubbed"

// disconnect takes out of a spec what would reach beyond the test: the layers
// that the file names, and the models that embed, rerank and summarize.
func (s *Suite) disconnect(file *spec.Spec) (err error) {
	var remote []string
	for i := range file.Layers {
		if l := &file.Layers[i]; l.Type == "model" && l.Get("provider") != "script" {
			remote = append(remote, cmp.Or(l.Name, runner.MainModel))
		}
	}
	for i := range file.Layers {
		l := &file.Layers[i]
		if name := cmp.Or(l.Name, l.Type); slices.Contains(s.StubLayers, name) {
			l.Name, l.Type, l.Deps, l.Config = name, standInName, nil, nil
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

// standInType is the type of the layers that are not started.
func (s *Suite) standInType() compositor.Type {
	return compositor.Define(compositor.Type{Name: standInName}, func(*compositor.Build, *struct{}) (*standIn, error) {
		return &standIn{suite: s}, nil
	})
}

// A standIn offers the tools that the file mentions and that no other layer declares.
type standIn struct{ suite *Suite }

func (*standIn) DiscoversTools() {}

type toolList []*runner.Tool

func (t toolList) Tools() []*runner.Tool { return t }

func (l *standIn) Enter(_ context.Context, entry *compositor.Entry) (any, error) {
	for range compositor.All[toolList](entry.Entered) {
		return l, nil // the first offers them for all
	}
	var tools toolList
	known := toolNames(runner.DeclaredReach(l.suite.Plan))
	l.suite.eachMatch(func(m *Match, _ ...any) {
		if !slices.Contains(known, m.Tool) {
			known = append(known, m.Tool)
			tools = append(tools, &runner.Tool{Name: m.Tool, Parameters: json.RawMessage(`{"type":"object"}`), Run: notStarted})
		}
	})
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

type modelKey struct{}

// withModel sets the model that answers in the conversation that ctx starts.
func withModel(ctx context.Context, m llm.Model) context.Context {
	return context.WithValue(ctx, modelKey{}, m)
}

// replay stands in for the model of every conversation.
var replay llm.ModelFunc = func(ctx context.Context, req *llm.Request, stream func(llm.Delta)) (*llm.Response, error) {
	if req.Turn < 0 {
		return &llm.Response{Message: llm.Message{Role: llm.RoleAssistant, Text: "(A test makes no real summary.)"}, Finish: llm.FinishStop}, nil
	}
	return ctx.Value(modelKey{}).(llm.Model).Generate(ctx, req, stream)
}

// ownScript returns a plan's main model if that is a script, or else nil.
func ownScript(plan *compositor.Plan) llm.Model {
	if m, ok := plan.Layer(runner.MainModel).Value.(llm.Model); ok && llm.Describe(m).Provider == "script" {
		return m
	}
	return nil
}
