package runner

import (
	"slices"
	"time"

	"github.com/compose/compose/internal/hosting"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/snapshot"
)

// restoreFlow gives a state a saved flow, with no step loaded.
func (s *state) restoreFlow(saved *snapshot.Flow, entries *ledger) {
	s.flow = &flowState{start: saved.Start, outline: saved.Outline, ledger: entries, loaded: map[string]*step{}}
}

// loadOpenSteps loads every step whose call is open. A sub-agent's flow is given the
// calls that wait, which only the steps of the session's own flow keep.
func (s *state) loadOpenSteps(deferred map[string]*DeferredCall) {
	for _, entry := range s.flow.ledger.current() {
		if entry.Status == snapshot.StepRunning && entry.Call != nil {
			s.loadStep(entry.Name, deferred)
		}
	}
}

// loadExpiring loads the steps with a call that expires at the given time or before.
func (s *state) loadExpiring(deadline time.Time) {
	for w := range s.waits.dueBy(deadline) {
		s.loadStepOf(w.ID)
	}
}

// loadStepOf loads the step in which an earlier run left a call waiting, if there is one.
func (s *state) loadStepOf(callID string) {
	if s.flow == nil {
		return
	}
	if name, waits := s.flow.ledger.stepOf[callID]; waits {
		s.loadStep(name, nil)
	}
}

// loadStep returns a step, from the ledger if it is not loaded yet. One that the
// flow has not reached is blank.
func (s *state) loadStep(name string, deferred map[string]*DeferredCall) *step {
	f := s.flow
	if loaded := f.loaded[name]; loaded != nil {
		return loaded
	}
	st := &step{Step: snapshot.Step{Name: name}}
	f.loaded[name] = st
	f.order = append(f.order, st)
	entry := f.ledger.find(name)
	if entry == nil {
		return st
	}

	st.Step = *entry
	st.Waits = nil
	if entry.Call == nil {
		return st
	}
	st.Call = new(*entry.Call)
	if deferred == nil {
		deferred = byID(entry.Waits)
	}
	if entry.Status == snapshot.StepRunning {
		s.reopenCall(st, deferred)
	}
	return st
}

// reopenCall moves what is saved of a step's call into an open call.
func (s *state) reopenCall(st *step, deferred map[string]*DeferredCall) {
	saved := st.Call
	c := st.newCall()
	c.waits = deferred[c.ID]
	if saved.Agent != nil && c.waits == nil {
		c.agent = restore(saved.Agent, deferred)
	}
	if cut := saved.Cut; cut != nil && c.waits == nil {
		c.started = &ToolStarted{
			ID: c.ID, Name: cut.Name, Args: cut.Args, Resumed: cut.Resumed, EditedArgs: cut.EditedArgs,
			Idempotent: cut.Resumed == nil || !cut.Resumed.Approved, // a snapshot holds no approval
			ToolDigest: cut.ToolDigest, Target: cut.Target, TargetDigest: cut.TargetDigest,
		}
	}
	saved.Agent = nil
	saved.Cut = nil
	c.closed = saved.Outcome != nil
	s.addCall(c)
}

// entry is the inverse of loadStep, but for the calls that wait.
func (st *step) entry() *snapshot.Step {
	entry := st.Step
	if st.Call != nil {
		entry.Call = new(*st.Call)
	}
	c := st.call
	switch {
	case c == nil: // the step has no open call, so there is nothing to add
	case c.agent != nil:
		entry.Call.Agent = c.agent.conversation()
	case c.started != nil && !c.closed:
		entry.Call.Cut = &uncertain(c).DeferredCall
		entry.Call.Cut.Since = time.Time{}
	}
	return &entry
}

// savedWhole returns the flow of a sub-agent, which is saved anew whenever that is.
func (f *flowState) savedWhole() *snapshot.Flow {
	saved := &snapshot.Flow{Start: f.start, Outline: f.outline, Steps: []*snapshot.Step{}}
	for _, entry := range f.ledger.current() {
		if loaded := f.loaded[entry.Name]; loaded == nil || !loaded.changed {
			saved.Steps = append(saved.Steps, entry)
		}
	}
	for _, loaded := range f.order {
		if loaded.changed {
			saved.Steps = append(saved.Steps, loaded.entry())
		}
	}
	return saved
}

// appendChanges adds the steps that the run has changed to the ledger of the session's
// own flow, and returns that flow.
func (f *flowState) appendChanges() *snapshot.Flow {
	for _, loaded := range f.order {
		if loaded.changed {
			entry := loaded.entry()
			entry.Waits = loaded.waitingCalls()
			f.ledger.add(entry)
			f.changed++
		}
	}
	f.ledger.compact()
	steps := slices.Clip(f.ledger.entries)
	if steps == nil {
		steps = []*snapshot.Step{}
	}
	return &snapshot.Flow{Start: f.start, Outline: f.outline, Steps: steps}
}

// waitingCalls lists the calls that wait in a step, or returns nil.
func (st *step) waitingCalls() []DeferredCall {
	if st.call == nil {
		return nil
	}
	only := state{batch: []*openCall{st.call}}
	if calls := only.deferred(); len(calls) > 0 {
		return calls
	}
	return nil
}

// listWaiting gives a flow's result and its snapshot the calls that wait, loaded or not.
func (r *run) listWaiting(result *Result) {
	entries := r.root.flow.ledger
	limit := len(entries.stepOf)
	if r.req.Hosting.Brief {
		limit = hosting.MaxBrief
	}
	result.Deferred = entries.waiting(len(entries.entries)-r.root.flow.changed, limit)
	result.MoreDeferred = len(entries.stepOf) - len(result.Deferred)
	result.Snapshot.Deferred = slices.Clone(result.Deferred)
}

// closeFlow makes the output of a flow that has succeeded the answer to its prompt.
func closeFlow(next *snapshot.Snapshot, result *Result) {
	if n := len(next.Messages); n > 0 && next.Messages[n-1].Role == llm.RoleUser {
		next.Messages = append(next.Messages, &llm.Message{Role: llm.RoleAssistant, Text: result.Text()})
	}
}
