package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/snapshot"
)

const mayHaveRun = "This call was interrupted, and it may have taken effect."

// settle takes the open calls as far as they can go: those that need no answer run, and the
// others begin to wait. A call whose wait ends while others run goes on at once.
//
// It returns only when no call is running, even after a failure, so that every outcome is
// recorded. If a call of the model's last message still waits then, the model cannot be asked
// again, and the error is errSuspended. Calls that wait in the background do not cause that.
func (c *conversation) settle(ctx context.Context) error {
	p := c.newPool(c.limits.ParallelTools)
	p.receive(ctx)
	for i, open := range c.batch {
		c.advance(ctx, &p, i, open)
	}
	for _, open := range c.background {
		c.advance(ctx, &p, 0, open)
	}
	for {
		p.startJobs(ctx)
		ready, took := p.receive(ctx)
		for _, open := range ready {
			c.advance(ctx, &p, 0, open)
		}
		// What was received may have added jobs, or may be followed by more.
		if took {
			continue
		}
		if p.running == 0 {
			break
		}
		if o, hasEnded := p.next(ctx, time.Time{}); hasEnded {
			p.fail(c.recordOutcome(ctx, o))
		}
		for o := range p.ready {
			p.fail(c.recordOutcome(ctx, o))
		}
	}
	if p.failure == nil && len(c.batch) > 0 {
		return cmp.Or(context.Cause(ctx), errSuspended)
	}
	return p.failure
}

// advance does the next thing for one call: it queues a job to run it, or records that it has
// finished or begins to wait. It leaves alone a call that waits, has ended, or is with a
// sub-agent that is queued or running. The index is the call's position in the model's message,
// for the limit on calls in a turn; it is 0 where that limit does not apply.
func (c *conversation) advance(ctx context.Context, p *pool, index int, open *openCall) {
	if !open.actionable() || c.busy[open.ID] {
		return
	}
	ready, ruling := c.triage(ctx, index, open)
	if ready != nil {
		p.add(ready)
	} else {
		c.record(ruling)
	}
}

// triage decides on one call. It returns either a job that may run, or the
// event that finishes or defers the call.
func (c *conversation) triage(ctx context.Context, index int, open *openCall) (*job, EventData) {
	if open.hasValue {
		return nil, c.takeResult(open)
	}
	if open.started == nil || open.agent != nil {
		return c.admitCall(ctx, index, open)
	}
	// The call started and has no outcome, as after a crash. It runs again only if its tool was
	// and still is idempotent, and it would have the same effect. Otherwise it waits for a
	// person to decide.
	if open.started.Idempotent {
		j, _ := c.admitCall(ctx, index, open)
		if j != nil && j.tool.Idempotent && effectOfStart(open.started).covers(j.effect) {
			return j, nil
		}
	}
	return nil, c.inStep(open, uncertain(open))
}

// admitCall checks a call against the tools, limits and guards as they are now, which may differ
// from when the model made it. It returns as triage does. A call that is refused gets an error
// as its result, so the model can try something else and the run goes on.
func (c *conversation) admitCall(ctx context.Context, index int, open *openCall) (*job, EventData) {
	refuse := func(format string, args ...any) (*job, EventData) {
		return nil, c.run.fitResult(failed(open.ID, open.name(), fmt.Sprintf(format, args...)), c.limits)
	}
	tool, known := c.tools.byName[open.Name]
	limits := c.limits
	isNew := open.waits == nil && open.agent == nil // any other has passed the limits already
	switch {
	case c.isOutput(open) && !open.inBackground:
		return nil, c.takeOutput(open)
	case c.lastCall && isNew:
		return refuse("This call did not run: there are no turns left.")
	case index >= limits.MaxCallsPerTurn && isNew:
		return refuse("This call did not run: at most %d calls run in one turn.", limits.MaxCallsPerTurn)
	case !known || tool.hidden && !open.inBackground || open.agent != nil && tool.Kind() != KindAgent:
		return refuse("%s", c.tools.unknown(open.Name))
	case open.Masked:
		return refuse("This call did not run: its arguments held a secret value, which is shown as %s. Make it without that value.", secret.Mask)
	case open.Malformed != "":
		return refuse("This call did not run: its arguments are not one whole JSON object. They began: %s", open.Malformed)
	}
	j, err := c.newJob(tool, open, open.lastEdit())
	if err != nil {
		return refuse("This call did not run: its arguments are invalid: %v", err)
	}
	return c.authorize(ctx, j)
}

