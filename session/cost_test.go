package session_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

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

// overhead closes the store, and returns its size as a multiple of the conversation's JSON.
func (w *world) overhead(last *runner.Result) float64 {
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

func TestTheStoreHoldsAtMostThreeTimesTheConversation(t *testing.T) {
	w := workload(t)
	if ratio := w.overhead(w.work("s", worker{calls: 300, answer: "Done."})); ratio > 3 {
		t.Errorf("it holds %.2f times", ratio)
	}
}

func BenchmarkStoreSize(b *testing.B) {
	for _, test := range []struct {
		name  string
		runs  int
		model worker
	}{
		{"1 run of 1000 calls", 1, worker{1000, "Done."}},
		{"1000 runs of 1 call", 1000, worker{1, "Done."}},
		{"1000 runs of a 2 KiB answer", 1000, worker{0, twoKiB}},
	} {
		b.Run(test.name, func(b *testing.B) {
			for b.Loop() {
				w := workload(b)
				var last *runner.Result
				for range test.runs {
					last = w.work("s", test.model)
				}
				b.ReportMetric(w.overhead(last), "store/conversation")
			}
		})
	}
}

func BenchmarkPending(b *testing.B) {
	for _, sessions := range []int{1000, 100_000} {
		w := newWorld(b, sending)
		w.suspendMany(sessions)
		for _, test := range []struct {
			name   string
			filter session.PendingFilter
		}{
			{"all", session.PendingFilter{}},
			{"spec", session.PendingFilter{Spec: "rare"}},
			{"context", session.PendingFilter{Context: map[string]string{"tenant": "rare"}}},
			{"expired", session.PendingFilter{ExpiresBefore: time.Now()}},
		} {
			b.Run(fmt.Sprint(test.name, " of ", sessions), func(b *testing.B) {
				for test.filter.Limit = 50; b.Loop(); {
					if calls, err := w.host.Pending(b.Context(), test.filter); err != nil || len(calls) != 50 {
						b.Fatal(len(calls), err)
					}
				}
			})
		}
	}
}

// suspendMany stores sessions with a waiting call each, of which the last 50 are rare.
func (w *world) suspendMany(sessions int) {
	var ends []session.Commit
	for i := range sessions {
		name := fmt.Sprint(i)
		call := session.Pending{Session: name, Spec: "usual", DeferredCall: runner.DeferredCall{ID: "c1", Since: time.Now()}}
		if call.ExpiresAt = time.Now().Add(time.Hour); i >= sessions-50 {
			call.Spec, call.ExpiresAt = "rare", time.Now()
		}
		call.Context = map[string]string{"tenant": call.Spec}
		head := &session.Head{Session: name, State: []byte("{}")}
		w.check(w.store.Begin(w.Context(), &session.Opening{Run: session.Run{ID: name, Session: name}, Adopt: head}))
		head.Waiting = []session.Pending{call}
		ends = append(ends, session.Commit{Run: name, Fence: 1, Step: session.End, Status: runner.Suspended, Head: head})
	}
	_, err := w.store.Write(w.Context(), ends...)
	w.check(err)
}
