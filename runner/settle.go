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

// settle takes the open calls as far as they can go: those that need no answer
// run, and the others begin to wait.
func (c *conversation) settle(ctx context.Context) error {
	var jobs []*job
	var waits []*ToolDeferred
	for i, open := range c.batch {
		if !open.actionable() {
			continue
		}
		ready, ruling := c.triage(ctx, i, open)
		wait, defers := ruling.(*ToolDeferred)
		switch {
		case ready != nil:
			jobs = append(jobs, ready)
		case defers: // nobody can answer it before the others have ended
			waits = append(waits, wait)
		default:
			c.record(ruling)
		}
	}
	if err := c.execute(ctx, jobs); err != nil {
		return err
	}
	for _, wait := range waits {
		c.record(wait)
	}
	if len(c.batch) > 0 {
		return cmp.Or(context.Cause(ctx), errSuspended)
	}
	return nil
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
	case c.isOutput(open):
		return nil, c.takeOutput(open)
	case c.lastCall:
		return refuse("This call did not run: there are no turns left.")
	case index >= limits.MaxCallsPerTurn && isNew:
		return refuse("This call did not run: at most %d calls run in one turn.", limits.MaxCallsPerTurn)
	case !known || tool.hidden || open.agent != nil && tool.Agent == nil:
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
	if open.step != nil && open.step.Call.Unsettled && !open.approved {
		return nil, c.inStep(open, j.effect.wait(open.ID, snapshot.KindUncertain, 0))
	}

	needsApproval := verdict.Action == Confirm && !open.approved
	if open.approved && !c.approvalCovers(j) {
		c.warn(fmt.Sprintf("the call %s is no longer what was approved, so it needs a new approval", open.ID))
		needsApproval = true
	}
	switch {
	case needsApproval:
		wait := j.effect.wait(open.ID, snapshot.KindApproval, verdict.Expires)
		wait.Reason = c.run.clean(verdict.Reason)
		return nil, c.inStep(open, wait)
	case j.tool.deferred():
		return nil, c.inStep(open, j.effect.wait(open.ID, snapshot.KindResult, j.tool.Timeout))
	case j.tool.Agent != nil:
		return c.withTask(ctx, j)
	}
	return j, nil
}

func (c *conversation) newCall(tool boundTool, id string, args json.RawMessage) Call {
	call := Call{
		ID: id, Name: tool.Name, Args: args, Layer: tool.layer,
		Session: c.run.base.Session, SessionUID: c.run.base.UID, Inputs: c.setup.inputs, conversation: c,
	}
	if st := c.open[id].step; st != nil && c.flow != nil { // all its tries have one key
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
func (e effect) wait(id string, kind snapshot.Kind, limit time.Duration) *ToolDeferred {
	waits := DeferredCall{
		ID: id, Name: e.name, Kind: kind, Args: e.args, Since: time.Now().UTC(),
		ToolDigest: e.toolDigest, Target: e.target, TargetDigest: e.targetDigest,
	}
	if limit > 0 {
		waits.ExpiresAt = waits.Since.Add(limit)
	}
	return &ToolDeferred{waits}
}

func uncertain(started *ToolStarted) *ToolDeferred {
	return effectOfStart(started).wait(started.ID, snapshot.KindUncertain, 0)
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
