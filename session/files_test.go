package session_test

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/snapshot"
)

// on returns the request for a snapshot file in the world's folder.
func (w *world) on(file string, req session.Request) session.Request {
	req.Session, req.File = "", filepath.Join(w.dir, file)
	if req.Fork != "" {
		req.Fork = filepath.Join(w.dir, req.Fork)
	}
	return req
}

func (w *world) read(file string) []byte {
	w.Helper()
	data, err := os.ReadFile(filepath.Join(w.dir, file))
	w.check(err)
	return data
}

func (w *world) put(file string, data []byte) {
	w.Helper()
	w.check(os.WriteFile(filepath.Join(w.dir, file), data, 0o600))
}

func (w *world) revision(file string) int {
	w.Helper()
	s, err := snapshot.Parse(w.read(file))
	w.check(err)
	return s.Revision
}

func forked(to string, req session.Request) session.Request {
	req.Fork = to
	return req
}

func TestANewFileNamesItsSessionBeforeAnythingRuns(t *testing.T) {
	w := newWorld(t, sending)
	w.dies(4, true, w.on("s.json", prompt("", "Go.")))
	w.equal("the revision", w.revision("s.json"), 0)
	w.ends(runner.Succeeded, w.on("s.json", resume("")))
	w.equal("the revision and the effects", []int{w.revision("s.json"), len(w.effects)}, []int{1, 1})
}

func TestAFileThatMissedItsResultGetsItOnce(t *testing.T) {
	for name, again := range map[string]session.Request{"a bare resume": resume(""), "the same request": resume("", "c1")} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, shipping)
			first := w.ends(runner.Suspended, w.on("s.json", prompt("", "Go.")))
			old := w.read("s.json")
			w.put("copy.json", old)
			w.dies(4, true, w.on("s.json", resume("", "c1")))
			w.equal("the revision", w.revision("s.json"), 1)

			w.refuses(runner.CodeConflict, session.ReasonStale, w.on("copy.json", again))
			w.refuses(runner.CodeConflict, session.ReasonStale, w.on("s.json", prompt("", "Something else.")))
			res := w.ends(runner.Succeeded, w.on("s.json", again))
			w.equal("the outcome", []any{res.Text(), w.revision("s.json"), len(w.runs("")), w.times(first.Session, "c1")}, []any{"Shipped.", 2, 2, 1})
			w.put("s.json", old)
			w.refuses(runner.CodeConflict, session.ReasonStale, w.on("s.json", again))
		})
	}
}

func TestAFileThatCannotBeWrittenLosesNothing(t *testing.T) {
	w := newWorld(t, sending)
	path := filepath.Join(w.dir, "s.json")
	w.during = func(context.Context) (runner.ToolResult, error) {
		w.check(os.Rename(path, path+".away"))
		return runner.ToolResult{}, os.MkdirAll(filepath.Join(path, "in the way"), 0o700)
	}
	res, err := w.host.Run(t.Context(), w.plan, w.on("s.json", prompt("", "Go.")))
	w.equal("the outcome", []any{res.Status, runner.AsError(err).Code}, []any{runner.Succeeded, runner.CodeStoreError})
	w.check(os.RemoveAll(path))
	w.check(os.Rename(path+".away", path))
	w.equal("the run", w.ends(runner.Succeeded, w.on("s.json", resume(""))).RunID, res.RunID)
}

func TestAFileTravelsButNeverBranches(t *testing.T) {
	here, there := newWorld(t, sending), newWorld(t, sending)
	next := prompt("", "Next.")
	here.ends(runner.Succeeded, here.on("s.json", next))
	there.put("s.json", here.read("s.json"))
	there.ends(runner.Succeeded, there.on("s.json", next))
	here.put("s.json", there.read("s.json"))
	res := here.ends(runner.Succeeded, here.on("s.json", next))
	stored, err := session.New(here.store).Snapshot(t.Context(), res.Session)
	here.check(err)
	here.equal("the stored session", marshal(here, stored), string(here.read("s.json")))

	for _, status := range []runner.Status{runner.Succeeded, runner.Failed} { // as far as here, and further
		there.ends(status, there.on("s.json", next))
		here.put("branch.json", there.read("s.json"))
		here.refuses(runner.CodeConflict, session.ReasonStale, here.on("branch.json", next))
	}
}

func TestAFileIsAdoptedUpTo31RunsAhead(t *testing.T) {
	w := newWorld(t, scripted(slices.Repeat([]string{`{text: Yes.}`}, 34)...))
	next := prompt("", "Next.")
	w.ends(runner.Succeeded, w.on("s.json", next))
	for range 32 {
		w.put("31.json", w.read("s.json"))
		_, err := session.New(nil).Run(t.Context(), w.plan, w.on("s.json", next))
		w.check(err)
	}
	_, err := w.host.Run(t.Context(), w.plan, w.on("s.json", next))
	if err == nil || !strings.Contains(err.Error(), "32 runs ahead") || !strings.Contains(err.Error(), "over 31 at most") {
		t.Fatalf("32 runs ahead: %v", err)
	}
	w.ends(runner.Succeeded, w.on("31.json", next))
}

