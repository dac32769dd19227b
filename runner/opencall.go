package runner

import (
	"slices"
	"time"

	"github.com/compose/compose/llm"
)

// An openCall is a call of the model's last message or of a flow's step, as the state
// has it. It goes from asked, which is its zero state, to finished. On the way it may wait, be
// approved and start, in any order and more than once.
type openCall struct {
	llm.Call
	waits   *DeferredCall
	started *ToolStarted
	agent   *state
	step    *step // that makes it, in a flow
	closed  bool
	result  *llm.Message // for the model, once it is closed
	callAnswer

	inBackground bool
	isCounted    bool // towards its allowances
	// isParked says that its sub-agent went as far as it could in this run. No event says so.
	isParked bool
	// followsEarlyEnd says that the run before this one failed or was cancelled.
	followsEarlyEnd bool
}

// A callAnswer is what a request or a message gave a waiting call, until that is used.
type callAnswer struct {
	approved bool // waits then says what was approved
	approval Approval
	hasValue bool
	value    any // a result that the call's tool has yet to take
}

// waiting reports whether nothing can be done for the call without an answer.
func (c *openCall) waiting() bool {
	switch {
	case c.agent == nil || c.waits != nil:
		return c.waits != nil && !c.approved && !c.hasValue && !c.isWoken()
	case c.agent.flow != nil:
		// A flow that was stopped, by a crash or by the end of its run, may have had more steps
		// to begin. Only its walk knows.
		mayBeStopped := !c.isParked && (c.started != nil || c.followsEarlyEnd)
		return len(c.agent.open) > 0 && !mayBeStopped && !c.agent.flow.hasWork()
	}
	return len(c.agent.batch) > 0 && !slices.ContainsFunc(c.agent.batch, (*openCall).actionable)
}

func (c *openCall) actionable() bool { return !c.closed && !c.waiting() }

// isWoken reports whether the wait that the call's tool asked for has ended.
func (c *openCall) isWoken() bool {
	return c.waits != nil && c.waits.AskedByTool && c.waits.Resumed != nil
}

// resumption returns what the call's tool is to be called with, or nil the first time.
func (c *openCall) resumption() *Resumption {
	switch {
	case c.started != nil:
		return c.started.Resumed
	case c.waits == nil:
		return nil
	case c.isWoken():
		how := *c.waits.Resumed
		how.Approved = false // a snapshot holds no approval
		return &how
	case c.waits.AskedByTool && c.approved:
		return &Resumption{Kind: c.waits.Kind, State: c.waits.State, Approved: true, By: c.approval.By, Message: c.approval.Message}
	}
	return c.waits.Resumed
}

// listed returns the call's wait as a result lists it.
func (c *openCall) listed(path []string) DeferredCall {
	call := *c.waits
	call.Path = path
	return call
}

// answer folds an answer that reaches the call while the run is under way.
func (c *openCall) answer(data *ToolAnswered) {
	c.callAnswer = callAnswer{hasValue: data.Result != nil, value: data.Result}
	if data.Approval != nil {
		c.approval = *data.Approval
		c.approved = c.approval.Approved
	}
}

// wake folds the end of a wait that the call's tool asked for.
func (c *openCall) wake(data *WaitEnded) {
	c.expireAt(time.Time{})
	c.waits.Resumed = &data.Resumption
	c.callAnswer = callAnswer{}
}

// expireAt gives the call a copy of its wait, which an event or a snapshot shares.
func (c *openCall) expireAt(at time.Time) {
	c.waits = new(*c.waits)
	c.waits.ExpiresAt = at
}

// wait folds the event by which the call begins to wait, or waits again.
func (c *openCall) wait(data *ToolDeferred) {
	c.waits = &data.DeferredCall
	c.started = nil
	c.callAnswer = callAnswer{}
}

// start folds the event that comes before the call runs, or its sub-agent goes on.
func (c *openCall) start(data *ToolStarted) {
	c.started = data
	c.isParked = false
	if data.Agent != nil {
		c.agent = &state{inputs: data.Agent.Inputs, editedArgs: data.EditedArgs, callIDs: map[string]bool{}, discovered: isDiscovered(data.ToolDigest)}
		if data.Agent.Flow {
			c.agent.flow = newFlow(data.ID)
		}
		if data.Agent.Prompt != "" || !data.Agent.Flow {
			c.agent.say(&llm.Message{Role: llm.RoleUser, Text: data.Agent.Prompt})
		}
	}
	if c.agent != nil { // from here on it is the sub-agent's calls that wait
		c.waits = nil
		c.agent.takePlan(data.Plan)
	}
}

// name returns the tool's own name if that is known, else what the model called it.
func (c *openCall) name() string {
	switch {
	case c.started != nil:
		return c.started.Name
	case c.waits != nil:
		return c.waits.Name
	}
	return c.Name
}
