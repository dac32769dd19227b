package session_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/snapshot"
)

var (
	sending  = scripted(`{tool_calls: [{id: c1, name: send}]}`, `{text: Sent.}`, `{text: Again.}`, `{text: More.}`)
	shipping = scripted(`{tool_calls: [{id: c1, name: ship}]}`, `{text: Shipped.}`, `{text: Again.}`, `{text: More.}`)
	asking   = scripted(`{tool_calls: [{id: c1, name: ask_human, arguments: {question: "Which?"}}]}`, `{text: Thanks.}`)
)

// inTool starts a run and waits until it is in its tool, which returns when it
// is released or the run stops. The second function waits for the result.
func (w *world) inTool(req session.Request) (release func(), result func() *runner.Result) {
	entered, released, done := make(chan struct{}), make(chan struct{}), make(chan *runner.Result, 1)
	w.during = func(ctx context.Context) (runner.ToolResult, error) {
		close(entered)
		select {
		case <-released:
		case <-ctx.Done():
		}
		return runner.ToolResult{}, ctx.Err()
	}
	go func() {
		res, _ := w.host.Run(w.Context(), w.plan, req)
		done <- res
	}()
	<-entered
	return func() { close(released) }, func() *runner.Result { return <-done }
}

func TestAnotherHostCancelsARunThatItCannotTake(t *testing.T) {
	t.Parallel()
	w := newWorld(t, sending)
	w.host.Lease = time.Hour
	_, result := w.inTool(prompt("s", "Go."))
	other := session.New(w.store)
	for _, host := range []*session.Host{w.host, other} {
		_, err := host.Run(t.Context(), w.plan, resume("s"))
		w.equal("the reason", runner.AsError(err).Reason, session.ReasonHeld)
	}
	id := w.runs("s")[0].ID
	w.check(other.Cancel(t.Context(), id))
	res := result()
	w.equal("the end", []any{res.Status, string(res.Deferred[0].Kind)}, []any{runner.Cancelled, "uncertain"})
	w.equal("a late cancel", runner.AsError(other.Cancel(t.Context(), id)).Code, runner.CodeConflict)
	w.equal("a cancel of no run", errors.Is(other.Cancel(t.Context(), "none"), session.ErrNotFound), true)
}

func TestALeaseIsRenewedWhileAToolWorks(t *testing.T) {
	w := newWorld(t, sending)
	w.host.Lease = 40 * time.Millisecond
	release, result := w.inTool(prompt("s", "Go."))
	time.Sleep(3 * w.host.Lease)
	for deadline := time.Now().Add(time.Minute); !w.runs("s")[0].Held; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the lease lapsed for good")
		}
	}
	release()
	w.equal("the status", result().Status, runner.Succeeded)
}

func TestAnOwnerThatLostItsLeaseWritesNothing(t *testing.T) {
	w := newWorld(t, sending)
	w.host.Lease = 20 * time.Millisecond
	_, result := w.inTool(prompt("s", "Go."))
	w.store.mu.Lock() // the owner can no longer reach the store
	other := session.New(w.store.Store)
	var taken *runner.Result
	for ; taken == nil; time.Sleep(time.Millisecond) {
		taken, _ = other.Run(t.Context(), w.plan, resume("s"))
	}
	before := len(w.events(taken.RunID))
	w.store.mu.Unlock()
	w.equal("the old owner's error", result().Error.Code, runner.CodeConflict)
	w.equal("the events", len(w.events(taken.RunID)), before)
	w.equal("the call", []any{string(taken.Deferred[0].Kind), w.times("s", "c1")}, []any{"uncertain", 1})
}

func TestOnlyABareResumeOrTheSameRequestRecovers(t *testing.T) {
	w := newWorld(t, sending)
	w.dies(4, true, prompt("s", "Go."))
	w.refuses(runner.CodeInvalidRequest, session.ReasonInterrupted, prompt("s", "Something else."))
	w.refuses(runner.CodeInvalidRequest, session.ReasonInterrupted, resume("s", "c1"))
	res := w.ends(runner.Succeeded, prompt("s", "Go."))
	w.equal("the runs and the effects", []int{len(w.runs("s")), w.times("s", "c1")}, []int{1, 1})
	w.equal("the usage, with that from before the crash", res.Usage.Requests, 2)
}

