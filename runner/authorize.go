package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/compose/compose/snapshot"
)

// authorize asks the guards about a valid call, and sees that it has any approval that
// it needs. An approval holds only for the effect that was shown with it.
func (c *conversation) authorize(ctx context.Context, j *job) (*job, EventData) {
	open := j.open
	verdicts := c.judge(ctx, j)
	if denial := c.denial(j, verdicts); denial != nil {
		return nil, denial
	}
	switch {
	case open.agent != nil: // it was let in, with these arguments, when its sub-agent began
		return j, nil
	case j.call.Resumed != nil:
		return c.authorizeResumed(j)
	case open.approved:
		return c.authorizeApproved(ctx, j, verdicts)
	case open.step != nil && open.step.Call.WasUncertain:
		return nil, c.awaitApproval(j, snapshot.KindUncertain, c.confirmations(j, verdicts, false))
	}

	// A call that a crash has cut was counted when it was first allowed.
	mayCount := open.started == nil && !open.isCounted
	if confirmations := c.confirmations(j, verdicts, mayCount); len(confirmations) > 0 {
		return nil, c.awaitApproval(j, snapshot.KindApproval, confirmations)
	}
	return c.proceed(ctx, j)
}

// proceed is for a call that may go ahead.
func (c *conversation) proceed(ctx context.Context, j *job) (*job, EventData) {
	switch j.tool.Kind() {
	case KindDeferred:
		return nil, c.beginWait(j, &Wait{For: snapshot.KindResult, Timeout: j.tool.Timeout})
	case KindAgent:
		return c.withTask(ctx, j)
	default:
		return j, nil
	}
}

// A judgement is the verdict of one guard, by its place among the conversation's.
type judgement struct {
	guard int
	Verdict
}

// judge returns the guards' verdicts, but for those that simply allow.
func (c *conversation) judge(ctx context.Context, j *job) []judgement {
	var verdicts []judgement
	if j.tool.Confirm {
		verdicts = append(verdicts, judgement{guard: -1, Verdict: Verdict{Action: Confirm}})
	}
	for i, guard := range c.guards {
		verdict := guard.Judge(ctx, j.call.clone())
		if verdict.Action > Allow || verdict.Allowance != nil {
			verdicts = append(verdicts, judgement{i, verdict})
		}
	}
	return verdicts
}

// denial returns the end of a call that a guard denies, or nil.
func (c *conversation) denial(j *job, verdicts []judgement) *ToolFinished {
	isDenied := false
	reason := ""
	for _, v := range verdicts {
		if v.Action >= Deny {
			isDenied = true
			reason = cmp.Or(reason, v.Reason)
		}
	}
	if !isDenied {
		return nil
	}
	end := denied(j.open.ID, j.open.name(), "This call did not run: "+cmp.Or(reason, "the policy denies it."))
	end.EditedArgs = j.edited
	return c.run.fitResult(end, c.limits)
}

// awaitApproval returns the event by which a call begins to wait for a person. That
// person has to satisfy each of the confirmations.
func (c *conversation) awaitApproval(j *job, kind snapshot.Kind, confirmations []judgement) *ToolDeferred {
	wait := &Wait{For: kind}
	var approvers [][]string
	for _, v := range confirmations {
		if v.Approvers != nil {
			approvers = append(approvers, v.Approvers.Names)
		}
		if kind == snapshot.KindUncertain { // it never expires
			continue
		}
		wait.Reason = cmp.Or(wait.Reason, v.Reason)
		wait.Background = wait.Background || v.Background
		if v.Expires > 0 && (wait.Timeout == 0 || v.Expires < wait.Timeout) {
			wait.Timeout = v.Expires
		}
	}
	if step := j.open.step; step != nil && step.Call.Denial != "" {
		wait.Reason = strings.TrimSpace(wait.Reason + " This step is being tried again. The last time: " + step.Call.Denial)
	} else if step != nil && step.Call.WasUncertain {
		wait.Reason = "This step is being tried again. The last time, its call took effect and its result was blocked."
	}
	deferred := c.beginWait(j, wait)
	deferred.Fixed = slices.Sorted(maps.Keys(j.tool.Fixed))
	deferred.Approvers = approvers
	deferred.Requesters = nil
	// A call in the background outlasts its turn, and an edit may bring it under a rule with approvers.
	if len(approvers) > 0 || deferred.Background {
		deferred.Requesters = c.run.requesters(j.open)
	}
	return deferred
}

