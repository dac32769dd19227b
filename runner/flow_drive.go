package runner

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/spec"
)

// A flowRun is the loop of a conversation that a flow drives. The flow's walk chooses
// the calls. From there on each is triaged, run and recorded as a model's is.
//
// It is the walk's [drive.Log].
type flowRun struct {
	*flowState
	conversation *conversation
	pool         pool
	mayGoOn      func() bool // false after a cancel, a timeout or a pause

	released  []drive.Call    // that have yet to be triaged
	delayed   []delayedCall   // the earliest first
	requested map[string]bool // the steps whose waiting call the walk has been told can go on
	limit     error           // set once max_steps is reached
}

// A delayedCall is a retry that lets some time pass first.
type delayedCall struct {
	drive.Call
	due time.Time
}

// drive takes the flow as far as it can go, and returns its output if it ends.
func (c *conversation) drive(ctx context.Context) (json.RawMessage, error) {
	if outline := c.driver.Outline(); !bytes.Equal(outline, c.flow.outline) {
		c.record(&FlowOutlined{Outline: outline})
	}
	if c.walk == nil {
		c.walk = c.driver.Walk(drive.Start{Prompt: c.flowPrompt().Text, Inputs: c.setup.inputs, Concurrency: c.limits.ParallelTools})
	}
	f := &flowRun{flowState: c.flow, conversation: c}
	f.pool = c.newPool(max(c.limits.ParallelTools, c.walk.Width()))
	f.mayGoOn = func() bool { return f.pool.mayStart(ctx) }

	f.advance(c.flow.readySteps())
	for {
		isBusy := f.startCalls(ctx)
		if f.takeArrivals(ctx) {
			continue
		}
		if !isBusy {
			break
		}
		f.awaitNext(ctx)
	}
	if err := cmp.Or(f.pool.failure, c.takeMessages(ctx, false), f.limit); err != nil {
		return nil, err
	}

	output, failure := c.walk.Result()
	c.walkIsIdle = output == nil && ctx.Err() == nil
	switch {
	case failure != nil:
		return nil, &Error{Code: failure.Code, Reason: failure.Reason, Message: failure.Message}
	case output == nil:
		return nil, cmp.Or(context.Cause(ctx), errSuspended)
	}
	f.closeUnreached()
	output, err := c.checkFlowOutput(ctx, output)
	if err == nil && c.parent == nil {
		c.run.dropSignals(func(*Message) bool { return true }, flowHasEnded)
	}
	return output, err
}

// advance tells the walk of steps whose calls need not wait, each once.
func (f *flowRun) advance(ready []string) {
	var fresh []string
	for _, name := range ready {
		if !f.requested[name] {
			f.requested = with(f.requested, name, true)
			fresh = append(fresh, name)
		}
	}
	f.conversation.walk.Advance(f, fresh)
}

// takeArrivals lets the steps go on that a message or a time has reached. It reports
// whether there was any.
func (f *flowRun) takeArrivals(ctx context.Context) bool {
	calls, took := f.pool.receive(ctx)
	if len(calls) == 0 {
		return took
	}
	ready := make([]string, len(calls))
	for i, call := range calls {
		ready[i] = call.step.Name
	}
	f.advance(ready)
	return true
}

// startCalls deals with every call that the walk has released. It reports whether
// there is anything to wait for.
func (f *flowRun) startCalls(ctx context.Context) bool {
	for len(f.released) > 0 && f.pool.mayStart(ctx) {
		next := f.released[0]
		f.released = f.released[1:]
		f.dispatch(ctx, next)
	}
	f.pool.startJobs(ctx)
	return f.pool.running > 0 || len(f.delayed) > 0 && f.pool.mayStart(ctx)
}

// dispatch queues a released call as a job, or tells the walk at once how it stands.
func (f *flowRun) dispatch(ctx context.Context, released drive.Call) {
	c := f.conversation
	st := f.load(released.Step)
	var ready *job
	var ruling EventData
	switch {
	case st.Call.Outcome != nil || !st.call.actionable():
		f.report(st)
		return
	case st.Call.Name != released.Tool: // a snapshot is data, and never chooses a tool
		ruling = failed(st.Call.ID, st.Call.Name, "This call did not run: its step no longer calls this tool.")
	case st.call.pauses():
		ruling = c.beginPause(st.call)
	case st.call.generates():
		ready = &job{open: st.call, call: Call{ID: st.Call.ID}}
	default:
		ready, ruling = c.triage(ctx, 0, st.call)
	}
	if ready != nil {
		ready.released = released
		f.pool.add(ready)
		return
	}
	c.record(ruling)
	f.report(st)
}

// load returns a step of the flow. Sub-agents may be recording events meanwhile.
func (f *flowRun) load(name string) *step {
	f.conversation.run.mu.Lock()
	defer f.conversation.run.mu.Unlock()
	return f.conversation.loadStep(name, nil)
}

