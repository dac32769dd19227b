// Package layertest runs specs for the tests of layer types.
package layertest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
	"github.com/compose/compose/spec"
)

// Files are texts by their paths. The spec among them is main.yaml.
type Files map[string]string

// Write puts the files in a new folder, and returns the path of the spec.
func (files Files) Write(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, "main.yaml")
}

// Plan resolves the files' spec.
func (files Files) Plan(t testing.TB, functions ...tools.Function) *compositor.Plan {
	t.Helper()
	return Load(t, files.Write(t), functions...)
}

// Problems returns what is wrong with the files' spec, with paths from its folder.
func (files Files) Problems(t testing.TB) string {
	t.Helper()
	path := files.Write(t)
	_, err := resolve(path, nil)
	if err == nil {
		t.Fatal("the spec is valid")
	}
	return strings.ReplaceAll(err.Error(), filepath.Dir(path)+string(filepath.Separator), "")
}

// Load resolves a spec. The plan closes with the test.
func Load(t testing.TB, path string, functions ...tools.Function) *compositor.Plan {
	t.Helper()
	plan, err := resolve(path, functions)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := plan.Close(); err != nil {
			t.Error(err)
		}
	})
	return plan
}

func resolve(path string, functions []tools.Function) (*compositor.Plan, error) {
	file, err := spec.Load(path)
	if err != nil {
		return nil, err
	}
	return compositor.Resolve(file, layers.Builtin(functions...))
}

// An Outcome is a run's result and what happened on the way.
type Outcome struct {
	*runner.Result
	Events   []runner.Event // the stored ones
	Warnings []string
}

// Run makes a run that must end with the given status. The outcome's snapshot
// has been through JSON, as it would between two processes.
func Run(t testing.TB, plan *compositor.Plan, req runner.Request, want runner.Status) Outcome {
	t.Helper()
	var o Outcome
	req.OnEvent = func(e runner.Event) {
		if warning, ok := e.Data.(*runner.Warning); ok {
			o.Warnings = append(o.Warnings, warning.Message)
		}
		if e.Seq > 0 {
			o.Events = append(o.Events, e)
		}
	}
	var err error
	if o.Result, err = runner.Run(t.Context(), plan, req); o.Result == nil || o.Status != want {
		t.Fatalf("want the status %s, got %+v and the error %v", want, o.Result, err)
	}
	data, err := o.Snapshot.Marshal()
	if err == nil {
		o.Snapshot, err = snapshot.Parse(data)
	}
	if err != nil {
		t.Fatal(err)
	}
	return o
}

// Results lists the tools' results in the snapshot's conversation, in order.
// That of a failed call starts with "error: ".
func (o Outcome) Results() []string {
	var results []string
	for _, m := range o.Snapshot.Messages {
		if m.Role == llm.RoleTool && m.IsError {
			results = append(results, "error: "+m.Text)
		} else if m.Role == llm.RoleTool {
			results = append(results, m.Text)
		}
	}
	return results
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
