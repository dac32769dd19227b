// Package rig builds plans and runs sessions for tests, in the test's own
// process. With a spec in memory it opens no file or socket, and so also works
// under testing/synctest.
package rig

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers"
	"github.com/compose/compose/spec"
)

// Model is an item of layers that declares a main model. A [Session] stands in for it.
const Model = "\n- {type: model, config: {provider: script, script: [{text: unused}]}}\n"

// Registry returns the built-in layer types and the given ones.
func Registry(types ...compositor.Type) compositor.Registry { return layers.Builtin().With(types...) }

// Type returns a layer type with no config whose layers have the given value.
func Type[T any](name string, value T) compositor.Type {
	return compositor.Define(compositor.Type{Name: name}, func(*compositor.Build, *struct{}) (T, error) { return value, nil })
}

// FS splits source into files. The first is s.yaml, and a line
// "-- name --" starts another. A line break at the very start is dropped.
func FS(source string) fstest.MapFS {
	files := fstest.MapFS{}
	for part := range strings.SplitSeq("s.yaml --\n"+strings.TrimPrefix(source, "\n"), "\n-- ") {
		name, content, _ := strings.Cut(part, " --\n")
		files[name] = &fstest.MapFile{Data: []byte(content)}
	}
	return files
}

// Resolve loads the [FS] of source and resolves them with the [Registry].
func Resolve(source string, types ...compositor.Type) (*compositor.Plan, error) {
	s, err := spec.LoadFS(FS(source), "s.yaml")
	if err != nil {
		return nil, err
	}
	return compositor.Resolve(s, Registry(types...))
}

// Plan is [Resolve] for a spec that is right. The plan closes with the test.
func Plan(t testing.TB, source string, types ...compositor.Type) *compositor.Plan {
	t.Helper()
	plan, err := Resolve(source, types...)
	return closeWithTest(t, plan, err)
}

// closeWithTest ends the test on an error, and otherwise closes the plan when it ends.
func closeWithTest(t testing.TB, plan *compositor.Plan, err error) *compositor.Plan {
	t.Helper()
	Must(t, err)
	t.Cleanup(func() { Equal(t, plan.Close(), nil) })
	return plan
}

// Problems returns the mistakes in source or else its warnings, a line each.
func Problems(source string, types ...compositor.Type) string {
	plan, err := Resolve(source, types...)
	if err != nil {
		return err.Error()
	}
	defer plan.Close()
	return plan.Warnings.Error()
}

// Spec returns a spec of the given layers, with history and a model that gives
// the turns and then says "done". Each layer and turn is a YAML flow mapping.
func Spec(layers []string, turns ...string) string {
	var out strings.Builder
	out.WriteString("layers:\n")
	for _, layer := range layers {
		out.WriteString("  - " + layer + "\n")
	}
	out.WriteString("  - type: history\n  - type: model\n    config:\n      provider: script\n      script:\n")
	for _, turn := range turns {
		out.WriteString("        - " + turn + "\n")
	}
	return out.String() + "        - {text: done}\n"
}

// Calls returns a turn of calls, each a tool's name and maybe, after a space,
// its arguments.
func Calls(calls ...string) string {
	written := make([]string, len(calls))
	for i, call := range calls {
		name, args, given := strings.Cut(call, " ")
		if !given {
			args = "{}"
		}
		written[i] = "{name: " + name + ", arguments: " + args + "}"
	}
	return "{tool_calls: [" + strings.Join(written, ", ") + "]}"
}
