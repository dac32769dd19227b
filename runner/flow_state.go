package runner

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/snapshot"
)

// A flowState is the part of a state that says how far a flow has come.
//
// A flow may have thousands of steps that wait, and a run usually concerns one. So a
// step stays in the ledger until the run has a reason to load it. Only the calls of
// loaded steps are in the state's batch, where they are open calls like any other.
type flowState struct {
	start   string // see [snapshot.Flow]
	outline json.RawMessage
	ledger  *ledger

	loaded  map[string]*step
	order   []*step // the loaded ones, as they came
	added   int     // how many steps the run has reached for the first time
	changed int     // once the run has ended, how many entries it has appended

	// retrying says which of the steps that have failed are to be tried again. It does
	// not hold for those that have failed since it was set.
	retrying    retryScope
	failedSince map[string]bool
}

type retryScope int

const (
	retryNone         retryScope = iota
	retryUnlessDenied            // by the retry of the step that calls this flow
	retryAll                     // by a resume
)

// MayRetry implements [drive.Log].
func (f *flowState) MayRetry(name string) bool {
	if f.retrying == retryNone || f.failedSince[name] {
		return false
	}
	return f.retrying == retryAll || !f.Step(name).Failure.Denied
}

// A step is one that the run has loaded or recorded.
type step struct {
	snapshot.Step           // whose Call is the step's own copy
	call          *openCall // of its current try, until the step ends or tries again
	changed       bool      // an event of this run concerns it
}

func newFlow(start string) *flowState {
	return &flowState{start: start, ledger: newLedger(nil), loaded: map[string]*step{}}
}

// Step implements [drive.Record].
func (f *flowState) Step(name string) *snapshot.Step {
	if loaded := f.loaded[name]; loaded != nil {
		return &loaded.Step
	}
	return f.ledger.find(name)
}

// Names implements [drive.Record].
func (f *flowState) Names() []string {
	var names []string
	for _, entry := range f.ledger.current() {
		names = append(names, entry.Name)
	}
	for _, loaded := range f.order {
		if f.ledger.find(loaded.Name) == nil {
			names = append(names, loaded.Name)
		}
	}
	return names
}

// reached counts the steps so far. The end of a repeat's round is none.
func (f *flowState) reached() int { return f.ledger.steps + f.added }

// readySteps names the loaded steps whose call can go on without an answer.
func (f *flowState) readySteps() []string {
	var names []string
	for _, loaded := range f.order {
		if loaded.call != nil && (loaded.Call.Outcome != nil || loaded.call.actionable()) {
			names = append(names, loaded.Name)
		}
	}
	return names
}

// hasWork reports whether a flow with a call that waits could still do something.
func (f *flowState) hasWork() bool {
	if len(f.readySteps()) > 0 {
		return true
	}
	return f.retrying != retryNone && len(f.failedSteps()) > 0
}

func (f *flowState) failedSteps() []*snapshot.Step {
	var failed []*snapshot.Step
	for _, name := range f.Names() {
		if entry := f.Step(name); entry.Status == snapshot.StepFailed {
			failed = append(failed, entry)
		}
	}
	return failed
}

// retryFailures has the failed steps of the conversation's flow, and of every flow
// that is under way inside it, tried again.
func (s *state) retryFailures(scope retryScope) {
	if s.flow != nil {
		s.flow.retrying = scope
		s.flow.failedSince = nil
	}
	for _, c := range s.batch {
		if c.agent != nil && !c.closed {
			c.agent.retryFailures(scope)
		}
	}
}

// markChanged notes that an event concerns the call, and so its step.
func (c *openCall) markChanged() {
	if c.step != nil {
		c.step.changed = true
	}
}

func (s *state) outlineFlow(data *FlowOutlined) error {
	if s.flow == nil {
		return errors.New("an outline outside a flow")
	}
	s.flow.outline = data.Outline
	return nil
}

// beginStep folds the start of a step, or of another try.
func (s *state) beginStep(data *StepStarted) error {
	if s.flow == nil {
		return fmt.Errorf("the start of the step %q, outside a flow", data.Step)
	}
	st := s.reachStep(data.Step, data.Kind)
	s.endTry(st)
	earlier := st.Step
	st.Step = snapshot.Step{Name: data.Step, Kind: data.Kind, Status: snapshot.StepRunning, Evaluated: data.Evaluated, Digest: data.Digest}
	st.changed = true
	if data.ID == "" {
		return nil
	}

	st.Call = &snapshot.StepCall{ID: data.ID, Name: data.Name, Tries: 1, Retries: data.Retries}
	if earlier.Call != nil {
		st.Call.Tries = earlier.Call.Tries + 1
		st.Call.WasUncertain = earlier.Call.WasUncertain
	}
	if earlier.Failure != nil && earlier.Failure.Denied {
		st.Call.Denial = earlier.Failure.Message
	}
	c := st.newCall()
	if data.Kind == drive.KindGenerate {
		c.agent = s.newGeneration(data.Evaluated)
	} else {
		c.agent = s.continuedAgent(&earlier, data)
	}
	s.addCall(c)
	return nil
}

