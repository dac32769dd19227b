package session_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/sqlite"
	"github.com/compose/compose/spec"
)

// toolbox declares the tools of a world, for a spec's layers to begin with.
const toolbox = `
layers:
  - type: history
  - type: ask-human
  - type: tools
    config:
      tools: [{func: send}, {func: look, idempotent: true}, {func: ship, confirm: true}]
`

// scripted returns a spec with those tools and a model that takes the given turns.
func scripted(turns ...string) string {
	return toolbox + "  - type: model\n    config: {provider: script, script: [" + strings.Join(turns, ", ") + "]}\n"
}

// A world is a host on a real store that can be made to crash, and a plan whose
// tools count their effects.
type world struct {
	testing.TB
	dir   string
	store *fragile
	host  *session.Host
	plan  *compositor.Plan

	during  func(ctx context.Context) (runner.ToolResult, error) // if set, stands in for a tool's work
	mu      sync.Mutex
	effects map[[2]string]int // by session and call
}

// emptyStore returns the file of a new store. Tests make thousands of worlds, and to copy it
// is much quicker than to make the tables.
var emptyStore = sync.OnceValue(func() []byte {
	dir := must(os.MkdirTemp("", "store"))
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "sessions.db")
	if err := must(sqlite.Open(context.Background(), path)).Close(); err != nil {
		panic(err)
	}
	return must(os.ReadFile(path))
})

// newWorld resolves the spec main, which may name further files, given as pairs.
func newWorld(t testing.TB, main string, files ...string) *world {
	w := &world{TB: t, dir: t.TempDir(), effects: map[[2]string]int{}}
	path := filepath.Join(w.dir, "sessions.db")
	w.check(os.WriteFile(path, emptyStore(), 0o600))
	store, err := sqlite.Open(t.Context(), path)
	w.check(err)
	t.Cleanup(func() { w.check(store.Close()) })
	w.store = &fragile{Store: store, MailboxStore: store}
	w.host, w.plan = session.New(w.store), w.resolve(main, files...)
	return w
}

func (w *world) resolve(main string, files ...string) *compositor.Plan {
	w.Helper()
	folder := fstest.MapFS{"main.yaml": {Data: []byte(main)}}
	for i := 0; i < len(files); i += 2 {
		folder[files[i]] = &fstest.MapFile{Data: []byte(files[i+1])}
	}
	file, err := spec.LoadFS(folder, "main.yaml")
	w.check(err)
	plan, err := compositor.Resolve(file, layers.Builtin(w.tool("send"), w.tool("look"), w.tool("ship")))
	w.check(err)
	w.Cleanup(func() { w.check(plan.Close()) })
	return plan
}

func (w *world) tool(name string) tools.Function {
	return tools.Func(name, "A tool.", func(ctx context.Context, _ struct{}) (runner.ToolResult, error) {
		call := tools.CallOf(ctx)
		w.mu.Lock()
		w.effects[[2]string{call.Session, call.ID}]++
		w.mu.Unlock()
		if w.during != nil {
			return w.during(ctx)
		}
		return runner.ToolResult{Content: "done: " + call.ID}, nil
	})
}

func (w *world) times(name, call string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.effects[[2]string{name, call}]
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) equal(what string, got, want any) {
	w.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		w.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func prompt(name, text string) session.Request {
	return session.Request{Session: name, Request: runner.Request{Prompt: text}}
}

func resume(name string, approved ...string) session.Request {
	req := session.Request{Session: name, Request: runner.Request{Mode: runner.ModeResume}}
	req.Answers = runner.Answers{Calls: map[string]any{}, Approvals: map[string]runner.Approval{}}
	for _, id := range approved {
		req.Answers.Approvals[id] = runner.Approval{Approved: true}
	}
	return req
}

// ends makes a run and expects its status.
func (w *world) ends(status runner.Status, req session.Request) *runner.Result {
	w.Helper()
	result, err := w.host.Run(w.Context(), w.plan, req)
	if result == nil || result.Status != status {
		w.Fatalf("got %+v and the error %v, want the status %s", result, err, status)
	}
	return result
}

// refuses expects a request to be refused.
func (w *world) refuses(code runner.Code, reason string, req session.Request) {
	w.Helper()
	result, err := w.host.Run(w.Context(), w.plan, req)
	if result != nil || err == nil || runner.AsError(err).Code != code || runner.AsError(err).Reason != reason {
		w.Fatalf("got %+v and the error %#v, want %s (%s)", result, err, code, reason)
	}
}

// dies makes a run whose process seems to die at a write.
func (w *world) dies(write int, after bool, req session.Request) {
	w.Helper()
	w.store.crashAt(write, after)
	if _, err := w.host.Run(w.Context(), w.plan, req); !w.store.restart() {
		w.Fatalf("the run ended first, with the error %v", err)
	}
}

func (w *world) runs(name string) []session.Run {
	w.Helper()
	runs, err := w.host.Runs(w.Context(), session.RunFilter{Session: name})
	w.check(err)
	return runs
}

func (w *world) events(run string) []runner.Event {
	w.Helper()
	events, err := w.host.Events(w.Context(), run, 0, 0)
	w.check(err)
	return events
}

// checkLogs expects each run to be numbered without a gap, and to end exactly once.
func (w *world) checkLogs() {
	w.Helper()
	for _, run := range w.runs("") {
		events := w.events(run.ID)
		for i, e := range events {
			if e.Seq != i+1 || e.Terminal() != (i == len(events)-1) {
				w.Fatalf("the event %d of %d of the run %s is %s, with the seq %d", i+1, len(events), run.ID, e.Type, e.Seq)
			}
		}
		w.equal("the run's status", "run_"+string(run.Status), string(events[len(events)-1].Type))
	}
}

// A plainStore has only the methods that every store has.
type plainStore struct{ session.Store }

// A fragile store fails at a chosen write and at all that follow, which is how
// a store sees a process die.
type fragile struct {
	session.Store
	session.MailboxStore
	mu          sync.Mutex
	left        int // writes until the crash
	after, dead bool
	commits     int

	beforeWrite func(write int) // if set, is called before each that counts
}

var errCrash = errors.New("crash")

// crashAt counts from 1. With after, that write is the last that takes effect.
func (f *fragile) crashAt(write int, after bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.left, f.after = write, after
}

// restart reports whether there was a crash, and if so ends it.
func (f *fragile) restart() (crashed bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	crashed, f.dead = f.dead, false
	return crashed
}

func (f *fragile) attempt(counts bool, write func() error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.dead {
		return errCrash
	} else if !counts {
		return write()
	}
	f.commits++
	if f.beforeWrite != nil {
		f.beforeWrite(f.commits)
	}
	if f.left--; f.left != 0 {
		return write()
	}
	if f.dead = true; f.after {
		return errors.Join(write(), errCrash)
	}
	return errCrash
}

func (f *fragile) Begin(ctx context.Context, o *session.Opening) error {
	return f.attempt(true, func() error { return f.Store.Begin(ctx, o) })
}

func (f *fragile) Write(ctx context.Context, commits ...session.Commit) (replies []session.Reply, err error) {
	renewal := commits[0].Step == session.Keep && commits[0].Lease > 0
	err = f.attempt(!renewal, func() error {
		replies, err = f.Store.Write(ctx, commits...)
		return err
	})
	return replies, err
}
