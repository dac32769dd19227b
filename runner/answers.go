package runner

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/snapshot"
	"github.com/compose/compose/spec"
)

// Answers are for deferred calls, by their ids.
type Answers struct {
	Calls     map[string]any      `json:"calls,omitempty"` // results: any JSON value
	Errors    map[string]string   `json:"errors,omitempty"`
	Approvals map[string]Approval `json:"approvals,omitempty"`
}

// An Approval lets a call run, or denies it.
type Approval struct {
	Approved bool   `json:"approved" required:"true"`
	Message  string `json:"message,omitempty"` // for the model, with a denial
	By       string `json:"by,omitempty"`      // for the record
}

// IsZero reports whether there are no answers.
func (a Answers) IsZero() bool { return len(a.Calls)+len(a.Errors)+len(a.Approvals) == 0 }

// OnlyClose reports whether there are answers, and all are denials or errors.
// Those need no spec; see [Dismiss].
func (a Answers) OnlyClose() bool {
	for _, approval := range a.Approvals {
		if approval.Approved {
			return false
		}
	}
	return len(a.Calls) == 0 && !a.IsZero()
}

func (a Answers) ids() []string {
	ids := slices.Collect(maps.Keys(a.Calls))
	ids = slices.AppendSeq(ids, maps.Keys(a.Errors))
	ids = slices.AppendSeq(ids, maps.Keys(a.Approvals))
	slices.Sort(ids)
	return ids
}

// A closedCall is a call's end that is known before the run starts.
type closedCall struct {
	path   []string
	result *ToolFinished
}

