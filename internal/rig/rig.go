// Package rig builds plans and runs sessions for tests, in the test's own
// process and with no socket, so that they also work under testing/synctest.
package rig

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers/askhuman"
	"github.com/compose/compose/layers/history"
	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/layers/output"
	"github.com/compose/compose/layers/prompt"
	"github.com/compose/compose/layers/runcontext"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/spec"
)

// Model is an item of layers that declares a main model. A [Session] stands in for it.
const Model = "\n- {type: model, config: {provider: script, script: [{text: unused}]}}\n"

// Registry returns the basic layer types and the given ones.
func Registry(types ...compositor.Type) compositor.Registry {
	return compositor.NewRegistry(
		askhuman.Type(), history.Type(), model.Type(), output.Type(), prompt.Type(), runcontext.Type(), tools.Type(),
	).With(types...)
}

// Type returns a layer type with no config whose layers have the given value.
func Type[T any](name string, value T) compositor.Type {
	return compositor.Define(compositor.Type{Name: name}, func(*compositor.Build, *struct{}) (T, error) { return value, nil })
}

// Files splits source into files. The first is s.yaml, and a line
// "-- name --" starts another. A line break at the very start is dropped.
func Files(source string) fstest.MapFS {
	files := fstest.MapFS{}
	for part := range strings.SplitSeq("s.yaml --\n"+strings.TrimPrefix(source, "\n"), "\n-- ") {
		name, content, _ := strings.Cut(part, " --\n")
		files[name] = &fstest.MapFile{Data: []byte(content)}
	}
	return files
}

// Resolve loads the [Files] of source and resolves them with the [Registry].
func Resolve(source string, types ...compositor.Type) (*compositor.Plan, error) {
	s, err := spec.LoadFS(Files(source), "s.yaml")
	if err != nil {
		return nil, err
	}
	return compositor.Resolve(s, Registry(types...))
}

// Plan is [Resolve] for a spec that is right. The plan closes with the test.
func Plan(t testing.TB, source string, types ...compositor.Type) *compositor.Plan {
	t.Helper()
	plan, err := Resolve(source, types...)
	if err != nil {
		t.Fatal(err)
	}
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

// Equal fails the test, and lets it go on, unless got is want.
func Equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.EquateErrors()); diff != "" {
		t.Errorf("got %+v\n(-want +got):\n%s", got, diff)
	}
}
