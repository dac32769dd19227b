package session_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/compose/compose/internal/hosting"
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

func TestAStepOfAFlowTakesOneCommit(t *testing.T) {
	w := newWorld(t, toolbox+`  - {type: flow, config: {steps: [{repeat: [{value: 1}, {call: send}], until: "${index == 19}", max: 20}]}}`)
	w.ends(runner.Succeeded, prompt("s", "Go."))
	w.equal("the commits: the claim, one for each call, and the end", w.store.commits, 1+20+1)
}

func TestAnAnswerToAWideFlowAllocatesTheSameAtAnyWidthEvenAfterADenial(t *testing.T) {
	allocations := func(items int) float64 {
		w := newWorld(t, toolbox+fmt.Sprintf(`  - {type: flow, config: {steps: [{for_each: "${1..%d}", steps: [{call: ship}]}]}}`, items))
		w.host = session.New(w.store.Store)
		waiting := w.ends(runner.Suspended, prompt("s", "Go.")).Deferred
		answer := func(approved bool) {
			req := resume("s")
			req.Hosting.Brief = true
			req.Answers.Approvals[waiting[0].ID] = runner.Approval{Approved: approved}
			waiting = waiting[1:]
			w.ends(runner.Failed, req)
		}
		answer(false)
		return testing.AllocsPerRun(5, func() { answer(true) })
	}
	if narrow, wide := allocations(100), allocations(1000); wide > 1.2*narrow {
		t.Errorf("an answer takes %.0f allocations among 100 items, and %.0f among 1,000", narrow, wide)
	}
}

func TestAnAnswerToAWideFlowStoresOnlyWhatItChanges(t *testing.T) {
	const items = hosting.MaxBrief + 50
	w := newWorld(t, toolbox+fmt.Sprintf(`  - {type: flow, config: {steps: [{for_each: "${1..%d}", steps: [{call: ship}]}]}}`, items))
	w.host = session.New(w.store.Store)
	first := w.ends(runner.Suspended, prompt("s", "Go."))
	second := w.ends(runner.Suspended, resume("s", first.Deferred[7].ID))
	w.equal("the calls that the run lists", len(second.Deferred), items-1)

	events := w.events(second.RunID)
	stored := events[len(events)-1].Data.(*runner.Result)
	w.equal("the calls in the stored event, and the others", []int{len(stored.Deferred), stored.MoreDeferred}, []int{0, items - 1})
	for _, host := range []*session.Host{w.host, session.New(w.store)} {
		read, err := host.Result(w.Context(), second.RunID)
		w.check(err)
		w.equal("the calls in a result that is read back", read.Deferred, second.Deferred[:hosting.MaxBrief])
		w.equal("the calls that it leaves out", read.MoreDeferred, items-1-hosting.MaxBrief)
	}
}
