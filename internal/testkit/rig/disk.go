package rig

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/need"
	"github.com/compose/compose/spec"
)

// Main runs a package's tests and examples away from the user's state folder.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "state")
	if err == nil {
		err = os.Setenv("XDG_STATE_HOME", dir)
	}
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	m.Run()
}

// NeedSandbox ends a test that cannot run without one.
func NeedSandbox(t testing.TB) {
	t.Helper()
	if err := need.CheckSandbox(); err != nil {
		need.Missing(t, err.Error())
	}
}

// Files are texts by their paths, for a test that needs them on disk. A spec
// among them is main.yaml.
type Files map[string]string

// Folder returns a new folder with the files, and gives the test a state folder
// of its own.
func Folder(t testing.TB, files Files) string {
	t.Helper()
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	return filepath.Dir(files.Write(t))
}

// Write puts the files in a new folder, and returns the path of the spec.
func (files Files) Write(t testing.TB) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	Must(t, err)
	for name, content := range files {
		Must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o755))
	}
	return filepath.Join(dir, "main.yaml")
}

// Plan is [Load] for the files' spec.
func (files Files) Plan(t testing.TB, types ...compositor.Type) *compositor.Plan {
	t.Helper()
	return Load(t, files.Write(t), types...)
}

// Problems returns the mistakes in the files' spec, with paths from its folder.
func (files Files) Problems(t testing.TB) string {
	t.Helper()
	path := files.Write(t)
	_, err := load(path)
	if err == nil {
		t.Fatal("the spec is valid")
	}
	return strings.ReplaceAll(err.Error(), filepath.Dir(path)+string(filepath.Separator), "")
}

// Load is [Plan] for a spec on disk.
func Load(t testing.TB, path string, types ...compositor.Type) *compositor.Plan {
	t.Helper()
	plan, err := load(path, types...)
	return closeWithTest(t, plan, err)
}

func load(path string, types ...compositor.Type) (*compositor.Plan, error) {
	s, err := spec.Load(path)
	if err != nil {
		return nil, err
	}
	return compositor.Resolve(s, Registry(types...))
}

// ResolveAt saves a spec at path and resolves it. The spec has a history, a
// [Model] and the given lines, which start within its list of layers.
func ResolveAt(path string, lines ...string) (*compositor.Plan, error) {
	if err := os.WriteFile(path, []byte("layers:\n- type: history"+Model+strings.Join(lines, "\n")), 0o644); err != nil {
		return nil, err
	}
	return load(path)
}

// StartIn returns a session of the spec agent.yaml in dir, made by [ResolveAt].
func StartIn(t testing.TB, dir string, lines ...string) *Session {
	t.Helper()
	plan, err := ResolveAt(filepath.Join(dir, "agent.yaml"), lines...)
	return &Session{T: t, Plan: closeWithTest(t, plan, err)}
}

// Read returns the content of a file, or "" if there is none.
func Read(path ...string) string {
	data, _ := os.ReadFile(filepath.Join(path...))
	return string(data)
}
