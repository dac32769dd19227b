package spectest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
	"github.com/compose/compose/spec"
)

// An Outcome is how a case went.
type Outcome struct {
	Name     string
	At       spec.Place
	Failures []string // none if it passed
	Trail    []string // the calls, a line each
	Note     string
	Stale    bool // its recording was made for another spec or request
	Usage    llm.Usage
	Took     time.Duration
}

// A trial is one case under way.
type trial struct {
	*Case
	suite   *Suite
	stop    context.CancelCauseFunc
	offline bool
	played  *recording // nil unless the case is replayed
	seen    transcript

	mu      sync.Mutex
	stubs   []Stub
	taken   map[string]Stub // by call, since that of a suspended sub-agent comes again
	scripts []*script       // those that were handed to a conversation
}

// A script is turns that a conversation should use up.
type script struct {
	call, of string
	turns    []model.Turn
}

var errOtherRequest = errors.New("the recording is of another prompt, inputs or attachments; renew it with --record")

// A setupError ends a case that its file does not provide for.
type setupError struct{ error }

// Run runs the case with the given index. Its error is that of ctx, or a
// failure to keep a recording.
func (s *Suite) Run(ctx context.Context, index int) (Outcome, error) {
	began, c := time.Now(), &s.Cases[index]
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	t := &trial{
		Case: c, suite: s, stop: stop, offline: s.mode == Offline || s.mode == Record && c.Script != nil,
		stubs: slices.Concat(c.Stubs, s.Stubs), taken: map[string]Stub{},
	}
	outcome := Outcome{Name: c.Name, At: s.at("cases", index)}
	result, unused, err := t.play(running)
	switch {
	case ctx.Err() != nil:
		return outcome, ctx.Err()
	case err != nil:
		outcome.Failures = []string{err.Error()}
	default:
		outcome.Failures = t.judge(result, unused)
	}
	outcome.Trail, outcome.Usage, outcome.Took = t.seen.trail, t.seen.usage, time.Since(began)
	for i, failure := range outcome.Failures {
		outcome.Failures[i] = secret.Set(s.Plan.Secrets).Redact(failure)
	}
	switch {
	case errors.Is(err, errOtherRequest):
		outcome.Stale = true
	case t.played != nil && t.played.Spec != s.specDigest():
		outcome.Stale = true
		outcome.Note = "the spec has changed since this was recorded"
	case s.mode == Record && !t.offline && err == nil && !t.seen.modelFailed:
		outcome.Note = "recorded"
		return outcome, s.keep(c, &t.seen)
	}
	return outcome, nil
}

// play runs and resumes the session for as long as there are answers. It returns
// the last result, and the answers that no call asked for.
func (t *trial) play(ctx context.Context) (*runner.Result, []Answer, error) {
	req, err := t.suite.request(t.Case)
	if err != nil {
		return nil, nil, err
	}
	if t.offline {
		main, err := t.mainModel()
		if err != nil {
			return nil, nil, err
		}
		ctx = withModel(ctx, main)
	}
	follow := func(e runner.Event) {
		if ctx.Err() == nil { // how a halted run winds down is of no interest
			t.seen.add(e)
		}
	}
	for left := slices.Clone(t.Answers); ; {
		if req.OnEvent, req.Intercept = follow, t.intercept; t.offline {
			req.Model = replay
		}
		result, err := runner.Run(ctx, t.suite.Plan, req)
		if missing, ok := errors.AsType[setupError](context.Cause(ctx)); ok {
			return nil, nil, missing
		} else if result == nil {
			return nil, nil, err
		}
		req = runner.Request{Mode: runner.ModeResume, Snapshot: result.Snapshot}
		if result.Status == runner.Suspended {
			req.Answers, left = answer(result.Deferred, left)
		}
		if req.Answers.IsZero() {
			return result, left, nil
		}
	}
}

func (t *trial) mainModel() (llm.Model, error) {
	recorded := t.suite.recordings[t.Name]
	switch own := ownScript(t.suite.Plan); {
	case t.Script != nil:
		return t.handOut("", "the script", t.Script), nil
	case recorded != nil && recorded.Request != t.suite.requestDigest(t.Case):
		return nil, errOtherRequest
	case recorded != nil:
		t.played = recorded
		return t.handOut("", "the recording", recorded.Script), nil
	case own != nil:
		return own, nil
	}
	return nil, errors.New("the case has no script and no recording; write a script, or capture the real model's turns with --record")
}

