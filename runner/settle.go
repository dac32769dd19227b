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

// settle takes the open calls as far as they can go: those that need no answer run, and
// the others begin to wait. A call whose wait ends while others run goes on at once.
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
		if took {
			continue
		}
		if p.running == 0 {
			break
		}
		if o, hasEnded := p.next(ctx, time.Time{}); hasEnded {
			p.fail(c.recordOutcome(ctx, o))
		}
	}
	if p.failure == nil && len(c.batch) > 0 {
		return cmp.Or(context.Cause(ctx), errSuspended)
	}
	return p.failure
}

// advance queues a call as a job, or ends or defers it, unless it waits or is queued already.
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
	// A crash cut the call. It runs again only if that is as safe today as it was.
	if open.started.Idempotent {
		j, _ := c.admitCall(ctx, index, open)
		if j != nil && j.tool.Idempotent && effectOfStart(open.started).covers(j.effect) {
			return j, nil
		}
	}
	return nil, c.inStep(open, uncertain(open.started))
}

// admitCall checks a call against today's tools, limits and guards.
func (c *conversation) admitCall(ctx context.Context, index int, open *openCall) (*job, EventData) {
	refuse := func(format string, args ...any) (*job, EventData) {
		return nil, c.run.fitResult(failed(open.ID, open.name(), fmt.Sprintf(format, args...)), c.limits)
	}
	tool, known := c.tools.byName[open.Name]
	limits := c.limits
	isNew := open.waits == nil && open.agent == nil // else it was let in, maybe under a higher limit
	switch {
	case c.isOutput(open) && !open.inBackground:
		return nil, c.takeOutput(open)
	case c.lastCall && isNew:
		return refuse("This call did not run: there are no turns left.")
	case index >= limits.MaxCallsPerTurn && isNew:
		return refuse("This call did not run: at most %d calls run in one turn.", limits.MaxCallsPerTurn)
	case !known || tool.hidden && !open.inBackground || open.agent != nil && tool.Agent == nil:
		return refuse("%s", c.tools.unknown(open.Name))
	case open.Masked:
		return refuse("This call did not run: its arguments held a secret value, which is shown as %s. Make it without that value.", secret.Mask)
	case open.Malformed != "":
		return refuse("This call did not run: its arguments are not one whole JSON object. They began: %s", open.Malformed)
	}
	j := &job{tool: tool, open: open, call: c.newCall(tool, open.ID, open.Args)}
	args, err := tool.arguments(&j.call)
	if err != nil {
		return refuse("This call did not run: its arguments are invalid: %v", err)
	}
	j.call.Args = args
	j.call.Resumed = open.resumption()
	j.effect = c.effectOf(tool, open.ID, c.run.secrets.RedactJSON(args))

	return c.authorize(ctx, j)
}

// authorize asks the guards about a valid call, and sees that it has any approval that
// it needs. An approval holds only for the effect that was shown with it.
func (c *conversation) authorize(ctx context.Context, j *job) (*job, EventData) {
	open := j.open
	verdict := c.judge(ctx, j)
	if verdict.Action >= Deny {
		message := "This call did not run: " + cmp.Or(verdict.Reason, "the policy denies it.")
		return nil, c.run.fitResult(denied(open.ID, open.name(), message), c.limits)
	}
	if open.agent != nil { // it was let in, with these arguments, when its sub-agent began
		return j, nil
	}
	if j.call.Resumed != nil {
		return c.authorizeResumed(j)
	}
	if open.step != nil && open.step.Call.Unsettled && !open.approved {
		return nil, c.beginWait(j, &Wait{For: snapshot.KindUncertain})
	}

	needsApproval := verdict.Action == Confirm && !open.approved
	if open.approved && !c.approvalCovers(j) {
		c.warn(fmt.Sprintf(approvalLapsed, open.ID))
		needsApproval = true
	}
	switch {
	case needsApproval:
		return nil, c.beginWait(j, &Wait{For: snapshot.KindApproval, Timeout: verdict.Expires, Reason: verdict.Reason, Background: verdict.Background})
	case j.tool.deferred():
		return nil, c.beginWait(j, &Wait{For: snapshot.KindResult, Timeout: j.tool.Timeout})
	case j.tool.Agent != nil:
		return c.withTask(ctx, j)
	}
	return j, nil
}

const approvalLapsed = "the call %s is no longer what was approved, so it needs a new approval"

// authorizeResumed is for a call whose tool has run and waited. It was let in before its
// tool first ran, and goes on if it still has the same effect.
func (c *conversation) authorizeResumed(j *job) (*job, EventData) {
	open := j.open
	isSame := open.waits == nil || c.approvalCovers(j) // triage compares a call that a crash cut
	switch {
	case j.tool.Waits && j.tool.Run != nil && isSame:
		return j, nil
	case j.tool.Waits && open.approved:
		c.warn(fmt.Sprintf(approvalLapsed, open.ID))
		again := c.beginWait(j, &Wait{For: snapshot.KindApproval, Reason: open.waits.Reason})
		again.ByTool = open.waits.ByTool
		again.State = open.waits.State
		again.Resumed = open.waits.Resumed
		return nil, again
	}
	return nil, failed(open.ID, open.name(), "This call had begun, and was not continued: its tool changed while it waited.")
}

func (c *conversation) newCall(tool boundTool, id string, args json.RawMessage) Call {
	call := Call{
		ID: id, Name: tool.Name, Args: args, Layer: tool.layer,
		Session: c.run.base.Session, SessionUID: c.run.base.UID, Inputs: c.setup.inputs, conversation: c,
	}
	if st := c.call(id).step; st != nil && c.flow != nil { // all its tries have one key
		call.Step = st.Name
		call.key = idempotencyKey(call.Session, call.SessionUID, c.flow.start+" "+st.Name)
	}
	return call
}

// judge returns the strictest of the guards' verdicts and the tool's own.
func (c *conversation) judge(ctx context.Context, j *job) Verdict {
	var strictest Verdict
	if j.tool.Confirm {
		strictest.Action = Confirm
	}
	for _, guard := range c.guards {
		verdict := guard.Judge(ctx, j.call.clone())
		sooner := verdict.Expires > 0 && (strictest.Expires == 0 || verdict.Expires < strictest.Expires)
		switch {
		case verdict.Action > strictest.Action:
			strictest = verdict
		case verdict.Action == strictest.Action:
			strictest.Background = strictest.Background || verdict.Background
			strictest.Reason = cmp.Or(strictest.Reason, verdict.Reason)
			if sooner {
				strictest.Expires = verdict.Expires
			}
		}
	}
	return strictest
}

func (c *conversation) isOutput(open *openCall) bool {
	return c.shaper != nil && open.Name == c.request.Output.Tool
}

// takeOutput checks the output that the model gives by a call.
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

func uncertain(started *ToolStarted) *ToolDeferred {
	deferred := effectOfStart(started).wait(started.ID, snapshot.KindUncertain)
	deferred.Resumed = started.Resumed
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
