package snapshot

import (
	"encoding/json"
	"errors"
	"slices"
	"time"
)

// A DeferredCall is a tool call that waits for something outside the process.
type DeferredCall struct {
	ID   string          `json:"tool_call_id"`
	Name string          `json:"tool_name"`
	Kind Kind            `json:"kind"`
	Args json.RawMessage `json:"args"`
	// Step is the step of a flow that the call waits in, as in "pay[3]". Those of
	// flows inside one another are joined by "/".
	Step string `json:"step,omitempty"`
	// Path lists the calls that lead to the sub-agent that made this one.
	Path  []string  `json:"path,omitempty"`
	Since time.Time `json:"since,omitzero"`
	// ExpiresAt is when the wait ends by itself, whatever its kind.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// WakeAt is set for the kind time, and Signal for the kind signal.
	WakeAt time.Time `json:"wake_at,omitzero"`
	Signal string    `json:"signal,omitempty"`
	// Background says that the conversation goes on while the call waits.
	Background bool `json:"background,omitempty"`
	// ToolDigest fingerprints the tool's definition when the call began to wait.
	ToolDigest string `json:"tool_digest,omitempty"`
	// Reason is why a guard or the tool asked for the wait, if it said.
	Reason string `json:"reason,omitempty"`
	// Target says in one line where the call goes, if its tool tells. TargetDigest
	// fingerprints that and whatever else decides the call's effect.
	Target       string `json:"target,omitempty"`
	TargetDigest string `json:"target_digest,omitempty"`

	// Approvers has a list of names and groups for each rule that asks for the approval. Whoever
	// approves must be on every list, and not among the Requesters.
	Approvers  [][]string `json:"approvers,omitempty"`
	Requesters []string   `json:"requesters,omitempty"`
	// Fixed names the arguments that an approver cannot change. EditedArgs has those that an earlier
	// approver has given in place of the model's or the step's.
	Fixed      []string        `json:"fixed,omitempty"`
	EditedArgs json.RawMessage `json:"edited_args,omitempty"`
	// UnusedEditedArgs has the arguments of an approval whose run failed before it got to use them.
	// It is only there to be shown, since a new approval takes the place of that one.
	UnusedEditedArgs json.RawMessage `json:"unused_edited_args,omitempty"`

	// AskedByTool says that the running tool asked for the wait. It is called again when
	// the wait ends, with its State.
	AskedByTool bool            `json:"asked_by_tool,omitempty"`
	State       json.RawMessage `json:"state,omitempty"`
	// Resumed is what the tool will be called with. With AskedByTool, the wait has ended and
	// the run ended before the tool was called. Without, it is from an earlier wait.
	Resumed *Resumption `json:"resumed,omitempty"`
}

// Kind is what a deferred call waits for.
type Kind string

// The kinds of deferred call.
const (
	KindResult    Kind = "result"    // a result or an error
	KindApproval  Kind = "approval"  // an approval or a denial
	KindUncertain Kind = "uncertain" // it started and nobody knows how it ended: any of the four
	KindTime      Kind = "time"      // its WakeAt; it takes no answer
	KindSignal    Kind = "signal"    // a signal of its name; it takes no answer
)

// TakesAnswer reports whether a call of this kind waits for someone to answer it.
func (k Kind) TakesAnswer() bool { return k != KindTime && k != KindSignal }

// A Resumption tells a tool how the wait that it asked for has ended.
type Resumption struct {
	Kind  Kind            `json:"kind"`            // of the wait
	State json.RawMessage `json:"state,omitempty"` // as the tool gave it
	// Value is the result or the signal's value. It is nil if neither came.
	Value json.RawMessage `json:"value,omitempty"`
	// Approved says that an approval was given. By is who approved or denied.
	Approved bool   `json:"approved,omitempty"`
	By       string `json:"by,omitempty"`
	// Message is the error that came in place of a result, or what was said with a decision.
	Message string `json:"message,omitempty"`
	// TimedOut says that the wait's timeout came first.
	TimedOut bool `json:"timed_out,omitempty"`
}

// fitsVersion1 reports whether a reader of that version understands the call.
func (c DeferredCall) fitsVersion1() bool {
	return c.Kind.TakesAnswer() && !c.Background && !c.AskedByTool && c.Resumed == nil && c.Approvers == nil && c.EditedArgs == nil
}

func (c *DeferredCall) validate() error {
	switch {
	case !slices.Contains([]Kind{KindResult, KindApproval, KindUncertain, KindTime, KindSignal}, c.Kind):
		return errors.New("has an unknown kind")
	case !isObject(c.Args):
		return errors.New("has no object of arguments")
	case c.Kind == KindTime && c.ExpiresAt.IsZero() && c.Resumed == nil:
		return errors.New("waits for a time, and has none")
	case c.Kind == KindSignal && c.Signal == "":
		return errors.New("waits for a signal, and names none")
	}
	return nil
}

// IsApprover reports whether someone with this name and these groups is on each of the call's
// lists of approvers. Anyone is, if it has none.
func (c *DeferredCall) IsApprover(name string, groups []string) bool {
	isThem := func(approver string) bool { return approver == name || slices.Contains(groups, approver) }
	for _, approvers := range c.Approvers {
		if !slices.ContainsFunc(approvers, isThem) {
			return false
		}
	}
	return true
}
