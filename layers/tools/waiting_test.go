package tools_test

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/sqlite"
	"github.com/compose/compose/snapshot"
)

// progress is the state of the tool "job".
type progress struct {
	Done int    `json:"done"`
	Text string `json:"text,omitempty"`
	Big  int64  `json:"big"`
}

const bigNumber = 1<<62 + 1 // which a float would round

// A desk is a stored session whose tool "job" makes some waits, one after another.
type desk struct {
	t     *testing.T
	plan  *compositor.Plan
	store *sqlite.Store
	ahead time.Duration // of the real clock
	log   []string      // each time that the tool was called
	keys  map[string]bool
	told  string // the tool's result
	last  *runner.Result
}

const jobLayer = "{type: tools, config: {tools: [{func: job}]}}"

var (
	callsJob = rig.Spec([]string{jobLayer}, rig.Calls("job"))
	places   = map[string]string{
		"a conversation": callsJob,
		"a flow":         "layers:\n- " + jobLayer + "\n- {type: flow, config: {steps: [{id: work, call: job}]}}",
		"a sub-agent": rig.Spec([]string{"{name: helper, type: agent, config: {spec: helper.yaml}}"}, rig.Calls("helper {task: Work.}")) +
			"\n-- helper.yaml --\n" + callsJob,
	}
)

func newDesk(t *testing.T, source string, waits ...runner.Wait) *desk {
	d := &desk{t: t, keys: map[string]bool{}}
	next := func(ctx context.Context, done int) (string, error) {
		d.keys[tools.CallOf(ctx).Key()] = true
		if done == len(waits) {
			return "finished", nil
		}
		wait := waits[done]
		if wait.State == nil {
			wait.State = progress{Done: done + 1, Big: bigNumber}
		}
		if wait.For == snapshot.KindTime {
			wait.Until = tools.CallOf(ctx).Now().Add(time.Hour)
		}
		return "", &wait
	}
	begin := func(ctx context.Context, _ struct{}) (string, error) {
		d.log = append(d.log, "begin")
		return next(ctx, 0)
	}
	resume := func(ctx context.Context, _ struct{}, state progress, how runner.Resumption) (string, error) {
		rig.Equal(t, state.Big, bigNumber)
		how.State = nil
		encoded, _ := json.Marshal(how)
		d.log = append(d.log, string(encoded))
		return next(ctx, state.Done)
	}
	d.plan = rig.Plan(t, source, tools.Type(tools.WaitingFunc("job", "Work.", begin, resume)))

	var err error
	d.store, err = sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "sessions.db"))
	rig.Must(t, err)
	t.Cleanup(func() { d.store.Close() })
	return d
}

func (d *desk) run(req runner.Request) {
	d.t.Helper()
	req.Now = func() time.Time { return time.Now().Add(d.ahead) }
	req.OnEvent = func(e runner.Event) {
		if done, ok := e.Data.(*runner.ToolFinished); ok && done.Name == "job" {
			d.told = done.Content
		}
	}
	var err error
	d.last, err = session.New(d.store).Run(d.t.Context(), d.plan, session.Request{Session: "s", Request: req})
	rig.Must(d.t, err)
}

func (d *desk) start() { d.run(runner.Request{Prompt: "Go."}) }

// answering returns what answers the call that waits, whose id stands for %s.
func answering(format string) func(*desk) {
	return func(d *desk) {
		waiting := slices.Concat(d.last.Deferred, d.last.Snapshot.BackgroundCalls)
		answers, err := runner.ParseAnswers("answers", fmt.Appendf(nil, format, waiting[0].ID))
		rig.Must(d.t, err)
		d.run(runner.Request{Answers: answers})
	}
}

func signalPaid(d *desk) {
	signal := session.Message{Session: "s", Signal: "paid", Value: []byte(`{"sum":5}`)}
	_, err := session.New(d.store).Send(d.t.Context(), d.plan, signal)
	rig.Must(d.t, err)
	d.run(runner.Request{Mode: runner.ModeResume})
}

func letTimePass(d *desk) {
	d.ahead += 2 * time.Hour
	d.run(runner.Request{Mode: runner.ModeResume})
}

// outwait lets a timeout pass on the store's clock, by which a late message is judged.
func outwait(d *desk) {
	time.Sleep(time.Until(d.last.Deferred[0].ExpiresAt) + 5*time.Millisecond)
	d.run(runner.Request{Mode: runner.ModeResume})
}

var (
	forResult   = runner.Wait{For: snapshot.KindResult}
	forApproval = runner.Wait{For: snapshot.KindApproval}
	forSignal   = runner.Wait{For: snapshot.KindSignal, Signal: "paid"}
	forTime     = runner.Wait{For: snapshot.KindTime}

	approve = answering("approvals: {%s: {approved: true, by: ann}}")
	give    = answering("calls: {%s: 7}")
)

func briefly(wait runner.Wait) runner.Wait {
	wait.Timeout = 300 * time.Millisecond
	return wait
}

