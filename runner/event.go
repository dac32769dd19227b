package runner

import (
	"encoding/json"
	"time"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/spec"
)

// An Event is one thing that happened in a run. A run's state changes only by
// its events, so they are its ledger, its progress feed and its crash journal.
type Event struct {
	Seq   int       `json:"seq,omitempty"` // from 1 with no gap; 0 for what is not stored, such as a delta
	RunID string    `json:"run_id"`
	Time  time.Time `json:"time"`
	Type  EventType `json:"type"`
	Path  []string  `json:"path"` // the calls that lead to the sub-agent that it is from
	// Data points to the struct that has the type's name, such as [ToolStarted].
	// That of a terminal event is the [Result]. It must not be changed.
	Data EventData `json:"data"`
}

// EventType names a kind of event, such as "tool_started".
type EventType string

// Terminal reports whether the event is the last of its run.
func (e Event) Terminal() bool {
	_, ok := e.Data.(*Result)
	return ok
}

// EventData is the data of one type of event, such as [*RunStarted] or [*Result]. Only this
// package can add types. A later release may add more, so a switch over them should pass over
// those that it does not know.
type EventData interface{ eventType() EventType }

// RunStarted is the first event of a run.
type RunStarted struct {
	Session     string           `json:"session"`
	Spec        string           `json:"spec"`
	Revision    int              `json:"revision"` // of the snapshot that the run begins with
	Prompt      string           `json:"prompt,omitempty"`
	Attachments []llm.Attachment `json:"attachments,omitempty"`
	Imported    []string         `json:"imported,omitempty"` // where tools find each attachment
	Inputs      map[string]any   `json:"inputs,omitempty"`
	Context     map[string]any   `json:"context,omitempty"`
	Answers     Answers          `json:"answers,omitzero"`
	AllowDrift  bool             `json:"allow_drift,omitempty"`
	// By is who made the request, and Tenant whose session it is, if the request says.
	By     string `json:"by,omitempty"`
	Tenant string `json:"tenant,omitempty"`
	// AfterRunID is the id of the run that left that snapshot. If there was none, History
	// has the messages that the session was imported with, or the request's.
	AfterRunID string         `json:"after_run_id,omitempty"`
	History    []*llm.Message `json:"history,omitempty"`
	// SnapshotDigest fingerprints that snapshot, if it was forked or came from outside the store.
	SnapshotDigest string `json:"snapshot_digest,omitempty"`
	// Plan is nil if the run has no spec; see [Dismiss].
	Plan *PlanInfo `json:"plan,omitempty"`
	// Limits and Tools are the request's. NeedsFields names its fields that a recovery
	// must be given again.
	Limits      spec.Limits `json:"limits,omitzero"`
	Tools       []string    `json:"tools,omitzero"`
	NeedsFields []string    `json:"needs_fields,omitempty"`
	// ByExpiry says that nothing but a call's expiry started the run. It goes on with
	// the last run's count towards the limits.
	ByExpiry bool `json:"by_expiry,omitempty"`
	// Woken says that nobody asked for the run: a message or a time has started it.
	Woken bool `json:"woken,omitempty"`
	// CompactOnly says that the run was asked to shorten the transcript.
	CompactOnly bool `json:"compact_only,omitempty"`
	// StartsFlow says that the run starts a flow, with or without a prompt.
	StartsFlow bool `json:"starts_flow,omitempty"`
}

// UnmarshalJSON takes the answers as they were written, without the checks of
// [ParseAnswers]: whatever a run began with, it must be able to recover.
func (r *RunStarted) UnmarshalJSON(data []byte) error {
	type fields RunStarted
	var read struct {
		fields
		Inputs  exactValues `json:"inputs"`
		Context exactValues `json:"context"`
		Answers struct {
			Calls     map[string]json.RawMessage `json:"calls"`
			Errors    map[string]string          `json:"errors"`
			Approvals map[string]Approval        `json:"approvals"`
		} `json:"answers"`
	}
	err := json.Unmarshal(data, &read) // unlike a decoder, it makes no copy of data
	*r = RunStarted(read.fields)
	r.Inputs = read.Inputs
	r.Context = read.Context
	r.Answers = Answers{Calls: map[string]any{}, Errors: read.Answers.Errors, Approvals: read.Answers.Approvals}
	for id, result := range read.Answers.Calls {
		r.Answers.Calls[id] = result
	}
	return err
}

// exactValues are read with their numbers as [json.Number].
type exactValues map[string]any

func (v *exactValues) UnmarshalJSON(data []byte) error {
	return schema.Unmarshal(data, (*map[string]any)(v))
}

// RunRecovered says that another process carries on with the run.
type RunRecovered struct {
	Plan *PlanInfo `json:"plan,omitempty"` // as that process has it
}

// Retrieved lists the passages that a search found.
type Retrieved struct {
	Layer    string    `json:"layer"`
	Query    string    `json:"query"`
	Passages []Passage `json:"passages"`
	// Grounding, if there is any, is shown to the model before the prompt, for as
	// long as that prompt is being answered.
	Grounding string `json:"grounding,omitempty"`
	// Usage is that of the calls for embeddings and rankings behind the search.
	Usage llm.Usage `json:"usage,omitzero"`
}

// Compacted says how the conversation was shortened.
type Compacted struct {
	Step         string `json:"step"`
	TokensBefore int    `json:"tokens_before"`
	TokensAfter  int    `json:"tokens_after"`
	Edits        []Edit `json:"edits"` // in rising order, without overlap
}

// An Edit replaces the messages from index From up to, but not including, To.
type Edit struct {
	From int            `json:"from"`
	To   int            `json:"to"`
	With []*llm.Message `json:"with,omitempty"`
}

// LayerChanged is a layer's new state.
type LayerChanged struct {
	Layer   string          `json:"layer"`
	Type    string          `json:"type"`
	Version int             `json:"state_version"`
	State   json.RawMessage `json:"state"`
}

// Warning is something that a person should know, and that stops nothing.
type Warning struct {
	Message string `json:"message"`
	// Adaptation, if set, joins [llm.Request.Adaptations] for the rest of the
	// session. A second warning with the same one is dropped.
	Adaptation string `json:"adaptation,omitempty"`
	// Stack says where a tool, a guard or middleware panicked.
	Stack string `json:"stack,omitempty"`
}
