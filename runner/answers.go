package runner

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/snapshot"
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

// A closure is a call's end that is known before the run starts.
type closure struct {
	path   []string
	result *ToolFinished
}

// answer checks the request's answers against the calls that wait, and returns
// the results among them. A call whose time is up gets its own answer first.
func (r *run) answer(given Answers) ([]closure, error) {
	var closures []closure
	var errs []error
	var waiting []string
	r.root.eachCall(nil, func(path []string, c *call) {
		if c.waits == nil {
			return
		}
		waiting = append(waiting, c.ID)
		tool := declaredTool(r.planAt(path), c.Name)
		result, err := given.resultFor(c.waits, tool)
		if expired(c.waits) {
			if result != nil || err != nil || given.Approvals[c.ID].Approved {
				r.root.warn(fmt.Sprintf("the answer to %s came after it had expired, and is not used", c.ID))
			}
			result, err = expiredResult(c.waits, tool)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("the answer to %s (%s): %w", c.ID, c.waits.Name, err))
		} else if result != nil {
			closures = append(closures, closure{path, r.tidy(result, r.planAt(path))})
		}
	})
	for _, id := range given.ids() {
		if !slices.Contains(waiting, id) {
			errs = append(errs, fmt.Errorf("no call %q waits%s", id, text.Hint(id, waiting)))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, Errorf(CodeInvalidRequest, "%w", err)
	}
	return closures, nil
}

func (a Answers) ids() []string {
	return slices.Sorted(slices.Values(slices.Concat(
		slices.Collect(maps.Keys(a.Calls)), slices.Collect(maps.Keys(a.Errors)), slices.Collect(maps.Keys(a.Approvals)))))
}

// resultFor returns the result that the answers give a call, or nil if they
// approve it or do not mention it.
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
	case hasValue:
		return accept(waits, tool, value)
	case hasFailure:
		return failed(waits.ID, waits.Name, failure), nil
	case !hasApproval || approval.Approved:
		return nil, nil
	case waits.Kind == snapshot.KindUncertain:
		return failed(waits.ID, waits.Name, strings.TrimSpace(mayHaveRun+" A person chose not to run it again. "+approval.Message)), nil
	}
	return failed(waits.ID, waits.Name, strings.TrimSpace("A person denied this call, so it did not run. "+approval.Message)), nil
}

func accept(waits *DeferredCall, tool *Tool, value any) (*ToolFinished, error) {
	raw, err := schema.Encode(value)
	if err != nil {
		return nil, err
	}
	result := ToolResult{Content: string(raw)}
	if tool != nil && tool.Accept != nil {
		result, err = tool.Accept(waits.Args, raw)
	} else if raw[0] == '"' {
		err = json.Unmarshal(raw, &result.Content)
	}
	return finished(waits.ID, waits.Name, result), err
}

func expired(waits *DeferredCall) bool {
	return !waits.ExpiresAt.IsZero() && !time.Now().Before(waits.ExpiresAt)
}

func expiredResult(waits *DeferredCall, tool *Tool) (*ToolFinished, error) {
	switch {
	case waits.Kind == snapshot.KindApproval:
		return failed(waits.ID, waits.Name, "Nobody approved this call in time, so it was denied and did not run."), nil
	case tool != nil && tool.Expired != nil:
		return accept(waits, tool, tool.Expired)
	}
	return failed(waits.ID, waits.Name, "No result arrived in time."), nil
}

// abandon closes the calls that answer has left open, to make way for a prompt.
func (r *run) abandon(closed []closure, insist bool) ([]closure, error) {
	var waiting []string
	r.root.eachCall(nil, func(path []string, c *call) {
		switch {
		case slices.ContainsFunc(closed, func(known closure) bool { return known.result.ID == c.ID }):
		case c.waits == nil || c.waits.Kind == snapshot.KindUncertain:
			closed = append(closed, closure{path, failed(c.ID, c.name(), mayHaveRun)})
		default:
			waiting = append(waiting, fmt.Sprintf("%s (%s)", c.ID, c.waits.Name))
			closed = append(closed, closure{path, failed(c.ID, c.name(), "The user moved on without answering, so this call was abandoned.")})
		}
	})
	if len(waiting) > 0 && !insist {
		return nil, Errorf(CodePendingCalls, "these calls still wait: %s; resume with their answers, or abandon them (--abandon)", strings.Join(waiting, ", "))
	}
	return closed, nil
}

// planAt returns the plan of the sub-agent that path leads to, or nil.
func (r *run) planAt(path []string) *compositor.Plan {
	plan, s := r.root.plan, r.root.state
	for _, id := range path {
		c := s.call(id)
		plan, s = agentPlan(plan, c.Name), c.agent
	}
	return plan
}