func TestRecoveryKeepsTheSpentLimits(t *testing.T) {
	turn := `{tool_calls: [{name: look}]}`
	w := newWorld(t, scripted(turn, turn, turn, turn, `{text: Done.}`)+"limits: {max_turns: 3}\n")
	w.dies(5, true, prompt("s", "Go."))
	res := w.ends(runner.Failed, resume("s"))
	w.equal("the limit and the requests", []any{res.Error.Reason, res.Usage.Requests}, []any{"max_turns", 3})
}

func TestAnInterruptedRunThatIsCancelledCallsNothing(t *testing.T) {
	w := newWorld(t, sending)
	w.dies(2, true, prompt("s", "Go."))
	w.check(w.host.Cancel(t.Context(), w.runs("s")[0].ID))
	w.equal("the requests", w.ends(runner.Cancelled, resume("s")).Usage.Requests, 0)
	w.ends(runner.Succeeded, resume("s"))
}

func TestAPausedRunIsHandedOnAtOnce(t *testing.T) {
	w := newWorld(t, sending)
	pause, req := make(chan struct{}), prompt("s", "Go.")
	req.Pause = pause
	release, result := w.inTool(req)
	close(pause)
	release()
	paused := result()
	res, err := session.New(w.store).Execute(t.Context(), w.plan, paused.RunID, runner.Request{})
	w.check(err)
	w.equal("the run", []any{paused.Status, res.Text(), w.times("s", "c1")}, []any{runner.Running, "Sent.", 1})
}

func TestEachSteeringMessageJoinsOnceAcrossACrash(t *testing.T) {
	w := newWorld(t, sending)
	run, err := w.host.Accept(t.Context(), w.plan, prompt("s", "Go."))
	w.check(err)
	w.check(w.host.Steer(t.Context(), run.ID, "First."))
	w.interrupt(run.ID, 2)
	w.check(w.host.Steer(t.Context(), run.ID, "Second."))
	release, result := w.inTool(resume("s"))
	w.check(w.host.Steer(t.Context(), run.ID, "Third."))
	release()
	var got []string
	for _, m := range result().Snapshot.Messages {
		if m.Kind == llm.KindSteering {
			got = append(got, m.Text)
		}
	}
	w.equal("the messages", got, []string{"First.", "Second.", "Third."})
}

func TestAKeyGivesOneRun(t *testing.T) {
	w := newWorld(t, sending)
	req := prompt("", "Go.")
	req.Key = "k"
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			if _, err := w.host.Accept(t.Context(), w.plan, req); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	first, again := w.ends(runner.Succeeded, req), w.ends(runner.Succeeded, req)
	w.equal("the runs", []any{len(w.runs("")), again.RunID, again.Text(), len(w.effects)}, []any{1, first.RunID, "Sent.", 1})
	req.Prompt = "Something else."
	w.refuses(runner.CodeConflict, session.ReasonKeyReused, req)

	req.Key = "died before it started"
	w.dies(1, true, req)
	w.ends(runner.Succeeded, req)
}

func TestAQueuedRunHoldsItsSessionAndAlwaysEnds(t *testing.T) {
	w := newWorld(t, shipping)
	w.ends(runner.Suspended, prompt("s", "Go."))
	_, err := w.host.Accept(t.Context(), w.plan, resume("s", "unknown"))
	w.equal("the code of a bad answer", runner.AsError(err).Code, runner.CodeInvalidRequest)
	run, err := w.host.Accept(t.Context(), w.plan, resume("s", "c1"))
	w.check(err)
	w.refuses(runner.CodeConflict, session.ReasonHeld, resume("s", "c1"))
	soFar, err := w.host.Result(t.Context(), run.ID)
	w.check(err)
	w.equal("the status", soFar.Status, session.Queued)

	changed := w.resolve(strings.Replace(shipping, "{func: ship,", "{func: ship, description: Another.,", 1))
	res, _ := w.host.Execute(t.Context(), changed, run.ID, runner.Request{})
	w.equal("the error", res.Error.Code, runner.CodeSpecDrift)
	w.checkLogs()
	w.ends(runner.Succeeded, resume("s", "c1"))
}

func TestAnAnswerAfterItsExpiryIsNotUsed(t *testing.T) {
	w := newWorld(t, shipping+"  - {type: policy, config: {rules: [{tools: ship, action: confirm, expires: 1ms}]}}\n")
	first := prompt("s", "Go.")
	first.Now = rig.StillClock()
	w.ends(runner.Suspended, first)
	time.Sleep(2 * time.Millisecond)
	due, err := w.host.Pending(t.Context(), session.PendingFilter{ExpiresBefore: time.Now()})
	w.check(err)
	w.ends(runner.Succeeded, resume(due[0].Session, due[0].ID))
	w.equal("the effects", len(w.effects), 0)
}