func (t *trial) handOut(call, of string, turns []model.Turn) llm.Model {
	t.scripts = append(t.scripts, &script{call, of, turns})
	return model.Script(turns...)
}

// intercept lets a call run only if that is harmless, or if a stub says so.
func (t *trial) intercept(ctx context.Context, tool *runner.Tool, call *runner.Call, run func(context.Context) (runner.ToolResult, error)) (runner.ToolResult, error) {
	stub, stubbed := t.takeStub(call)
	switch {
	case stub.Result != nil:
		value, err := schema.Decode(stub.Result)
		if content, isText := value.(string); isText {
			return runner.ToolResult{Content: content}, err
		}
		return runner.ToolResult{Content: string(stub.Result)}, err
	case stub.Error != "":
		return runner.ToolResult{}, errors.New(stub.Error)
	case tool.Agent != nil && t.offline:
		if m := t.agentModel(tool, call, stub); m != nil {
			return run(withModel(ctx, m))
		}
		return t.halt("the sub-agent %s has no script and no recording of %s; give it a stub with a script or a result", call.Name, call.Args)
	case stubbed || tool.ReadOnly || tool.Agent != nil:
		return run(ctx)
	}
	return t.halt("%s was called with %s and has no stub, so it did not run; add under stubs\n"+
		"  - {tool: %[1]s, result: …}\nor, to let it run, {tool: %[1]s, run: true}", call.Name, text.Line(string(call.Args), 300))
}

func (t *trial) halt(format string, args ...any) (runner.ToolResult, error) {
	err := setupError{fmt.Errorf(format, args...)}
	t.stop(err)
	return runner.ToolResult{}, err
}

func (t *trial) takeStub(call *runner.Call) (Stub, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if stub, ok := t.taken[call.ID]; ok {
		return stub, true
	}
	i := slices.IndexFunc(t.stubs, func(s Stub) bool { return s.matches(call.Name, call.Args) })
	if i < 0 {
		return Stub{}, false
	}
	stub := t.stubs[i]
	if t.taken[call.ID] = stub; stub.Once {
		t.stubs = slices.Delete(t.stubs, i, i+1)
	}
	return stub, true
}

// agentModel returns what answers in a sub-agent, or nil. A call that was
// suspended comes again, and goes on with the script that it had.
func (t *trial) agentModel(tool *runner.Tool, call *runner.Call, stub Stub) llm.Model {
	t.mu.Lock()
	defer t.mu.Unlock()
	if i := slices.IndexFunc(t.scripts, func(s *script) bool { return s.call == call.ID }); i >= 0 {
		return model.Script(t.scripts[i].turns...)
	}
	if t.played != nil {
		task := gjson.GetBytes(call.Args, "task").String()
		for i, a := range t.played.Agents {
			of := fmt.Sprintf("recording %d, of %s,", i+1, a.Tool)
			if a.Tool == call.Name && a.Task == task && !slices.ContainsFunc(t.scripts, func(s *script) bool { return s.of == of }) {
				return t.handOut(call.ID, of, a.Script)
			}
		}
	}
	if stub.Script != nil {
		return t.handOut(call.ID, "the script of "+call.Name, stub.Script)
	}
	return ownScript(tool.Agent)
}

// answer gives each waiting call the first answer that fits it, and returns the rest.
func answer(waiting []runner.DeferredCall, left []Answer) (runner.Answers, []Answer) {
	given := runner.Answers{Calls: map[string]any{}, Errors: map[string]string{}, Approvals: map[string]runner.Approval{}}
	for _, call := range waiting {
		i := slices.IndexFunc(left, func(a Answer) bool {
			return a.matches(call.Name, call.Args) && (call.Kind == snapshot.KindUncertain || (a.Approve != nil) == (call.Kind == snapshot.KindApproval))
		})
		if i < 0 {
			continue
		}
		switch a := left[i]; {
		case a.Approve != nil:
			given.Approvals[call.ID] = runner.Approval{Approved: *a.Approve, Message: a.Message}
		case a.Result != nil:
			given.Calls[call.ID] = a.Result
		default:
			given.Errors[call.ID] = a.Error
		}
		left = slices.Delete(left, i, i+1)
	}
	return given, left
}