// authorizeApproved lets an approved call go ahead, with the approver's arguments if there
// are any. The call waits again unless the approval is enough for what would run today.
func (c *conversation) authorizeApproved(ctx context.Context, j *job, verdicts []judgement) (*job, EventData) {
	open := j.open
	confirmations := c.confirmations(j, verdicts, false)
	again := func(why string) (*job, EventData) {
		c.warn(fmt.Sprintf("the call %s needs a new approval: %s", open.ID, why))
		return nil, c.awaitApproval(j, open.waits.Kind, confirmations)
	}
	if !c.approvalCovers(j) {
		c.warn(fmt.Sprintf(approvalLapsed, open.ID))
		return nil, c.awaitApproval(j, snapshot.KindApproval, confirmations)
	}
	if !c.approverSuffices(j, confirmations) {
		return again("today's rules name other approvers")
	}
	asShown := confirmations
	proceed := func() (*job, EventData) {
		if !c.countApproved(j, verdicts, asShown) {
			confirmations = c.confirmations(j, verdicts, false)
			return again("other calls have used up an allowance")
		}
		return c.proceed(ctx, j)
	}
	if open.approval.Args == "" {
		return proceed()
	}

	edited, err := c.newJob(j.tool, open, json.RawMessage(open.approval.Args))
	if err != nil {
		return again("the approver's arguments are invalid: " + err.Error())
	}
	j = edited
	verdicts = c.judge(ctx, j)
	if denial := c.denial(j, verdicts); denial != nil {
		return nil, denial
	}
	confirmations = c.confirmations(j, verdicts, false)
	for _, v := range confirmations {
		if !slices.ContainsFunc(asShown, v.isSameRule) {
			return again("another rule holds for its new arguments")
		}
	}
	return proceed()
}

func (v judgement) isSameRule(other judgement) bool {
	return v.guard == other.guard && v.Rule == other.Rule && slices.Equal(v.Approvers.names(), other.Approvers.names())
}

// approverSuffices reports whether whoever approved a call may do so under today's rules. That
// was checked on arrival against the approvers that the call waited with.
func (c *conversation) approverSuffices(j *job, confirmations []judgement) bool {
	approver := j.open.approval.Approver
	if approver == nil {
		return true
	}
	today := c.awaitApproval(j, snapshot.KindApproval, confirmations)
	if slices.EqualFunc(today.Approvers, j.open.waits.Approvers, slices.Equal) {
		return true
	}
	return today.IsApprover(approver.Name, approver.Groups) && !slices.Contains(today.Requesters, approver.Name)
}

const approvalLapsed = "the call %s is no longer what was approved, so it needs a new approval"

// authorizeResumed is for a call whose tool has run and waited. It was let in before its
// tool first ran, and goes on if it still has the same effect.
func (c *conversation) authorizeResumed(j *job) (*job, EventData) {
	open := j.open
	isSame := open.waits == nil || c.approvalCovers(j) // triage compares a call that a crash cut
	switch {
	case j.tool.MayWait && j.tool.Kind() == KindFunction && isSame:
		return j, nil
	case j.tool.MayWait && open.approved:
		c.warn(fmt.Sprintf(approvalLapsed, open.ID))
		again := c.beginWait(j, &Wait{For: snapshot.KindApproval, Reason: open.waits.Reason})
		again.AskedByTool = open.waits.AskedByTool
		again.State = open.waits.State
		again.Resumed = open.waits.Resumed
		return nil, again
	}
	return nil, failed(open.ID, open.name(), "This call had begun, and was not continued: its tool changed while it waited.")
}
