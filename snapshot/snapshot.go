// Package snapshot is the portable form of a session between two runs.
//
// A snapshot holds the conversation and the layers' state. It holds no system
// prompt, secret, configuration or approval, and whoever reads one trusts it no
// more than a model's output.
package snapshot

import (
	"crypto/rand"
	"encoding/json"
	"slices"

	"github.com/compose/compose/llm"
)

// The versions of the format. A snapshot has the lowest that can hold it.
const (
	Version = 1
	// version2 is that of a snapshot with an unfinished flow, a call in the background, a
	// wait for a time or a signal, or a wait that a running tool asked for.
	version2 = 2
)

// Status is how a session's last run ended.
type Status string

// The statuses. A snapshot is never Running; a result can be.
const (
	New       Status = "new" // there has been no run
	Running   Status = "running"
	Succeeded Status = "succeeded"
	Suspended Status = "suspended"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
)

// A Snapshot is a session between two runs. Later snapshots share its
// messages, so it must not be changed.
type Snapshot struct {
	Version  int      `json:"version"`
	Session  string   `json:"session"`
	UID      string   `json:"uid,omitempty"` // random: tells sessions of one name apart, as in two stores
	Revision int      `json:"revision"`      // the number of runs so far
	Status   Status   `json:"status"`
	Lineage  []string `json:"lineage"` // the ids of the latest runs, newest last
	Spec     Spec     `json:"spec"`
	Conversation
	// Deferred has the calls that wait, sub-agents' too. In a flow it only repeats what
	// the steps have, and may be brief; see [Snapshot.Waiting].
	Deferred []DeferredCall `json:"deferred_tool_calls"`
	Usage    llm.Usage      `json:"usage"` // the session's total
	// ScreenCalls is how many of the requests in Usage were made to check a text. Those are no turns.
	ScreenCalls int `json:"screen_calls,omitempty"`

	// NothingToResume says that the last run did not succeed, and yet left nothing to go on with,
	// as when its prompt was blocked. The last answer in Messages was an earlier run's output.
	NothingToResume bool `json:"nothing_to_resume,omitempty"`

	// BackgroundCalls has the calls that wait while the conversation goes on. Wakes counts
	// the waits for a time that have ended there since the last prompt.
	BackgroundCalls []DeferredCall `json:"background_calls,omitempty"`
	Wakes           int            `json:"wakes,omitempty"`

	// Tenant is whose session it is. A snapshot cannot say that of itself, so it is not in
	// the JSON: it is set in a run's result, and in what a host gives to be cleaned up.
	Tenant string `json:"-"`

	// StartedBy is who made the session's first run. Participants are those who have prompted,
	// steered or signalled since the last turn or flow began. Each is known only if a request said.
	StartedBy    string   `json:"started_by,omitempty"`
	Participants []string `json:"participants,omitempty"`
	// AllowancesUsed counts what the guards' allowances have let through, by their keys.
	AllowancesUsed map[string]AllowanceUse `json:"allowances_used,omitempty"`

	// Overflowed says that the last run failed with context_overflow. If the model
	// never answered its prompt, the next prompt takes that one's place.
	Overflowed bool `json:"overflowed,omitempty"`
	// ProviderRefused says that the provider refused the last run's request. The next prompt
	// takes the place of the user's messages that the model has not answered.
	ProviderRefused bool `json:"provider_refused,omitempty"`
	// Cut has the idempotent calls since the last prompt whose outcome is unknown.
	Cut []CutCall `json:"cut_calls,omitempty"`
	// Tools, unless it is nil, names the only tools on offer until the last prompt is
	// answered. It can only take tools away.
	Tools []string `json:"tools,omitzero"`
	// Safeguards names the fields of a request, such as Guard, that have protected a
	// run since the last prompt. A resume that lacks one gets a warning.
	Safeguards []string `json:"safeguards,omitempty"`
	// Adaptations are what models have learned from their providers' refusals.
	// See [llm.Request.Adaptations].
	Adaptations []string `json:"adaptations,omitempty"`
}

// Spec identifies the spec of the last run.
type Spec struct {
	Name         string `json:"name"`
	LimitsDigest string `json:"limits_digest,omitempty"`
	// ModelChoice is the model that was swapped in for the spec's own, if one was.
	// It is only compared: a snapshot never chooses a model.
	ModelChoice string `json:"model_choice,omitempty"`
	// Screened says that answers to waiting calls have to pass a screen, such as a
	// guardrail. A run that has no spec then keeps none of their text.
	Screened bool `json:"screened,omitempty"`
}

