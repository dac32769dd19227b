// Package tooltest lets a test call the tools of a spec as a model would.
package tooltest

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/need"
	"github.com/compose/compose/internal/sandbox"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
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
	if err := sandbox.Check(); err != nil {
		need.Missing(t, err.Error())
	}
}

// Folder returns a new folder with the given files, and gives the test a state
// folder of its own.
func Folder(t testing.TB, files map[string]string) string {
	t.Helper()
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	dir, err := filepath.EvalSymlinks(t.TempDir())
	Must(t, err)
	for name, content := range files {
		Must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o755))
	}
	return dir
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Read returns the content of a file, or "" if there is none.
func Read(path ...string) string {
	data, _ := os.ReadFile(filepath.Join(path...))
	return string(data)
}

// Resolve saves a spec at path and resolves it. The spec has a history, a model
// and the given lines, which start within its list of layers.
func Resolve(path string, lines ...string) (*compositor.Plan, error) {
	source := "layers:\n- type: history\n- {type: model, config: {provider: script, script: [{text: unused}]}}\n" + strings.Join(lines, "\n")
	if err := os.WriteFile(path, []byte(source), 0o644); err != nil {
		return nil, err
	}
	file, err := spec.Load(path)
	if err != nil {
		return nil, err
	}
	return compositor.Resolve(file, layers.Builtin())
}

// A Session makes one run after another.
type Session struct {
	Plan *compositor.Plan
	// Request is what each run starts from. Its Snapshot follows the session.
	Request runner.Request
	Result  *runner.Result // of the last run

	t testing.TB
}

// New starts a session of the spec agent.yaml in dir, made as by [Resolve].
func New(t testing.TB, dir string, lines ...string) *Session {
	t.Helper()
	plan, err := Resolve(filepath.Join(dir, "agent.yaml"), lines...)
	Must(t, err)
	t.Cleanup(func() { Must(t, plan.Close()) })
	return &Session{Plan: plan, Request: runner.Request{Prompt: "Go."}, t: t}
}

// A Turn is the calls that the model makes at once. With none it ends its task.
type Turn []llm.Call

// Call returns a turn of one call, whose arguments are given as names and values.
func Call(tool string, pairs ...any) Turn {
	args := map[string]any{}
	for i := 0; i < len(pairs); i += 2 {
		args[pairs[i].(string)] = pairs[i+1]
	}
	raw, _ := json.Marshal(args)
	return Turn{{Name: tool, Args: raw}}
}

// Script returns a turn that calls shell_run.
func Script(script string, pairs ...any) Turn {
	return Call("shell_run", append(pairs, "script", script)...)
}

// Run makes a run that must succeed, and returns the result of each call. That
// of a call that failed starts with "error: ".
func (s *Session) Run(turns ...Turn) []string {
	s.t.Helper()
	results, err := s.Try(context.Background(), turns...)
	Must(s.t, err)
	return results
}

// Try is Run for a run that may fail.
func (s *Session) Try(ctx context.Context, turns ...Turn) (results []string, err error) {
	req := s.Request
	req.Model = &model{turns}
	req.OnEvent = func(e runner.Event) {
		if done, ok := e.Data.(*runner.ToolFinished); ok && done.IsError {
			results = append(results, "error: "+done.Content)
		} else if ok {
			results = append(results, done.Content)
		}
		if s.Request.OnEvent != nil {
			s.Request.OnEvent(e)
		}
	}
	if s.Result, err = runner.Run(ctx, s.Plan, req); s.Result != nil {
		s.Request.Snapshot = s.Result.Snapshot
	}
	return results, err
}

type model struct{ turns []Turn }

func (*model) Info() llm.Info { return llm.Info{Provider: "test", Name: "test"} }

func (m *model) Generate(context.Context, *llm.Request, func(llm.Delta)) (*llm.Response, error) {
	resp := &llm.Response{Message: llm.Message{Role: llm.RoleAssistant, Text: "Done."}, Finish: llm.FinishStop}
	if len(m.turns) > 0 {
		resp.Message.Calls, m.turns = m.turns[0], m.turns[1:]
	}
	return resp, nil
}

// Expect compares results with what is wanted, in which "…" stands for any text.
func Expect(t testing.TB, got []string, want ...string) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %d results, want %d: %q", len(got), len(want), got)
	}
	for i := range got {
		pattern := strings.ReplaceAll(regexp.QuoteMeta(want[i]), "…", ".*")
		if !regexp.MustCompile("(?s)^" + pattern + "$").MatchString(got[i]) {
			t.Errorf("result %d:\n got %q\nwant %q", i, text.Cut(got[i], 900), want[i])
		}
	}
}
