package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/snapshot"
)

const mayHaveRun = "This call was interrupted, and it may have taken effect."

// settle takes the open calls as far as they can go: those that need no answer
// run, and the others begin to wait.
func (c *conversation) settle(ctx context.Context) error {
	var jobs []*job
	var waits []EventData
	for i, open := range c.batch {
		if !open.actionable() {
			continue
		}
		switch ready, ruling := c.triage(ctx, i, open); ruling.(type) {
		case nil:
			jobs = append(jobs, ready)
		case *ToolDeferred:
			waits = append(waits, ruling)
		default:
			c.record(ruling)
		}
	}
	if err := c.execute(ctx, jobs); err != nil {
		return err
	}
	if c.record(waits...); len(c.batch) > 0 {
		return cmp.Or(context.Cause(ctx), errSuspended)
	}
	return nil
}

// triage decides on one call. It returns either a job that may run, or the
// event that finishes or defers the call.
func (c *conversation) triage(ctx context.Context, index int, open *call) (*job, EventData) {
	refuse := func(format string, args ...any) (*job, EventData) {
		return nil, c.run.tidy(failed(open.ID, open.name(), fmt.Sprintf(format, args...)), c.plan)
	}
	tool, known := c.tools.byName[open.Name]
	switch limits := &c.plan.Spec.Limits; {
	case open.started != nil && open.agent == nil && !open.started.Idempotent: // cut by a crash
		return nil, uncertain(open.started)
	case c.isOutput(open):
		return nil, c.takeOutput(open)
	case c.lastCall:
		return refuse("This call did not run: there are no turns left.")
	case index >= limits.MaxCallsPerTurn && open.waits == nil && open.agent == nil:
		return refuse("This call did not run: at most %d calls run in one turn.", limits.MaxCallsPerTurn)
	case !known || open.agent != nil && tool.Agent == nil:
		return refuse("%s", c.tools.unknown(open.Name))
	case open.Malformed != "":
		return refuse("This call did not run: its arguments are not one whole JSON object. They began: %s", open.Malformed)
	}
	j := &job{tool: tool, open: open, call: Call{
		ID: open.ID, Name: tool.Name, Args: open.Args, Layer: tool.layer,
		Session: c.run.base.Session, SessionUID: c.run.base.UID, Inputs: c.inputs,
	}}
	var err error
	if j.call.Args, err = tool.arguments(&j.call); err != nil {
		return refuse("This call did not run: its arguments are invalid: %v", err)
	}
	j.shown = c.run.secrets.RedactJSON(j.call.Args)
	switch verdict := c.judge(ctx, j); {
	case verdict.Action >= Deny:
		return refuse("This call did not run: %s", cmp.Or(verdict.Reason, "the policy denies it."))
	case open.agent != nil: // it was let in when it began
	case open.approved && !c.approvalCovers(j), !open.approved && verdict.Action == Confirm:
		return nil, j.wait(snapshot.KindApproval, verdict.Expires)
	case tool.deferred():
		return nil, j.wait(snapshot.KindResult, tool.Timeout)
	}
	return j, nil
}

// judge returns the strictest of the guards' verdicts and the tool's own.
func (c *conversation) judge(ctx context.Context, j *job) Verdict {
	var strictest Verdict
	if j.tool.Confirm {
		strictest.Action = Confirm
	}
	for _, guard := range c.guards {
		verdict := guard.Judge(ctx, &j.call)
		sooner := verdict.Expires > 0 && (strictest.Expires == 0 || verdict.Expires < strictest.Expires)
		if verdict.Action > strictest.Action || verdict.Action == strictest.Action && sooner {
			strictest = verdict
		}
	}
	return strictest
}

// approvalCovers reports whether what would run is what was shown for approval.
func (c *conversation) approvalCovers(j *job) bool {
	shown := j.open.waits
	if shown.Name == j.call.Name && canonical(shown.Args) == canonical(j.shown) && (c.run.req.AllowDrift || shown.ToolDigest == j.tool.digest()) {
		return true
	}
	c.warn(fmt.Sprintf("the call %s is no longer what was approved, so it needs a new approval", j.call.ID))
	return false
}

func canonical(raw json.RawMessage) string {
	value, _ := schema.Decode(raw)
	return schema.Text(value)
}

func (c *conversation) isOutput(open *call) bool {
	if c.shaper == nil {
		return false
	}
	tool, _ := c.shaper.Shape()
	return open.Name == tool.Name
}

func (c *conversation) takeOutput(open *call) *ToolFinished {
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

// windDown closes the calls that a run leaves behind when it ends early.
func (r *run) windDown(path []string, s *state) {
	s.eachCall(path, func(path []string, c *call) {
		switch {
		case c.agent != nil || c.waiting():
		case c.started != nil && c.started.Idempotent:
			r.record(path, failed(c.ID, c.name(), "This call was interrupted. It is safe to make it again."))
		case c.started != nil:
			r.record(path, uncertain(c.started))
		case c.waits != nil && c.waits.Kind == snapshot.KindUncertain: // approved, but as uncertain as before
			r.record(path, &ToolDeferred{*c.waits})
		default:
			r.record(path, failed(c.ID, c.name(), "This call did not run: the run ended first."))
		}
	})
}

// name returns the tool's own name if that is known, else what the model called it.
func (c *call) name() string {
	switch {
	case c.started != nil:
		return c.started.Name
	case c.waits != nil:
		return c.waits.Name
	}
	return c.Name
}

func (j *job) wait(kind snapshot.Kind, limit time.Duration) *ToolDeferred {
	waits := DeferredCall{ID: j.call.ID, Name: j.call.Name, Kind: kind, Args: j.shown, Since: time.Now().UTC(), ToolDigest: j.tool.digest()}
	if limit > 0 {
		waits.ExpiresAt = waits.Since.Add(limit)
	}
	return &ToolDeferred{waits}
}

func uncertain(started *ToolStarted) *ToolDeferred {
	return &ToolDeferred{DeferredCall{
		ID: started.ID, Name: started.Name, Kind: snapshot.KindUncertain, Args: started.Args,
		Since: time.Now().UTC(), ToolDigest: started.ToolDigest,
	}}
}

func finished(id, name string, result ToolResult) *ToolFinished {
	return &ToolFinished{ID: id, Name: name, Content: result.Content, Attachments: result.Attachments, Files: result.Files}
}

func failed(id, name, message string) *ToolFinished {
	return &ToolFinished{ID: id, Name: name, Content: message, IsError: true}
}