// A Conversation is the state of one agent: the session's own, or a sub-agent.
type Conversation struct {
	Inputs   map[string]any `json:"inputs"`
	Layers   []Layer        `json:"layers"`
	Messages []*llm.Message `json:"messages"`

	// While the last message has calls that are not all finished: the results
	// so far, the sub-agents by call, and the user messages that come after.
	Results []*llm.Message           `json:"held_results,omitempty"`
	Agents  map[string]*Conversation `json:"agents,omitempty"`
	Queued  []*llm.Message           `json:"queued_messages,omitempty"`

	// Flow is set while a flow that drives the conversation is unfinished.
	Flow *Flow `json:"flow,omitempty"`
	// Generations counts the answers that a flow has asked of each model layer.
	Generations map[string]int `json:"generations,omitempty"`

	// Turns and Calls count every answer and tool call, also those that are no
	// longer among the messages.
	Turns    int     `json:"turns"`
	Calls    int     `json:"calls"`
	Measured Measure `json:"measured,omitzero"`

	// Spent is kept until the last prompt is answered.
	Spent Spent `json:"spent,omitzero"`
	// EditedArgs are those that an approver gave the call of a sub-agent.
	EditedArgs json.RawMessage `json:"edited_args,omitempty"`
	// Discovered marks a sub-agent whose tool is known only once its caller's layers are entered.
	Discovered bool `json:"discovered,omitempty"`
}

// Spent is what an unfinished conversation has used of its limits.
type Spent struct {
	Prompt llm.Usage `json:"prompt,omitzero"` // since the prompt
	// Run and ElapsedMS are the count of the limits that are per run. A sub-agent
	// goes on with it, and so does a run that only an expiry starts.
	Run       llm.Usage `json:"run,omitzero"`
	ElapsedMS int64     `json:"elapsed_ms,omitempty"`
}

// A CutCall is an idempotent call that may or may not have taken effect. An equal
// call gets its idempotency key.
type CutCall struct {
	Key        string `json:"key"`
	Digest     string `json:"digest"`                // of its tool's name, its target and its arguments
	RepeatedBy string `json:"repeated_by,omitempty"` // the open call that has its key
}

// A Measure is the provider's own count of the input tokens of the last
// request, which held the first Messages messages.
type Measure struct {
	Tokens   int `json:"tokens"`
	Messages int `json:"messages"`
}

// A Layer is the record of one layer.
type Layer struct {
	Name         string          `json:"name"`
	Type         string          `json:"type"`
	Digest       string          `json:"digest"`
	Lifecycle    Lifecycle       `json:"lifecycle_state"`
	StateVersion int             `json:"state_version"`
	State        json.RawMessage `json:"runtime_state"` // null if the layer keeps nothing
}

// HoldsState reports whether the layer saved anything.
func (l Layer) HoldsState() bool { return len(l.State) > 0 && string(l.State) != "null" }

// Lifecycle says whether a layer can be entered again.
type Lifecycle string

// The lifecycle states.
const (
	LayerSuspended Lifecycle = "suspended"
	LayerClosed    Lifecycle = "closed"
)

// Start returns the snapshot of a session that has had no run.
func Start(session string) *Snapshot {
	return &Snapshot{
		Version: Version, Session: session, UID: rand.Text(), Status: New, Lineage: []string{}, Deferred: []DeferredCall{},
		Conversation: Conversation{Inputs: map[string]any{}, Layers: []Layer{}, Messages: []*llm.Message{}},
	}
}

// Waiting returns all the calls that wait, but for those in the background. That is
// Deferred, unless the snapshot is from a run that asked for a brief list.
func (s *Snapshot) Waiting() []DeferredCall {
	if s.Flow != nil {
		return s.Flow.waiting()
	}
	return s.Deferred
}

// Fork returns a copy of s that is another session, with idempotency keys and
// private files of its own. It has none of the calls in the background, and its model is told so.
func (s *Snapshot) Fork(session string) *Snapshot {
	fork := *s
	fork.Session = session
	fork.UID = rand.Text()
	fork.dropBackground()
	return &fork
}

// LowestVersion returns the oldest version of the format that can hold s.
func (s *Snapshot) LowestVersion() int {
	isNewer := func(c DeferredCall) bool { return !c.fitsVersion1() }
	if s.needsVersion2() || len(s.BackgroundCalls) > 0 || slices.ContainsFunc(s.Deferred, isNewer) {
		return version2
	}
	return Version
}

func (c *Conversation) needsVersion2() bool {
	for _, agent := range c.Agents {
		if agent.needsVersion2() {
			return true
		}
	}
	return c.Flow != nil || c.EditedArgs != nil
}