// answer checks the request's answers against the calls that wait, and returns
// the results among them. A call whose time is up gets its own answer first.
// It also returns a warning for each answer that came too late.
func (r *run) answer(given Answers) (closedCalls []closedCall, warnings []string, _ error) {
	var errs []error
	waiting := map[string]bool{}
	r.root.eachCall(nil, func(path []string, c *openCall) {
		if c.waits == nil {
			return
		}
		waiting[c.ID] = true
		plan := r.planAt(path)
		tool := declaredTool(plan, c.Name)
		if isDiscovered(c.waits.ToolDigest) {
			tool = nil
		}
		result, err := given.resultFor(c.waits, tool)
		if err == nil && c.waits.Kind == snapshot.KindResult { // an uncertain call's is whatever it was
			err = checkStepResult(plan, c, result)
		}
		if r.expired(c.waits) {
			_, hasValue := given.Calls[c.ID]
			if hasValue || result != nil || err != nil || given.Approvals[c.ID].Approved {
				warnings = append(warnings, fmt.Sprintf("the answer to %s came after it had expired, and is not used", c.ID))
			}
			result, err = expiredResult(c.waits, tool)
		}
		if err != nil {
			errs = append(errs, answerError(c.waits, err))
		} else if result != nil {
			closedCalls = append(closedCalls, closedCall{path, r.fitResult(result, r.limitsOf(plan))})
		}
	})
	for _, id := range given.ids() {
		if !waiting[id] {
			errs = append(errs, fmt.Errorf("no call %q waits%s", id, text.Hint(id, slices.Sorted(maps.Keys(waiting)))))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, nil, Errorf(CodeInvalidRequest, "%w", err)
	}
	return closedCalls, warnings, nil
}

// checkStepResult refuses a result that would only make its step fail. The plan and the
// result may be nil.
func checkStepResult(plan *compositor.Plan, c *openCall, result *ToolFinished) error {
	if plan == nil || c.step == nil || result == nil || result.IsError || !HasFlow(plan) {
		return nil
	}
	return driverOf(plan).CheckResult(c.step.Name, result.Content)
}

// limitsOf returns the limits of a conversation's plan. One that is not known has
// the main conversation's.
func (r *run) limitsOf(plan *compositor.Plan) *spec.Limits {
	if plan == nil || plan == r.root.plan {
		return r.root.limits
	}
	return limitsFor(plan)
}

func answerError(waits *DeferredCall, err error) error {
	return fmt.Errorf("the answer to %s (%s): %w", waits.ID, waits.Name, err)
}

// resultFor returns the result that the answers give a call, or nil if they
// approve it or do not mention it. It also returns nil for a value whose tool is
// not known yet: that is checked once the call's conversation is entered.
func (a Answers) resultFor(waits *DeferredCall, tool *Tool) (*ToolFinished, error) {
	value, hasValue := a.Calls[waits.ID]
	failure, hasFailure := a.Errors[waits.ID]
	approval, hasApproval := a.Approvals[waits.ID]
	switch {
	case hasValue && hasFailure, hasApproval && (hasValue || hasFailure):
		return nil, errors.New("it is given more than once")
	case hasApproval && waits.Kind == snapshot.KindResult:
		return nil, errors.New("this call takes a result or an error, not an approval")
	case (hasValue || hasFailure) && waits.Kind == snapshot.KindApproval:
		return nil, errors.New("this call takes an approval or a denial, not a result")
	case hasValue && tool == nil && waits.Kind == snapshot.KindResult:
		_, err := encodeAnswer(value)
		return nil, err
	case hasValue:
		return accept(waits, tool, value)
	case hasFailure:
		return failed(waits.ID, waits.Name, failure), nil
	case !hasApproval || approval.Approved:
		return nil, nil
	case waits.Kind == snapshot.KindUncertain:
		return denied(waits.ID, waits.Name, strings.TrimSpace(mayHaveRun+" A person chose not to run it again. "+approval.Message)), nil
	}
	return denied(waits.ID, waits.Name, strings.TrimSpace("A person denied this call, so it did not run. "+approval.Message)), nil
}

// answerEntered adds to the opening the results that answer had to leave, now
// that the main conversation's tools are known.
func (r *run) answerEntered(start *opening) error {
	if r.recovered != nil || len(r.req.Answers.Calls) == 0 {
		return nil
	}
	closed := closedIDs(start.closedCalls)
	for _, c := range r.root.batch {
		value, hasValue := r.req.Answers.Calls[c.ID]
		if !hasValue || closed[c.ID] {
			continue
		}
		result, err := accept(c.waits, r.root.tools.byName[c.Name].Tool, value)
		if err != nil {
			return Errorf(CodeInvalidRequest, "%w", answerError(c.waits, err))
		}
		start.closedCalls = append(start.closedCalls, closedCall{result: r.fitResult(result, r.root.limits)})
	}
	return nil
}

// takeResult does the same for a sub-agent's call. The run has begun by then, so
// a result that will not do is a warning, and the call goes on waiting.
func (c *conversation) takeResult(open *openCall) EventData {
	result, err := accept(open.waits, c.tools.byName[open.Name].Tool, open.value)
	if err != nil {
		c.warn(answerError(open.waits, err).Error())
		return &ToolDeferred{*open.waits}
	}
	return c.run.fitResult(result, c.limits)
}

// accept makes a call's result of an answer. The tool may be nil.
func accept(waits *DeferredCall, tool *Tool, value any) (*ToolFinished, error) {
	raw, err := encodeAnswer(value)
	if err != nil {
		return nil, err
	}
	var result ToolResult
	switch {
	case tool != nil && tool.Accept != nil:
		result, err = tool.Accept(waits.Args, slices.Clone(raw))
	case raw[0] == '"':
		err = json.Unmarshal(raw, &result.Content)
	default:
		result.Content = string(raw)
	}
	return finished(waits.ID, waits.Name, result), err
}

// encodeAnswer returns a value as compact JSON, which must not be changed. A value
// from [ParseAnswers] is that already, and may be too large to copy.
func encodeAnswer(value any) (json.RawMessage, error) {
	if raw, ok := value.(json.RawMessage); ok && schema.IsCompact(raw) {
		return raw, nil
	}
	return schema.Encode(value)
}

// expired reports whether a call's time was up when the request arrived.
func (r *run) expired(waits *DeferredCall) bool {
	return !waits.ExpiresAt.IsZero() && !r.arrived.Before(waits.ExpiresAt)
}

func expiredResult(waits *DeferredCall, tool *Tool) (*ToolFinished, error) {
	switch {
	case waits.Kind == snapshot.KindApproval:
		return denied(waits.ID, waits.Name, "Nobody approved this call in time, so it was denied and did not run."), nil
	case tool != nil && tool.Expired != nil:
		return accept(waits, tool, tool.Expired)
	}
	return failed(waits.ID, waits.Name, "No result arrived in time."), nil
}

// abandon closes the calls that answer has left open, to make way for a prompt.
func (r *run) abandon(closedCalls []closedCall, insist bool) ([]closedCall, error) {
	var waiting []string
	closed := closedIDs(closedCalls)
	r.root.eachCall(nil, func(path []string, c *openCall) {
		if closed[c.ID] {
			return
		}
		message := mayHaveRun
		if c.waits != nil && c.waits.Kind != snapshot.KindUncertain {
			waiting = append(waiting, fmt.Sprintf("%s (%s)", c.ID, c.waits.Name))
			message = "The user moved on without answering, so this call was abandoned."
		}
		closedCalls = append(closedCalls, closedCall{path, failed(c.ID, c.name(), message)})
	})
	if r.root.flow != nil && !insist {
		return nil, Errorf(CodePendingCalls, "the session's flow has not finished; resume it, or abandon it and run all its steps anew")
	}
	if len(waiting) > 0 && !insist {
		return nil, Errorf(CodePendingCalls, "these calls still wait: %s; resume with their answers, or abandon them", strings.Join(waiting, ", "))
	}
	return closedCalls, nil
}

func closedIDs(closedCalls []closedCall) map[string]bool {
	closed := make(map[string]bool, len(closedCalls))
	for _, c := range closedCalls {
		closed[c.result.ID] = true
	}
	return closed
}

// planAt returns the plan of the sub-agent that path leads to, or nil if that is
// not known before its caller is entered.
func (r *run) planAt(path []string) *compositor.Plan {
	plan := r.root.plan
	s := r.root.state
	for _, id := range path {
		c := s.open[id]
		plan = agentPlan(plan, c.Name)
		s = c.agent
	}
	return plan
}
