package session_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/snapshot"
)

// A desk is a world with tools that wait in every way, and a model that does as it is told:
// each word of a user's message that is a tool's name makes it call that tool.
type desk struct {
	*world
	sender *session.Host // as in another process, which never crashes

	isDown bool // the layer "flaky" cannot start

	// These are under the world's lock.
	resumed map[string]runner.Resumption // what each call of listen or ticket was last called with
}

type deskTools []*runner.Tool

func (t deskTools) Tools() []*runner.Tool { return t }

// A flaky layer cannot be entered while it is down.
type flaky struct{ isDown *bool }

func (f flaky) Enter(context.Context, *compositor.Entry) (any, error) {
	if *f.isDown {
		return nil, errors.New("it is down")
	}
	return f, nil
}

const deskSpec = `
name: desk
layers:
  - type: history
  - type: desk
  - {type: model, config: {provider: script, script: [{text: unused}]}}
`

// newDesk adds more to the spec.
func newDesk(t testing.TB, more string) *desk {
	d := &desk{world: newWorld(t, scripted(`{text: unused}`)), resumed: map[string]runner.Resumption{}}
	d.sender = session.New(d.store.Store)
	d.plan = rig.Plan(t, deskSpec+more, rig.Type("desk", deskTools{
		{Name: "send", Run: d.act},
		{Name: "ship", Run: d.act, Confirm: true},
		{Name: "refund", Run: d.act, Confirm: true, Background: true},
		{Name: "lookup", Background: true},
		{Name: "listen", Run: d.waitOnce(runner.Wait{For: snapshot.KindSignal, Signal: "paid"}), MayWait: true, Idempotent: true},
		{Name: "ticket", Run: d.waitOnce(runner.Wait{For: snapshot.KindResult}), MayWait: true, Idempotent: true},
		{Name: "remind", Run: d.waitOnce(runner.Wait{For: snapshot.KindTime, Until: time.Unix(1, 0), Background: true}), MayWait: true, Idempotent: true},
		{Name: "later", Run: d.waitOnce(runner.Wait{For: snapshot.KindTime, Until: time.Now().Add(time.Hour), Background: true}), MayWait: true},
		{Name: "nap", Run: d.waitOnce(runner.Wait{For: snapshot.KindTime, Until: time.Now().Add(time.Hour)}), MayWait: true},
	}), rig.Type("flaky", flaky{&d.isDown}))
	return d
}

func (d *desk) act(ctx context.Context, call *runner.Call) (runner.ToolResult, error) {
	d.mu.Lock()
	d.effects[[2]string{call.Session, call.ID}]++
	d.mu.Unlock()
	if d.during != nil && call.Name == "send" {
		return d.during(ctx)
	}
	return runner.ToolResult{Content: "done"}, nil
}

func (d *desk) waitOnce(wait runner.Wait) func(context.Context, *runner.Call) (runner.ToolResult, error) {
	return func(_ context.Context, call *runner.Call) (runner.ToolResult, error) {
		if call.Resumed == nil {
			own := wait
			own.State = call.ID
			return runner.ToolResult{}, &own
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		d.resumed[call.ID] = *call.Resumed
		return runner.ToolResult{Content: "got " + string(call.Resumed.Value)}, nil
	}
}

// obey is the model. A call's id is its tool's name and the number of its message, as in "ship-1".
func obey(_ context.Context, req *llm.Request, _ func(llm.Delta)) (*llm.Response, error) {
	answer := llm.Message{Role: llm.RoleAssistant, Text: fmt.Sprint("Answer ", req.Turn+1)}
	for i := len(req.Messages) - 1; i >= 0 && req.Messages[i].Role != llm.RoleAssistant; i-- {
		m := req.Messages[i]
		words := strings.Fields(m.Text)
		if m.Role != llm.RoleUser || m.Kind == llm.KindOutcome {
			continue
		}
		for _, name := range words[1:] {
			answer.Calls = append(answer.Calls, llm.Call{ID: name + "-" + words[0], Name: name, Args: json.RawMessage("{}")})
		}
	}
	return &llm.Response{Message: answer}, nil
}

// try makes a run of the session "s" with the desk's model.
func (d *desk) try(req runner.Request) (*runner.Result, error) {
	req.Model = llm.ModelFunc(obey)
	return d.host.Run(d.Context(), d.plan, session.Request{Session: "s", Request: req})
}

// run is try for a run that must end with a status.
func (d *desk) run(status runner.Status, req runner.Request) *runner.Result {
	d.Helper()
	result, err := d.try(req)
	if result == nil || result.Status != status {
		d.Fatalf("got %+v and the error %v, want the status %s", result, err, status)
	}
	return result
}

func say(text string) runner.Request { return runner.Request{Prompt: text} }

var (
	wake       = runner.Request{Mode: runner.ModeWake}
	bareResume = runner.Request{Mode: runner.ModeResume}
)

func decide(id string, approved bool, by string) runner.Answers {
	return runner.Answers{Approvals: map[string]runner.Approval{id: {Approved: approved, By: by}}}
}

// post sends a message to the session "s" from another process.
func (d *desk) post(m session.Message) error {
	m.Session = "s"
	_, err := d.sender.Send(d.Context(), d.plan, m)
	return err
}

func (d *desk) wantRefusal(err error, code runner.Code, reason, words string) {
	d.Helper()
	if err == nil || runner.AsError(err).Code != code || runner.AsError(err).Reason != reason || !strings.Contains(err.Error(), words) {
		d.Fatalf("got the error %#v, want %s (%s) with %q", err, code, reason, words)
	}
}

// pending returns the ids of the listed calls, in order of id.
func (d *desk) pending(all bool) []string {
	d.Helper()
	calls, err := d.sender.Pending(d.Context(), session.PendingFilter{Session: "s", All: all})
	d.check(err)
	var ids []string
	for _, call := range calls {
		ids = append(ids, call.ID)
	}
	slices.Sort(ids)
	return ids
}

func (d *desk) snapshot() *snapshot.Snapshot {
	d.Helper()
	saved, err := d.sender.Snapshot(d.Context(), "s")
	d.check(err)
	return saved
}

// said returns the user's messages, and the outcomes of background calls without their preface.
func (d *desk) said() []string {
	d.Helper()
	saved := d.snapshot()
	var texts []string
	for _, m := range slices.Concat(saved.Messages, saved.Queued) {
		if m.Role == llm.RoleUser {
			texts = append(texts, m.Text[strings.LastIndex(m.Text, "\n")+1:])
		}
	}
	return texts
}

// eventsOf returns the data of one type among all the events of the session "s", in order.
func eventsOf[T runner.EventData](d *desk) []T {
	d.Helper()
	var found []T
	for _, run := range slices.Backward(d.runs("s")) {
		for _, e := range d.events(run.ID) {
			if data, ok := e.Data.(T); ok {
				found = append(found, data)
			}
		}
	}
	return found
}
