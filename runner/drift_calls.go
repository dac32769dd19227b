package runner

import (
	"github.com/compose/compose/compositor"
	"github.com/compose/compose/snapshot"
)

// A treatment is what a request does to an open call, as far as drift goes.
type treatment int

const (
	untouched treatment = iota
	used                // it is approved, or gets a result that its tool has to take
	closed              // it ends, with no need of its tool
)

func (r *run) treatmentOf(c *openCall) treatment {
	if r.opened || r.recovered != nil { // the answers are in the state
		if c.started == nil && (c.approved || c.hasValue) {
			return used
		}
		return untouched
	}
	if c.waits == nil {
		if r.req.prompting() {
			return closed
		}
		return untouched
	}
	given := r.req.Answers.For(c.ID)
	if given.IsZero() {
		given = r.mailedAnswer(c.waits)
	}
	_, hasValue := given.Calls[c.ID]
	_, hasFailure := given.Errors[c.ID]
	approval, hasApproval := given.Approvals[c.ID]
	makesWay := r.req.prompting() && !c.inBackground
	switch {
	case r.req.Abandon && makesWay, r.expired(c.waits), hasFailure, hasApproval && !approval.Approved:
		return closed
	case c.waits.Kind == snapshot.KindUncertain && (hasValue || makesWay):
		return closed
	case hasValue, hasApproval:
		return used
	}
	return untouched
}

// dependsOnTool reports whether the request must be refused if the tool of a waiting call has
// changed. That is so if the request approves the call or gives it a result. It is also so if
// the request leaves the call waiting, so that drift is noticed early. There are two exceptions
// to the latter: the request closes another call, or this one waits in the background.
func (r *run) dependsOnTool(c *openCall) bool {
	if c.waits == nil || c.pauses() {
		return false
	}
	treatment := r.treatmentOf(c)
	if treatment == used {
		return true
	}
	isBeingAdmitted := !r.opened && r.recovered == nil
	return treatment == untouched && isBeingAdmitted && !r.dismisses && !c.inBackground
}

// compareDeclaredCalls compares the open calls with the tools that a plan is
// known to have before it is entered.
func (r *run) compareDeclaredCalls(d *drift, s *state, plan *compositor.Plan) error {
	for _, c := range s.ownCalls() {
		if c.closed || c.generates() {
			continue
		}
		tool := declaredTool(plan, c.Name)
		if c.agent != nil && !c.agent.discovered {
			if err := r.compareAgent(d, c, tool); err != nil {
				return err
			}
		} else if r.dependsOnTool(c) && !isDiscovered(c.waits.ToolDigest) {
			d.compareTool(c, tool)
		}
	}
	return r.compareFailedAgents(d, s, plan)
}

// compareFailedAgents compares the sub-agents of a flow's failed steps, which another
// try would go on with.
func (r *run) compareFailedAgents(d *drift, s *state, plan *compositor.Plan) error {
	hasSamePlan := s == r.root.state && r.cached != nil && r.cached.walk != nil
	if s.flow == nil || hasSamePlan {
		return nil
	}
	for _, entry := range s.flow.failedSteps() {
		if entry.Call == nil || entry.Call.Agent == nil || entry.Call.Agent.Discovered {
			continue
		}
		c := &openCall{agent: restore(entry.Call.Agent, nil)}
		c.ID = entry.Call.ID
		c.Name = wireName(entry.Call.Name)
		if err := r.compareAgent(d, c, declaredTool(plan, c.Name)); err != nil {
			return err
		}
	}
	return nil
}

// compareEnteredCalls compares what is known only once a conversation is
// entered: the tools that instances offer, and every target.
func (c *conversation) compareEnteredCalls(d *drift) error {
	for _, open := range c.ownCalls() {
		if open.closed {
			continue
		}
		tool := c.tools.byName[open.Name]
		if open.agent != nil && open.agent.discovered {
			if err := c.run.compareAgent(d, open, tool.Tool); err != nil {
				return err
			}
		}
		if !c.run.dependsOnTool(open) {
			continue
		}
		if isDiscovered(open.waits.ToolDigest) {
			d.compareTool(open, tool.Tool)
		}
		if tool.Tool == nil {
			continue
		}
		d.compareTarget(open, c.effectOf(tool, open.ID, open.waits.Args))
		if open.waits.TargetDigest == "" && tool.Target != nil && c.run.drift.mayHaveMoved(tool) {
			d.lose("the layers behind the call %s may have changed while it waits, and it has no record of its target", open.ID)
		}
	}
	return nil
}

// mayHaveMoved stands in for the target of a call that began to wait before targets
// were recorded. A declared tool's digest covers its own settings, but not those of
// the layers that it depends on, and a discovered tool's covers neither.
func (d *drift) mayHaveMoved(tool boundTool) bool {
	layer := tool.layer.Layer
	if isDiscovered(tool.digest()) && d.edited[layer] {
		return true
	}
	for _, dep := range layer.Deps {
		if d.edited[dep] {
			return true
		}
	}
	return false
}

// refreshWaits shows the approvals that still wait with today's tools and targets,
// once a request has allowed the drift. So whoever approves one later sees where it goes.
func (c *conversation) refreshWaits() {
	if !c.run.req.AllowDrift {
		return
	}
	for _, open := range c.ownCalls() {
		tool := c.tools.byName[open.Name]
		if open.closed || open.waits == nil || !open.waiting() || open.waits.Kind == snapshot.KindResult && !open.waits.AskedByTool || open.pauses() || tool.Tool == nil {
			continue
		}
		today := c.effectOf(tool, open.ID, open.waits.Args)
		if effectOfWait(open.waits).covers(today) {
			continue
		}
		again := &ToolDeferred{DeferredCall: *open.waits}
		again.ToolDigest = today.toolDigest
		again.Target = today.target
		again.TargetDigest = today.targetDigest
		c.record(again)
	}
}

func (r *run) compareAgent(d *drift, c *openCall, today *Tool) error {
	if r.treatmentOf(c) == closed {
		return nil
	}
	if today.Kind() != KindAgent {
		d.lose("the sub-agent %q was removed in the middle of the call %s", c.Name, c.ID)
		return nil
	}
	if HasFlow(today.Agent) != (c.agent.flow != nil) {
		d.lose("the sub-agent %q gained or lost its flow in the middle of the call %s", c.Name, c.ID)
		return nil
	}
	d.compareFlow(c.agent, today.Agent)
	if _, err := d.compareLayers(c.agent.records, today.Agent); err != nil {
		return err
	}
	return r.compareDeclaredCalls(d, c.agent, today.Agent)
}

func (d *drift) compareTool(c *openCall, today *Tool) {
	if today == nil {
		d.lose("the tool %q was removed while the call %s waits", c.waits.Name, c.ID)
	} else if today.compile().digest != withoutDiscovered(c.waits.ToolDigest) {
		d.lose("the tool %q changed while the call %s waits", c.waits.Name, c.ID)
	}
}

func (d *drift) compareTarget(c *openCall, today effect) {
	was := effectOfWait(c.waits)
	if was.sameTarget(today) {
		return
	}
	if was.target == today.target {
		d.lose("the settings behind the call %s (%s) changed while it waits", c.ID, was.target)
	} else {
		d.lose("the call %s was for %s, and would now be for %s", c.ID, was.target, today.target)
	}
}
