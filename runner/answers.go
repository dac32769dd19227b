package runner

import (
	"cmp"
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

// IsZero reports whether there are no answers.
func (a Answers) IsZero() bool { return len(a.Calls)+len(a.Errors)+len(a.Approvals) == 0 }

// OnlyDeniesOrFails reports whether there are answers, and all are denials or errors.
// Those need no spec; see [Dismiss].
func (a Answers) OnlyDeniesOrFails() bool {
	for _, approval := range a.Approvals {
		if approval.Approved {
			return false
		}
	}
	return len(a.Calls) == 0 && !a.IsZero()
}

// IDs returns the ids of the calls that are answered, in order.
func (a Answers) IDs() []string {
	if a.IsZero() {
		return nil
	}
	ids := slices.Collect(maps.Keys(a.Calls))
	ids = slices.AppendSeq(ids, maps.Keys(a.Errors))
	ids = slices.AppendSeq(ids, maps.Keys(a.Approvals))
	slices.Sort(ids)
	return slices.Compact(ids)
}

// For returns just the answer to one call.
func (a Answers) For(id string) Answers {
	var one Answers
	if value, ok := a.Calls[id]; ok {
		one.Calls = map[string]any{id: value}
	}
	if failure, ok := a.Errors[id]; ok {
		one.Errors = map[string]string{id: failure}
	}
	if approval, ok := a.Approvals[id]; ok {
		one.Approvals = map[string]Approval{id: approval}
	}
	return one
}

// An endedWait is the end of a call's wait that is known before the run starts.
type endedWait struct {
	path []string
	id   string
	end  EventData // a [ToolFinished], or a [WaitEnded]
}

// A callSite is a waiting call, with what is known of where it is.
type callSite struct {
	path []string
	call *openCall
	// These are nil if they are not known before some layer is entered.
	plan *compositor.Plan
	tool *Tool

	screens screens // only for a message
}

func (r *run) siteOf(path []string, c *openCall) callSite {
	site := callSite{path: path, call: c, plan: r.planAt(path)}
	if !isDiscovered(c.waits.ToolDigest) && !c.pauses() {
		site.tool = declaredTool(site.plan, c.Name)
	}
	return site
}

// answer checks the request's answers against the calls that wait, and returns the
// waits that they end. A call whose time is up gets its own answer first.
// It also returns a warning for each answer that came too late.
func (r *run) answer(given Answers) (ended []endedWait, warnings []string, _ error) {
	var errs []error
	if len(given.Approvals) > 0 {
		errs = append(errs, checkEditsForSecrets(r.secrets.Now(), given))
	}
	waiting := map[string]bool{}
	r.root.eachCall(nil, func(path []string, c *openCall) {
		if c.waits == nil {
			return
		}
		waiting[c.ID] = true
		var end EventData
		var err error
		isAnswered := !given.For(c.ID).IsZero()
		switch {
		case r.expired(c.waits):
			end = r.expire(r.siteOf(path, c))
			if isAnswered {
				warnings = append(warnings, fmt.Sprintf("the answer to %s came after it had expired, and is not used", c.ID))
			}
		case isAnswered:
			end, err = r.endByAnswer(r.siteOf(path, c), given)
		}
		if err != nil {
			errs = append(errs, answerError(c.waits, err))
		} else if end != nil {
			ended = append(ended, endedWait{path, c.ID, end})
		}
	})
	errs = append(errs, unknownCalls(given, waiting)...)
	if err := errors.Join(errs...); err != nil {
		return nil, nil, Errorf(CodeInvalidRequest, "%w", err)
	}
	return ended, warnings, nil
}

// endByAnswer checks a call's answer, and returns the event with which that ends its wait.
// It returns nil for an approval, and for a value whose tool is not known yet. Those are
// used when the call is next triaged.
func (r *run) endByAnswer(site callSite, given Answers) (EventData, error) {
	waits := site.call.waits
	result, err := given.resultFor(waits, site.tool)
	switch {
	case err != nil:
		return nil, err
	case waits.AskedByTool && !r.hasNoSpec && !given.Approvals[waits.ID].Approved:
		return resumeWith(waits, maskAnswers(r.root.plan, r.secrets.Now(), given.For(waits.ID))), nil
	case result == nil:
		return nil, nil
	}
	if waits.Kind == snapshot.KindResult { // an uncertain call's is whatever it was
		err = site.checkResult(result)
	}
	return r.fitResult(result, r.limitsOf(site.plan)), err
}

// resumeWith ends a tool's own wait with a result, an error or a denial.
func resumeWith(waits *DeferredCall, given Answers) *WaitEnded {
	denial := given.Approvals[waits.ID]
	how := Resumption{By: denial.By, Message: cmp.Or(denial.Message, given.Errors[waits.ID])}
	if value, ok := given.Calls[waits.ID]; ok {
		how.Value, _ = encodeAnswer(value) // it has been checked
	}
	return resume(waits, how)
}

// expire returns the event for a call whose time is up.
func (r *run) expire(site callSite) EventData {
	waits := site.call.waits
	makesWay := !r.opened && r.req.prompting() && !waits.Background
	if !waits.Kind.TakesAnswer() || waits.AskedByTool && !r.hasNoSpec && !makesWay {
		return endWait(waits, nil)
	}
	result := failed(waits.ID, waits.Name, "No result arrived in time.")
	if waits.Kind == snapshot.KindApproval {
		result = denied(waits.ID, waits.Name, "Nobody approved this call in time, so it was denied and did not run.")
	} else if site.tool != nil && site.tool.Expired != nil {
		if own, err := accept(waits, site.tool, site.tool.Expired); err == nil {
			result = own
		}
	}
	return r.fitResult(result, r.limitsOf(site.plan))
}

// checkResult refuses a result that would only make its step fail.
func (site callSite) checkResult(result *ToolFinished) error {
	if site.plan == nil || site.call.step == nil {
		return nil
	}
	return checkStepResult(site.plan, site.call.step.Name, result)
}

// checkStepResult is checkResult for a step of a plan. The result may be nil.
func checkStepResult(plan *compositor.Plan, step string, result *ToolFinished) error {
	if result == nil || result.IsError || !HasFlow(plan) {
		return nil
	}
	return driverOf(plan).CheckResult(step, result.Content)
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
	case !waits.Kind.TakesAnswer():
		return nil, fmt.Errorf("this call waits for %s, and takes no answer", awaited(waits.Kind))
	case waits.AskedByTool && waits.Resumed != nil:
		return nil, errors.New("this call has its answer already, and a resume with none goes on with it")
	case hasValue && hasFailure, hasApproval && (hasValue || hasFailure):
		return nil, errors.New("it is given more than once")
	case hasApproval && waits.Kind == snapshot.KindResult:
		return nil, errors.New("this call takes a result or an error, not an approval")
	case (hasValue || hasFailure) && waits.Kind == snapshot.KindApproval:
		return nil, errors.New("this call takes an approval or a denial, not a result")
	case hasApproval && approval.Args != "":
		return nil, checkEdit(waits, tool, approval)
	case hasValue && (tool == nil || waits.AskedByTool) && waits.Kind == snapshot.KindResult:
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

// unknownCalls returns errors for the answers whose calls do not wait. It names only
// the first few, since each suggestion takes a pass over all the calls that do.
func unknownCalls(given Answers, waiting map[string]bool) []error {
	const maxNamed = 10
	unknown := slices.DeleteFunc(given.IDs(), func(id string) bool { return waiting[id] })
	var errs []error
	for _, id := range unknown[:min(len(unknown), maxNamed)] {
		errs = append(errs, fmt.Errorf("no call %q waits%s", id, text.Hint(id, slices.Sorted(maps.Keys(waiting)))))
	}
	if len(unknown) > maxNamed {
		errs = append(errs, fmt.Errorf("no call waits for %d more of the answers", len(unknown)-maxNamed))
	}
	return errs
}

// answerEntered adds to the opening the results that answer had to leave, now
// that the main conversation's tools are known.
func (r *run) answerEntered(start *opening) error {
	if r.recovered != nil || len(r.req.Answers.Calls) == 0 {
		return nil
	}
	closed := endedIDs(start.ended)
	for _, c := range r.root.ownCalls() {
		value, hasValue := r.req.Answers.Calls[c.ID]
		if !hasValue || closed[c.ID] {
			continue
		}
		result, err := accept(c.waits, r.root.tools.byName[c.Name].Tool, value)
		if err != nil {
			return Errorf(CodeInvalidRequest, "%w", answerError(c.waits, err))
		}
		start.ended = append(start.ended, endedWait{id: c.ID, end: r.fitResult(result, r.root.limits)})
	}
	return nil
}

// takeResult does the same for a sub-agent's call. The run has begun by then, so
// a result that will not do is a warning, and the call goes on waiting.
func (c *conversation) takeResult(open *openCall) EventData {
	result, err := accept(open.waits, c.tools.byName[open.Name].Tool, open.value)
	if err != nil {
		c.warn(answerError(open.waits, err).Error())
		return &ToolDeferred{DeferredCall: *open.waits}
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
		return raw, checkNesting(raw)
	}
	raw, err := schema.Encode(value)
	if err != nil {
		return nil, err
	}
	return raw, checkNesting(raw)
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
