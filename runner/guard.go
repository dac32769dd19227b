package runner

import (
	"context"
	"time"
)

// A Guard judges calls before they run, those of sub-agents too. Of several
// verdicts the strictest holds.
type Guard interface {
	// Judge sees a call's arguments as the tool would, and cannot change them. It is
	// called concurrently, and more than once for one call: again after an approval,
	// and when a run is recovered. So it should decide and do nothing else.
	Judge(ctx context.Context, call *Call) Verdict
}

// GuardFunc makes a [Guard] of a function.
type GuardFunc func(ctx context.Context, call *Call) Verdict

// Judge calls f.
func (f GuardFunc) Judge(ctx context.Context, call *Call) Verdict { return f(ctx, call) }

// A Verdict is a guard's decision.
type Verdict struct {
	Action  Action
	Reason  string        // of a denial, for the model; of a confirmation, for whoever approves
	Expires time.Duration // after which a wait for approval counts as a denial
	// Background lets the conversation go on while the approval waits; see [Tool.Background].
	Background bool
	// Approvers, if set, are the only ones who may approve the call. It is a pointer
	// so that verdicts can be compared with ==.
	Approvers *ApproverList
	// Rule tells the guard's rules apart. If an approver changes the arguments and another
	// rule then asks for an approval, the call waits again.
	Rule string
	// Allowance, with [Allow], bounds what the rule allows over a session.
	Allowance *Allowance
}

// An ApproverList has people and groups, by name. Whoever has prompted, steered or signalled
// since a call's turn or flow began cannot approve it, even if they are listed. The list binds
// only an [Approval] that has an Approver.
type ApproverList struct{ Names []string }

func (a *ApproverList) names() []string {
	if a == nil {
		return nil
	}
	return a.Names
}

// Action is what happens to a call.
type Action int

// The actions, from the most lenient.
const (
	Allow Action = iota
	Confirm
	Deny
)