// newJob returns a call as it would run. If an approver has edited the arguments, those replace
// the model's. It fails if the arguments are invalid for the tool.
func (c *conversation) newJob(tool boundTool, open *openCall, edited json.RawMessage) (*job, error) {
	j := &job{tool: tool, open: open, call: c.newCall(tool, open.ID, open.Args), edited: edited}
	if edited != nil {
		j.call.Args = edited
	}
	args, err := tool.arguments(&j.call)
	if err != nil {
		return nil, err
	}
	j.call.Args = args
	j.call.Resumed = open.resumption()
	j.effect = c.effectOf(tool, open.ID, c.run.secrets.RedactJSON(args))
	return j, nil
}

// newCall returns the [Call] that tools and guards are given.
func (c *conversation) newCall(tool boundTool, id string, args json.RawMessage) Call {
	call := Call{
		ID: id, Name: tool.Name, Args: args, Layer: tool.layer,
		Session: c.run.base.Session, SessionUID: c.run.base.UID, Tenant: c.run.req.Tenant, Inputs: c.setup.inputs, conversation: c,
	}
	if st := c.call(id).step; st != nil && c.flow != nil { // these give all the tries of a step one idempotency key
		call.Step = st.Name
		call.flowStart = c.flow.start
	}
	return call
}

// isOutput reports whether a call is to the tool by which the model gives its output.
func (c *conversation) isOutput(open *openCall) bool {
	return c.shaper != nil && open.Name == c.request.Output.Tool
}

// takeOutput checks the output that the model gives by a call. It is not accepted beside other
// calls, since the model wrote it without having seen their results.
func (c *conversation) takeOutput(open *openCall) *ToolFinished {
	if len(c.batch) > 1 {
		return failed(open.ID, open.Name, "Not accepted: call "+open.Name+" alone, once you have the results of the other calls.")
	}
	output, err := c.shaper.OutputOfCall(open.Args)
	if open.Malformed != "" {
		err = fmt.Errorf("the arguments are not one whole JSON object; they began: %s", open.Malformed)
	}
	if err != nil {
		rejection := failed(open.ID, open.Name, "Not a valid output: "+err.Error())
		rejection.Rejected = true
		return rejection
	}
	return &ToolFinished{ID: open.ID, Name: open.Name, Content: "Accepted.", Output: output}
}

// wait returns the event by which a call with this effect begins to wait.
func (e effect) wait(id string, kind snapshot.Kind) *ToolDeferred {
	return &ToolDeferred{DeferredCall: DeferredCall{
		ID: id, Name: e.name, Kind: kind, Args: e.args, Since: time.Now().UTC(),
		ToolDigest: e.toolDigest, Target: e.target, TargetDigest: e.targetDigest,
	}}
}

// uncertain returns the event by which a call that has started, and whose outcome is unknown,
// begins to wait for a person to decide on it. If the call needed an approval, the same people
// decide.
func uncertain(c *openCall) *ToolDeferred {
	deferred := effectOfStart(c.started).wait(c.ID, snapshot.KindUncertain)
	deferred.Resumed = c.started.Resumed
	deferred.EditedArgs = c.started.EditedArgs
	if c.waits != nil {
		deferred.Approvers = c.waits.Approvers
		deferred.Requesters = c.waits.Requesters
	}
	return deferred
}

func finished(id, name string, result ToolResult) *ToolFinished {
	return &ToolFinished{ID: id, Name: name, Content: result.Content, Attachments: result.Attachments, Files: result.Files}
}

func failed(id, name, message string) *ToolFinished {
	return &ToolFinished{ID: id, Name: name, Content: message, IsError: true}
}

func denied(id, name, message string) *ToolFinished {
	return &ToolFinished{ID: id, Name: name, Content: message, IsError: true, Denied: true}
}
