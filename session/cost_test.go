package session_test

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/sqlite"
)

// A worker is a model that makes one call a turn, and answers after so many.
type worker struct {
	calls  int
	answer string
}

func (m worker) Generate(_ context.Context, req *llm.Request, _ func(llm.Delta)) (*llm.Response, error) {
	message := llm.Message{Role: llm.RoleAssistant, Text: m.answer}
	if req.Turn%(m.calls+1) < m.calls {
		message = llm.Message{Role: llm.RoleAssistant, Calls: []llm.Call{{Name: "send"}}}
	}
	return &llm.Response{Message: message}, nil
}

// Info gives it a window that no conversation here fills.
func (worker) Info() llm.Info { return llm.Info{Name: "worker", ContextWindow: 1 << 30} }

var twoKiB = strings.Repeat("0123456789abcde ", 128)

func workload(t testing.TB) *world {
	w := newWorld(t, sending+"limits: {max_turns: 2000}\n")
	w.during = func(context.Context) (runner.ToolResult, error) { return runner.ToolResult{Content: twoKiB}, nil }
	return w
}

func (w *world) work(name string, model worker) *runner.Result {
	req := prompt(name, "Go.")
	req.Model = model
	return w.ends(runner.Succeeded, req)
}

// overhead makes runs of one session, and returns the store's size as a multiple
// of the last snapshot's.
func (w *world) overhead(runs int, model worker) float64 {
	var last *runner.Result
	for range runs {
		last = w.work("s", model)
	}
	w.check(w.store.Store.(*sqlite.Store).Close())
	info, err := os.Stat(filepath.Join(w.dir, "sessions.db"))
	w.check(err)
	return float64(info.Size()) / float64(len(marshal(w, last.Snapshot)))
}

func TestATurnTakesTwoCommits(t *testing.T) {
	w := workload(t)
	w.work("s", worker{calls: 20, answer: "Done."})
	w.equal("the commits: the claim, two for each call, two for the answer", w.store.commits, 1+2*20+2)
}

func TestARunReadsTheConversationOnlyIfAnotherHostChangedIt(t *testing.T) {
	w := workload(t)
	first, second := w.work("s", worker{answer: "One."}), w.work("s", worker{answer: "Two."})
	w.equal("whether two runs share a message", first.Snapshot.Messages[0] == second.Snapshot.Messages[0], true)
	host := w.host
	w.host = session.New(w.store)
	w.work("s", worker{answer: "Three."})
	w.host = host
	w.equal("the other host's answer", w.work("s", worker{answer: "Four."}).Snapshot.Messages[5].Text, "Three.")
	runtime.KeepAlive(second)
}

func TestTheStoreHoldsAtMostThreeTimesTheConversation(t *testing.T) {
	for runs, model := range map[int]worker{1: {200, "Done."}, 150: {1, "Done."}, 200: {0, twoKiB}} {
		if ratio := workload(t).overhead(runs, model); ratio > 3 {
			t.Errorf("after %d runs of %d calls it holds %.2f times", runs, model.calls, ratio)
		}
	}
}