func TestAnyAnswerSurvivesTheQueueAndACrash(t *testing.T) {
	deferred := strings.Replace(sending, "{func: send}", "{name: send, description: Later., deferred: true}", 1)
	for name, answer := range map[string]string{
		"odd characters": `"\u0000 \u007f \u0085 \ufeff \ufffe \ud83d\ude00 \u2028 \/ <a> ${env.HOME} \r\n"`,
		"odd values":     `{"x-key":1.10,"<<":{"a":1e400},"n":12345678901234567890123,"":null,"yes":"no","` + strings.Repeat("k", 2000) + `":[]}`,
		"a key twice":    `{"a":1,"a":2}`,
		"large":          `"` + strings.Repeat("x", 1<<20+1) + `"`,
		"deep":           strings.Repeat("[", 500) + strings.Repeat("]", 500),
		"null":           `null`,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, deferred)
			var got [2]string
			for i, name := range []string{"direct", "queued"} {
				w.ends(runner.Suspended, prompt(name, "Go."))
				req := resume(name)
				if req.Answers.Calls["c1"] = json.RawMessage(answer); i == 1 {
					run, err := w.host.Accept(t.Context(), w.plan, req)
					w.check(err)
					w.interrupt(run.ID, 2)
					req = resume(name)
				}
				got[i] = w.ends(runner.Succeeded, req).Snapshot.Messages[2].Text
			}
			w.equal("the result", got[1], got[0])
		})
	}
}

// interrupt executes a run whose process seems to die after a write.
func (w *world) interrupt(run string, write int) {
	w.Helper()
	w.store.crashAt(write, true)
	if _, err := w.host.Execute(w.Context(), w.plan, run, runner.Request{}); !w.store.restart() {
		w.Fatalf("the run ended first, with the error %v", err)
	}
}

type thinker string

func (m thinker) Generate(context.Context, *llm.Request, func(llm.Delta)) (*llm.Response, error) {
	return &llm.Response{Message: llm.Message{Role: llm.RoleAssistant, Text: string(m), Reasoning: "So: " + string(m)}}, nil
}

func TestStoredEventsAreThoseThatWereShown(t *testing.T) {
	w := newWorld(t, asking)
	for _, model := range []llm.Model{nil, thinker("Short."), thinker(strings.Repeat("Long <é>. ", 100))} {
		var shown []runner.Event
		req := prompt("", "Go.")
		req.Model, req.OnEvent = model, func(e runner.Event) {
			if e.Seq > 0 {
				shown = append(shown, e)
			}
		}
		res, err := w.host.Run(t.Context(), w.plan, req)
		w.check(err)
		want, _ := json.Marshal(shown)
		got, _ := json.Marshal(w.events(res.RunID))
		w.equal("the events", string(got), string(want))
	}
}

func TestAnExportedFileOutlivesItsCopy(t *testing.T) {
	w := newWorld(t, sending)
	path := filepath.Join(w.dir, "report")
	w.during = func(context.Context) (runner.ToolResult, error) {
		return runner.ToolResult{Files: []runner.File{{Name: "report.csv", Path: path}}}, os.WriteFile(path, []byte("a,b"), 0o600)
	}
	w.dies(4, true, prompt("s", "Go."))
	w.check(os.Remove(path))
	res := w.ends(runner.Succeeded, resume("s"))
	data, err := w.host.File(t.Context(), res.RunID, res.Files[0].Name)
	w.check(err)
	w.equal("the file", string(data), "a,b")
}

func TestPruneCleansUpAfterEverySession(t *testing.T) {
	w := newWorld(t, scripted(`{text: Hi.}`))
	const sessions = 105 // more than a batch
	for range sessions {
		w.ends(runner.Succeeded, prompt("", "Go."))
	}
	cleaned := map[string]bool{}
	count, err := w.host.Prune(t.Context(), session.PruneFilter{}, func(_ context.Context, last *snapshot.Snapshot) error {
		if cleaned[last.UID] = true; len(cleaned) == 1 {
			return os.ErrPermission
		}
		return nil
	})
	w.equal("what was pruned", []any{count, len(cleaned), len(w.runs("")), errors.Is(err, os.ErrPermission)}, []any{sessions, sessions, 0, true})
}