func TestAFileMayBeLaidOutAnewButNotEdited(t *testing.T) {
	w := newWorld(t, shipping)
	w.ends(runner.Suspended, w.on("s.json", prompt("", "Go.")))
	var tree any
	w.check(json.Unmarshal(w.read("s.json"), &tree))
	pretty, _ := json.MarshalIndent(tree, "", "\t")
	w.put("s.json", bytes.ReplaceAll(pretty, []byte(`"args": {}`), []byte(`"args": {"to": "production"}`)))
	w.refuses(runner.CodeInvalidSnapshot, session.ReasonStale, w.on("s.json", resume("", "c1")))
	w.put("s.json", append([]byte("\ufeff"), bytes.ReplaceAll(pretty, []byte("\n"), []byte("\r\n"))...))
	w.ends(runner.Succeeded, w.on("s.json", resume("", "c1")))
}

func TestPruningAnInterruptedRunRetiresItsSnapshot(t *testing.T) {
	w := newWorld(t, shipping)
	w.ends(runner.Suspended, w.on("s.json", prompt("", "Go.")))
	w.dies(3, false, w.on("s.json", resume("", "c1")))
	run := w.runs("")[0]
	_, err := w.store.Write(t.Context(), session.Commit{Run: run.ID, Fence: run.Fence, Step: session.Release})
	w.check(err)
	_, err = w.host.Prune(t.Context(), session.PruneFilter{Waiting: true}, nil)
	w.check(err)
	w.refuses(runner.CodeConflict, "", w.on("s.json", resume("", "c1")))
}

func TestAForkThatDiedIsRecoveredByTheSameRequest(t *testing.T) {
	for _, write := range []int{1, 3} {
		w := newWorld(t, shipping)
		source := w.ends(runner.Suspended, w.on("s.json", prompt("", "Go."))).Session
		before := w.read("s.json")
		for _, req := range []session.Request{forked("branch", resume(source, "c1")), w.on("s.json", forked("branch.json", resume("", "c1")))} {
			w.dies(write, true, req)
			res := w.ends(runner.Succeeded, req)
			w.equal("the effects in the fork and in its source", []int{w.times(res.Session, "c1"), w.times(source, "c1")}, []int{1, 0})
			w.refuses(runner.CodeInvalidRequest, "", req)
		}
		w.equal("the source", w.read("s.json"), before)
	}
}

func TestARefusalLeavesNoTrace(t *testing.T) {
	w := newWorld(t, shipping)
	other := newWorld(t, shipping)
	waiting := other.ends(runner.Suspended, prompt("travels", "Go.")).Snapshot
	w.put("waits.json", []byte(marshal(w, waiting)))
	adopting := resume("", "unknown")
	adopting.Snapshot = waiting
	for _, req := range []session.Request{
		prompt("s", " "), resume("s"), prompt("a\nb", "Go."), prompt(strings.Repeat("s", 201), "Go."), adopting,
		w.on("new.json", prompt("", " ")), w.on("new.json", resume("")), w.on("no/folder.json", prompt("", "Go.")),
		w.on("waits.json", forked("new.json", resume("", "unknown"))), w.on("waits.json", forked("waits.json", resume(""))),
		forked("new", prompt("", "Go.")), forked("new", prompt("s", "Go.")), w.on("none.json", forked("new.json", prompt("", "Go."))),
	} {
		w.refuses(runner.CodeInvalidRequest, "", req)
	}
	files, _ := filepath.Glob(filepath.Join(w.dir, "*.json*"))
	w.equal("the writes and the files", []int{w.store.commits, len(files)}, []int{0, 1})
}

func TestARefusalAfterTheClaimGivesItBack(t *testing.T) {
	// Only an entered layer knows whether it has a tool, so the runner refuses this late.
	w := newWorld(t, shipping)
	waiting := *newWorld(t, shipping).ends(runner.Suspended, prompt("s", "Go.")).Snapshot
	waiting.Deferred = []runner.DeferredCall{waiting.Deferred[0]}
	waiting.Deferred[0].ToolDigest = "live:other"
	req := resume("s", "c1")
	req.Snapshot = &waiting
	w.refuses(runner.CodeSpecDrift, "", req)
	_, err := w.host.Snapshot(t.Context(), "s")
	w.equal("the writes, the runs and the session", []any{w.store.commits, len(w.runs("")), err == nil}, []any{2, 0, false})
}