// report tells the walk that a step's call has ended, or else that it waits.
func (f *flowRun) report(st *step) {
	c := f.conversation
	delete(f.requested, st.Name)
	if st.Call.Outcome == nil {
		c.walk.Wait(st.Name)
		return
	}
	outcome := *st.Call.Outcome
	if tool := c.tools.byName[st.call.Name]; tool.Tool != nil && tool.Returns != nil {
		outcome.Structured = true
	}
	c.walk.Finish(st.Name, &outcome)
}

// awaitNext blocks until a job ends, a delay is over or something may have arrived.
func (f *flowRun) awaitNext(ctx context.Context) {
	var retryAt time.Time
	if len(f.delayed) > 0 {
		retryAt = f.delayed[0].due
		f.pool.fail(f.conversation.run.commit())
	}
	if o, hasEnded := f.pool.next(ctx, retryAt); hasEnded {
		f.takeOutcome(ctx, o)
		for o := range f.pool.ready {
			f.takeOutcome(ctx, o)
		}
	} else if len(f.delayed) > 0 && !time.Now().Before(retryAt) {
		f.released = append(f.released, f.delayed[0].Call)
		f.delayed = f.delayed[1:]
	}
}

func (f *flowRun) takeOutcome(ctx context.Context, o outcome) {
	c := f.conversation
	st := o.job.open.step
	if err := c.recordOutcome(ctx, o); err != nil {
		f.pool.fail(err)
		return
	}
	if o.job.open.generates() {
		delete(f.requested, st.Name)
		c.walk.Finish(st.Name, c.generationOutcome(o))
		return
	}
	f.report(st)
}

// closeUnreached ends the calls that are still open when the flow has its output.
// Only drift that was allowed can leave one behind.
func (f *flowRun) closeUnreached() {
	c := f.conversation
	c.loadOpenSteps(nil)
	c.eachCall(c.path, func(path []string, open *openCall) {
		c.run.record(path, failed(open.ID, open.name(), "The flow ended without this call."))
	})
}

// checkFlowOutput holds a flow's output to the spec's output layer and screens.
func (c *conversation) checkFlowOutput(ctx context.Context, output json.RawMessage) (json.RawMessage, error) {
	passed, blocked := c.screenText(ctx, c.screens.output, canonical(output))
	if blocked != nil {
		return nil, blocked.failure("the output")
	}
	if passed != canonical(output) {
		output = redactedValue(output, passed)
	}
	if c.shaper == nil {
		return output, nil
	}
	output, err := c.shaper.OutputOfText(string(output))
	if err != nil {
		return nil, Errorf(CodeInvalidOutput, "the flow's output is not valid: %w", err)
	}
	return output, nil
}

// redactedValue returns what a screen has made of a value's text, as JSON.
func redactedValue(original json.RawMessage, passed string) json.RawMessage {
	if original[0] != '"' && json.Valid([]byte(passed)) {
		return json.RawMessage(passed)
	}
	quoted, _ := json.Marshal(passed) // a string always encodes
	return quoted
}

// Admit implements [drive.Log].
func (f *flowRun) Admit() bool {
	most := cmp.Or(f.conversation.limits.MaxSteps, spec.DefaultMaxSteps)
	if f.reached() >= most {
		f.limit = limitError("max_steps", most)
	}
	return f.limit == nil && !f.conversation.run.broken() && f.mayGoOn()
}

// CheckSecrets implements [drive.Log].
func (f *flowRun) CheckSecrets(value json.RawMessage) error {
	r := f.conversation.run
	if bytes.Equal(r.secrets.RedactJSON(value), value) {
		return nil
	}
	return errors.New("a secret cannot pass through a flow, whose values are stored: " + maskedIn(r.root.plan, string(value), "this one"))
}

// Begin implements [drive.Log].
func (f *flowRun) Begin(b drive.Beginning) {
	c := f.conversation
	started := &StepStarted{Step: b.Step, Kind: b.Kind, Evaluated: b.Evaluated, Digest: b.Digest, Name: b.Tool, Retries: b.Retries, LastError: c.run.clean(b.LastError)}
	if b.Tool != "" || b.Kind == drive.KindGenerate {
		tries := 0
		if entry := f.Step(b.Step); entry != nil && entry.Call != nil {
			tries = entry.Call.Tries
		}
		started.ID = "call_" + hash(8, c.run.base.Session, f.start, b.Step, fmt.Sprint(tries))
	}
	c.record(started)
}

// End implements [drive.Log].
func (f *flowRun) End(e drive.Ending) {
	c := f.conversation
	ended := &StepFinished{Step: e.Step, Kind: e.Kind, Status: e.Status, Value: e.Value}
	if e.Failure != nil {
		ended.Failure = new(*e.Failure)
		ended.Failure.Message = c.run.clean(e.Failure.Message)
	}
	c.record(ended)
}

// Release implements [drive.Log].
func (f *flowRun) Release(call drive.Call) {
	if call.Delay == 0 {
		f.released = append(f.released, call)
		return
	}
	later := delayedCall{Call: call, due: time.Now().Add(call.Delay)}
	i, _ := slices.BinarySearchFunc(f.delayed, later, func(a, b delayedCall) int { return cmp.Or(a.due.Compare(b.due), -1) })
	f.delayed = slices.Insert(f.delayed, i, later)
}