// continuedAgent returns the sub-agent of a step's earlier try, to go on from where it
// stopped, or nil. A call that has a sub-agent needs no new approval, so this must be
// the very call that was let in.
func (s *state) continuedAgent(earlier *snapshot.Step, next *StepStarted) *state {
	try := earlier.Call
	if try == nil || try.Agent == nil || try.Name != next.Name || canonical(earlier.Evaluated) != canonical(next.Evaluated) {
		return nil
	}
	agent := restore(try.Agent, nil)
	if next.Retries > 0 {
		agent.retryFailures(retryUnlessDenied)
	} else {
		agent.retryFailures(s.flow.retrying)
	}
	return agent
}

// reachStep returns the step that an event is about.
func (s *state) reachStep(name, kind string) *step {
	if s.flow.Step(name) == nil && kind != drive.KindUntil {
		s.flow.added++
	}
	return s.loadStep(name, nil)
}

func (st *step) newCall() *openCall {
	st.call = &openCall{Call: llm.Call{ID: st.Call.ID, Args: st.Evaluated}, step: st}
	if st.Call.Name != "" {
		st.call.Name = wireName(st.Call.Name)
	}
	return st.call
}

// maxFailureChars is how much of a failed call's result its step keeps as the message.
const maxFailureChars = 4000

// finishStepCall folds the end of a step's call. The flow then decides how the step ends.
func (s *state) finishStepCall(c *openCall, data *ToolFinished) {
	outcome := &snapshot.Outcome{Content: data.Content, Attachments: data.Attachments, Structured: data.Structured}
	if data.IsError {
		failure := &snapshot.StepFailure{Code: data.Code, Reason: data.Reason, Message: text.Cut(data.Content, maxFailureChars), Denied: data.Denied}
		if failure.Code == "" {
			failure.Code = CodeStepFailed
		}
		outcome = &snapshot.Outcome{Failure: failure}
	}
	wasUncertain := c.waits != nil && c.waits.Kind == snapshot.KindUncertain
	staysUncertain := data.Denied && (wasUncertain || c.step.Call.WasUncertain)
	hasHiddenEffect := data.Withheld && c.agent == nil && c.started != nil && !c.started.Idempotent
	c.step.Call.WasUncertain = staysUncertain || hasHiddenEffect
	c.step.Call.Outcome = outcome
	s.closeCall(c)
}

// endTry closes a step's current call, and keeps its sub-agent for another try.
func (s *state) endTry(st *step) {
	c := st.call
	if c == nil {
		return
	}
	s.closeCall(c)
	st.call = nil
	// A model that has given its answer would only give that again.
	hasAnswered := st.Call.Outcome != nil && st.Call.Outcome.Failure == nil
	st.Call.Outcome = nil
	if c.agent != nil && !c.generates() && (c.agent.flow != nil || !hasAnswered) {
		st.Call.Agent = c.agent.conversation()
	}
}

// endStep folds the end of a step.
func (s *state) endStep(data *StepFinished) error {
	if s.flow == nil {
		return fmt.Errorf("the end of the step %q, outside a flow", data.Step)
	}
	st := s.reachStep(data.Step, data.Kind)
	if st.Call != nil && st.Call.Outcome != nil {
		st.Attachments = st.Call.Outcome.Attachments
	}
	s.endTry(st)
	st.Kind = data.Kind
	st.Status = data.Status
	st.Value = data.Value
	st.Failure = data.Failure
	st.changed = true

	if data.Status == snapshot.StepFailed {
		s.flow.failedSince = with(s.flow.failedSince, data.Step, true)
	} else if st.Call != nil { // it is never tried again, and its start event has its arguments
		st.Call = nil
		st.Evaluated = nil
	}
	return nil
}

// stepOf returns the step that has made an open call, or "" if a model has.
func (s *state) stepOf(path []string, id string) string {
	if c := s.callIn(path, id); c != nil && c.step != nil {
		return c.step.Name
	}
	return ""
}

// joinSteps returns the step that a call belongs to, as in [DeferredCall.Step], given
// the step that its conversation works for.
func joinSteps(outer string, c *openCall) string {
	if c.step == nil {
		return outer
	}
	return strings.TrimPrefix(outer+"/"+c.step.Name, "/")
}

// inStep names the step in which a call begins to wait.
func (c *conversation) inStep(open *openCall, wait *ToolDeferred) *ToolDeferred {
	wait.Step = joinSteps(c.inSteps, open)
	return wait
}
