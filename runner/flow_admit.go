package runner

import (
	"bytes"
	"math"
	"strconv"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/spec"
)

// driverOf returns the driver of a plan's flow, or nil.
func driverOf(plan *compositor.Plan) drive.Driver {
	for _, driver := range declared[drive.Driver](plan) {
		return driver
	}
	return nil
}

// limitsFor returns the limits that bind a conversation of a plan. A flow has no
// default for max_turns, and its results are not cut for a model's sake.
func limitsFor(plan *compositor.Plan) *spec.Limits {
	if driverOf(plan) == nil {
		return &plan.Spec.Limits
	}
	limits := plan.Spec.Limits
	if !plan.Spec.HasMaxTurns() {
		limits.MaxTurns = 0
	}
	limits.MaxResultChars = math.MaxInt
	return &limits
}

// compareFlow compares a conversation's flow, if it is in one, with today's.
func (d *drift) compareFlow(s *state, plan *compositor.Plan) {
	driver := driverOf(plan)
	if s.flow == nil || driver == nil || bytes.Equal(s.flow.outline, driver.Outline()) {
		return
	}
	found := driver.Compare(s.flow.outline, s.flow)
	d.changes = append(d.changes, found.Changes...)
	d.losses = append(d.losses, found.Losses...)
}

// checkDriver refuses to resume a flow as a conversation with a model, or the reverse.
// It reports whether the session has only a prompt so far, with which a flow can start.
func (r *run) checkDriver() (startsFlow bool, err error) {
	s := r.root.state
	switch isFlow := r.root.driver != nil; {
	case isFlow == (s.flow != nil):
		return false, nil
	case !isFlow:
		return false, driverChanged("it is in a flow, and the spec has none")
	case len(s.batch) == 0 && s.last().Role == llm.RoleUser && r.recovered == nil:
		return true, nil
	case len(s.batch) == 0 && s.last().Role != llm.RoleTool && r.recovered == nil:
		return false, Errorf(CodeInvalidRequest, "there is nothing to resume: the flow did not start; give it a prompt")
	}
	return false, driverChanged("a model was driving it, and the spec has a flow")
}

// resumeDriver completes the first event of a resume. If the last run was cancelled
// or refused in the queue, it kept only its prompt, and the flow starts now.
func (r *run) resumeDriver(started *RunStarted) error {
	startsFlow, err := r.checkDriver()
	if startsFlow {
		started.StartsFlow = true
		started.Prompt = r.root.last().Text
		started.Attachments = r.root.last().Attachments
	}
	return err
}

// ReasonFlowAddedOrRemoved is the reason of a [CodeSpecDrift] for an unfinished session whose spec
// has gained or lost its flow. No request can allow that drift.
const ReasonFlowAddedOrRemoved = "flow_added_or_removed"

func driverChanged(how string) *Error {
	err := Errorf(CodeSpecDrift, "the spec no longer fits this session: %s; restore it, or abandon the work and start anew", how)
	err.Reason = ReasonFlowAddedOrRemoved
	return err
}

// beginFlow folds the first event of a run that starts a flow.
func (s *state) beginFlow(data *RunStarted) {
	s.truncate(s.answeredMessages()) // the prompt of a flow that was abandoned
	s.flow = newFlow("revision " + strconv.Itoa(data.Revision))
	if data.Prompt != "" || len(data.Attachments) > 0 {
		s.say(&llm.Message{Role: llm.RoleUser, Text: data.Prompt, Attachments: data.Attachments})
	}
}
