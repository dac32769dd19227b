package runner

import (
	"encoding/json"
	"fmt"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/snapshot"
)

// Status is how a run ended.
type Status = snapshot.Status

// The statuses of a result.
const (
	Succeeded = snapshot.Succeeded
	Suspended = snapshot.Suspended
	Failed    = snapshot.Failed
	Cancelled = snapshot.Cancelled
	Running   = snapshot.Running // it has not ended
)

// A DeferredCall is a tool call that waits for something outside the process.
type DeferredCall = snapshot.DeferredCall

// A Result is the outcome of a run.
type Result struct {
	RunID   string `json:"run_id"`
	Session string `json:"session"`
	Status  Status `json:"status"`
	Tenant  string `json:"tenant,omitempty"`
	// CancelledBy is who cancelled the run, if that is known.
	CancelledBy string `json:"cancelled_by,omitempty"`
	// Spec is the spec's name, and Context has the values of its context layers.
	Spec    string         `json:"spec,omitempty"`
	Context map[string]any `json:"context,omitempty"`
	// Output is nil unless the run succeeded. It is a JSON string unless Structured.
	Output     json.RawMessage `json:"output,omitempty"`
	Structured bool            `json:"structured,omitempty"`
	Reasoning  string          `json:"reasoning,omitempty"` // the last turn's
	// LastText is what the model last said, if the run is suspended.
	LastText string `json:"text,omitempty"`
	// EarlierAnswers are the answers that the model gave in this run before a message, or
	// the outcome of a call in the background, made it go on.
	EarlierAnswers []string `json:"earlier_answers,omitempty"`
	// UndeliveredPrompts counts the prompts that the run has left in its mailbox for a later one.
	UndeliveredPrompts int `json:"undelivered_prompts,omitempty"`
	// BackgroundCalls has the calls that wait while the conversation goes on.
	BackgroundCalls []DeferredCall `json:"background_calls,omitempty"`
	Deferred        []DeferredCall `json:"deferred_tool_calls"`
	// MoreDeferred counts the waiting calls that Deferred leaves out. It is zero but
	// for a wide flow in a worker's run, or read back from a store.
	MoreDeferred int        `json:"more_deferred,omitempty"`
	Usage        llm.Usage  `json:"usage"` // this run's
	Citations    []Citation `json:"citations"`
	Files        []File     `json:"files"`
	Error        *Error     `json:"error,omitempty"`
	// RetrievalUsage is that of this run's calls for embeddings and rankings. It
	// is not part of Usage, and counts towards no limit.
	RetrievalUsage llm.Usage `json:"retrieval_usage,omitzero"`
	// ProviderRefused says that the run failed on what the model was sent. The next
	// prompt takes the place of the messages that it had not answered.
	ProviderRefused bool `json:"provider_refused,omitempty"`
	// Unused has the answers whose calls the run did not get to, and that still
	// wait. A session's next resume takes them from its store; with no store, give
	// them again.
	Unused Answers `json:"unused_answers,omitzero"`

	// Snapshot is what a later run continues from. It is nil if the run could
	// not be ended: it was paused, or its journal failed.
	Snapshot *snapshot.Snapshot `json:"-"`
}

// Refused returns the result that stands for a request that never started.
func Refused(err error) *Result {
	result := newResult("", "", Failed)
	result.Error = AsError(err)
	return result
}

func newResult(runID, session string, status Status) *Result {
	return &Result{RunID: runID, Session: session, Status: status, Deferred: []DeferredCall{}, Citations: []Citation{}, Files: []File{}}
}

// Text returns the output: the answer itself, or its JSON if it is structured.
func (r *Result) Text() string {
	var answer string
	if r.Structured || json.Unmarshal(r.Output, &answer) != nil {
		return string(r.Output)
	}
	return answer
}

// Decode reads the output into the value that v points to.
func (r *Result) Decode(v any) error {
	if r.Output == nil {
		return fmt.Errorf("the run has no output: its status is %s", r.Status)
	}
	return schema.Unmarshal(r.Output, v)
}

// A File is one that a tool handed to the user.
type File struct {
	Name      string `json:"name"`
	MediaType string `json:"media_type,omitempty"`
	Size      int64  `json:"size"`
	SHA256    string `json:"sha256"`
	Path      string `json:"path,omitempty"` // of a copy on the machine that ran the tool
}

// A Passage is a piece of a document that was retrieved for the model.
type Passage struct {
	Number int     `json:"number"` // by which an answer cites it
	Source string  `json:"source"`
	Lines  [2]int  `json:"lines,omitzero"`  // the first and the last
	Page   int     `json:"page,omitempty"`  // in a PDF, which has no lines
	Place  string  `json:"place,omitempty"` // a heading, slide, sheet or cell, in another file that has none
	ID     string  `json:"id,omitempty"`    // of its document, in a file of many
	Score  float64 `json:"score"`
	Text   string  `json:"text,omitempty"`
}

// A Citation is a passage that the answer refers to.
type Citation struct {
	Number int    `json:"number"`
	Source string `json:"source,omitempty"`
	Lines  [2]int `json:"lines,omitzero"`
	Page   int    `json:"page,omitempty"`
	Place  string `json:"place,omitempty"`
	ID     string `json:"id,omitempty"`
	// Unknown marks a number that no retrieved passage has.
	Unknown bool `json:"unknown,omitempty"`
}
