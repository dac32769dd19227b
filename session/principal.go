package session

import (
	"maps"
	"slices"
	"strings"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// A Principal is someone on whose behalf a [Host] acts; see [Host.As]. What it is not
// given is denied.
type Principal struct {
	// Name is recorded with all that the principal does, and is the By of its approvals.
	Name string `json:"name"`
	// Groups may be among a call's approvers, as the name may.
	Groups []string `json:"groups,omitempty"`
	Can    []Right  `json:"can"`

	// Tenant, if set, has session names, keys and memories of its own, and the principal
	// sees no others. One with no tenant lists the runs and calls of all, and can act on
	// any run by its id. A session's name then means one that has no tenant.
	Tenant string `json:"tenant,omitempty"`
	// Specs, if set, are the only ones whose sessions the principal sees or starts.
	Specs []string `json:"specs,omitempty"`

	// NameIsShared says that several people act under this name, so an approval keeps the By that
	// it was given.
	NameIsShared bool `json:"-"`
	// Local is for someone who opens the store itself, as at a command line. Such a principal
	// has NameIsShared and has every right, and no call's approvers bind it.
	Local bool `json:"-"`
}

// A Right is something that a principal can do.
type Right string

// The rights.
const (
	CanRun     Right = "run"     // prompt, signal, steer, cancel and continue
	CanRead    Right = "read"    // read runs, events, files and waiting calls
	CanAnswer  Right = "answer"  // answer questions, and give results
	CanApprove Right = "approve" // answer approvals and uncertain calls
	CanAdmin   Right = "admin"   // all of those, and delete, prune, and read or bring snapshots
)

// The reasons of the errors, with the code auth, that deny a principal something.
const (
	ReasonForbidden   = "forbidden"    // it lacks a right
	ReasonNotApprover = "not_approver" // it is not among a call's approvers, or has asked for the call
)

// May reports whether the principal has a right.
func (p *Principal) May(right Right) bool {
	return p.Local || slices.Contains(p.Can, CanAdmin) || slices.Contains(p.Can, right)
}

// Require returns an error with the code auth unless the principal has a right. A nil one
// stands for the program itself, which has all.
func (p *Principal) Require(right Right) error {
	if p == nil || p.May(right) {
		return nil
	}
	return refusal(llm.CodeAuth, ReasonForbidden, "%q does not have the right %q", p.Name, right)
}

// MayUse reports whether a spec is among the principal's. A nil one has all.
func (p *Principal) MayUse(spec string) bool {
	return p == nil || len(p.Specs) == 0 || slices.Contains(p.Specs, spec)
}

// CheckAnswer returns an error if the principal may not answer a call. Set approves if the
// answer would be an approval: a call that has approvers cannot be approved by one of its
// requesters.
//
// It looks only at the call. Someone who has prompted, steered or signalled since the call began
// to wait may pass here, and is refused when the approval is submitted.
func (p *Principal) CheckAnswer(call *runner.DeferredCall, approves bool) error {
	if p == nil || p.Local {
		return nil
	}
	if !takesApproval(call) {
		return p.Require(CanAnswer)
	}
	if err := p.Require(CanApprove); err != nil {
		return err
	}
	mayClose := !approves && p.May(CanAdmin) // so that a call can always be closed
	if !call.IsApprover(p.Name, p.Groups) && !mayClose {
		var lists []string
		for _, approvers := range call.Approvers {
			lists = append(lists, "one of "+strings.Join(approvers, ", "))
		}
		return refusal(llm.CodeAuth, ReasonNotApprover, "%q may not decide on the call %s: that takes someone who is %s", p.Name, call.ID, strings.Join(lists, ", and "))
	}
	if approves {
		return p.checkIndependent(call, call.Requesters)
	}
	return nil
}

func takesApproval(call *runner.DeferredCall) bool {
	return call.Kind == snapshot.KindApproval || call.Kind == snapshot.KindUncertain
}

// checkIndependent refuses the approval of a call with approvers by one of those who have had a say.
func (p *Principal) checkIndependent(call *runner.DeferredCall, participants []string) error {
	if len(call.Approvers) == 0 || !slices.Contains(participants, p.Name) {
		return nil
	}
	return refusal(llm.CodeAuth, ReasonNotApprover,
		"%q may not approve the call %s, having prompted, steered or signalled since its turn or its flow began; someone else has to", p.Name, call.ID)
}

func (p *Principal) check() error {
	if p.Name == "" && !p.Local {
		return runner.Errorf(runner.CodeInvalidRequest, "a principal needs a name")
	}
	if p.Name != "" {
		if err := checkName("principal's name", p.Name); err != nil {
			return err
		}
	}
	if p.Tenant == "" {
		return nil
	}
	return checkName("tenant's name", p.Tenant)
}

// name returns who is recorded as having done something. It is empty for a nil principal.
func (p *Principal) name() string {
	if p == nil {
		return ""
	}
	return p.Name
}

// sign returns answers whose approvals are the principal's own.
func (p *Principal) sign(answers runner.Answers) runner.Answers {
	if p == nil || len(answers.Approvals) == 0 {
		return answers
	}
	answers.Approvals = maps.Clone(answers.Approvals)
	for id, approval := range answers.Approvals {
		if !p.NameIsShared && !p.Local {
			approval.By = p.Name
		}
		if !p.Local {
			approval.Approver = &runner.Approver{Name: p.Name, Groups: p.Groups}
		}
		answers.Approvals[id] = approval
	}
	return answers
}