func TestAFunctionIsResumedWithItsStateAndHowItsWaitEnded(t *testing.T) {
	tests := []struct {
		name string
		wait runner.Wait
		end  func(*desk)
		want string
	}{
		{"a result", forResult, give, `{"kind":"result","value":7}`},
		{"an error", forResult, answering("errors: {%s: broken}"), `{"kind":"result","message":"broken"}`},
		{"an approval", forApproval, approve, `{"kind":"approval","approved":true,"by":"ann"}`},
		{"a denial", forApproval, answering("approvals: {%s: {approved: false, by: bob, message: Never.}}"), `{"kind":"approval","by":"bob","message":"Never."}`},
		{"a signal", forSignal, signalPaid, `{"kind":"signal","value":{"sum":5}}`},
		{"a time", forTime, letTimePass, `{"kind":"time"}`},
		{"no result", briefly(forResult), outwait, `{"kind":"result","timed_out":true}`},
		{"no approval", briefly(forApproval), outwait, `{"kind":"approval","timed_out":true}`},
		{"no signal", briefly(forSignal), outwait, `{"kind":"signal","timed_out":true}`},
	}
	for place, source := range places {
		for _, test := range tests {
			t.Run(test.name+" in "+place, func(t *testing.T) {
				t.Parallel()
				d := newDesk(t, source, test.wait)
				d.start()
				if d.last.Status == runner.Suspended { // on a slow machine a timeout ends within the run
					rig.Equal(t, d.last.Deferred[0].Kind, test.wait.For)
					test.end(d)
				}
				rig.Equal(t, d.log, []string{"begin", test.want})
				rig.Equal(t, d.told, "finished")
				rig.Equal(t, d.last.Status, runner.Succeeded)
			})
		}
	}
}

func TestAConfirmedFunctionIsApprovedOnceAndKeepsItsKeyOverSeveralWaits(t *testing.T) {
	for place, source := range places {
		t.Run(place, func(t *testing.T) {
			d := newDesk(t, strings.Replace(source, "func: job", "func: job, confirm: true", 1), forResult, forSignal, forApproval, forTime)
			d.start()
			rig.Equal(t, d.log, nil)
			for _, end := range []func(*desk){approve, give, signalPaid, approve, letTimePass} {
				rig.Equal(t, d.last.Status, runner.Suspended)
				end(d)
			}
			rig.Match(t, d.log, "begin", `{"kind":"result"…`, `{"kind":"signal"…`, `{"kind":"approval","approved":true…`, `{"kind":"time"}`)
			rig.Equal(t, d.last.Status, runner.Succeeded)
			rig.Equal(t, len(d.keys), 1)
		})
	}
}

func TestAFunctionCanWaitInTheBackgroundMoreThanOnce(t *testing.T) {
	source := rig.Spec([]string{jobLayer}, rig.Calls("job"), "{text: Asked.}")
	d := newDesk(t, source, runner.Wait{For: snapshot.KindResult, Background: true}, forApproval)
	d.start()
	rig.Equal(t, rig.Outcome(d.last), "succeeded: Asked.")
	give(d)
	rig.Equal(t, d.told, "")
	approve(d)
	rig.Equal(t, d.told, "finished")
	rig.Equal(t, rig.Outcome(d.last), "succeeded: done")
}

func TestAWaitThatCannotBeStoredIsAnErrorOfItsCall(t *testing.T) {
	const secret = "hunter2-hunter2"
	tests := []struct {
		name string
		wait runner.Wait
		want string
	}{
		{"too large", runner.Wait{For: snapshot.KindResult, State: progress{Text: strings.Repeat("x", 1<<20)}}, "its state is larger than 1 MiB"},
		{"a secret", runner.Wait{For: snapshot.KindResult, State: &progress{Text: "Bearer " + secret}}, "its state…holds a secret…"},
		{"another type", runner.Wait{For: snapshot.KindResult, State: 4711}, "its state has the type int, and it resumes with tools_test.progress"},
		{"no kind", runner.Wait{}, `it is for ""…`},
		{"no signal's name", runner.Wait{For: snapshot.KindSignal}, "a signal's name is…"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			d := newDesk(t, callsJob, test.wait)
			d.run(runner.Request{Prompt: "Go.", Secrets: []string{secret}})
			rig.Match(t, []string{d.told}, "the tool ran and asked to wait, but "+test.want)
			rig.Equal(t, d.last.Status, runner.Succeeded)
			saved, err := d.last.Snapshot.Marshal()
			rig.Must(t, err)
			rig.Equal(t, strings.Contains(string(saved), secret), false)
		})
	}
}

func TestAStateThatALaterVersionCannotReadIsAnErrorOfItsCall(t *testing.T) {
	tool := tools.WaitingFunc("repair", "", openTicket, closeTicket).Tool()
	rig.Equal(t, tool.MayWait, true)
	_, err := tool.Run(t.Context(), &runner.Call{Resumed: &runner.Resumption{State: []byte(`{"number":"A-1"}`)}})
	rig.Match(t, []string{fmt.Sprint(err)}, "the call had begun, and cannot go on: its stored state is no tools_test.ticket: …")
}

func TestAFunctionThatWaitsNeedsAHistory(t *testing.T) {
	job := tools.Type(tools.WaitingFunc("job", "", openTicket, closeTicket))
	rig.Match(t, []string{rig.Problems("layers:\n- "+jobLayer+rig.Model, job)}, "…needs a layer of type history")
	caller := "layers:\n- {name: helper, type: agent, config: {spec: helper.yaml}}" + rig.Model + "\n-- helper.yaml --\n" + callsJob
	rig.Match(t, []string{rig.Problems(caller, job)}, "…needs a layer of type history here too")
}
