package runner

import (
	"context"
	"time"

	"github.com/compose/compose/internal/hosting"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/snapshot"
	"github.com/compose/compose/spec"
)

// A Request asks for one run: with a prompt, or to resume a session.
type Request struct {
	// Prompt is the user's message. Without one the spec's own is used, unless
	// the session has an unfinished run to resume.
	Prompt      string
	Attachments []llm.Attachment
	// Inputs bind when a session starts, and cannot change afterwards.
	Inputs map[string]any
	// History is what the user and the assistant said elsewhere, before the prompt. Only a
	// new session with no flow takes it. Of each message the role, the text and the files
	// count, and they are masked and screened as a prompt is.
	History []*llm.Message

	// By is who makes the request, for the record. A session.Host that acts for a principal sets it.
	By string

	// Snapshot is the session to continue, or nil to start one. It is not changed.
	Snapshot *snapshot.Snapshot
	// Answers are for some or all of the calls that wait in the snapshot.
	Answers Answers
	// Mode insists on a prompt or on a resume.
	Mode Mode
	// Abandon closes the waiting calls as errors, so that a prompt can follow.
	Abandon bool
	// AllowDrift goes on even if a change of the spec loses state or alters the
	// tool of a waiting call.
	AllowDrift bool

	// OnEvent is given the run's events, one at a time and in order. The run
	// waits for it.
	OnEvent func(Event)
	// Steering delivers further user messages. Each joins the conversation after
	// the current batch of calls, or after what would have been the last answer.
	Steering <-chan string
	// OnIdle, if set, is called when the run would suspend, with the calls that wait. The run
	// stays open meanwhile, with its layers entered, and goes on with the answers that OnIdle
	// returns. Its context ends when a message or a time lets the run go on, and OnIdle must
	// then return. If it returns no answer before that, the run suspends.
	//
	// The time in it counts towards no timeout. After an answer, the limits that are per
	// run start anew.
	OnIdle func(ctx context.Context, waiting []DeferredCall) Answers
	// Now, if set, is the clock by which waits begin and end, as for a test. Default: [time.Now].
	Now func() time.Time
	// Guard judges every call, beside the spec's own guards. A run that began with
	// one cannot be recovered without one.
	Guard Guard
	// Middleware wraps the run's model calls and tool calls, and screens its text. A
	// run that began with a screen cannot be recovered without one.
	Middleware []Middleware
	// Model, if set, stands in for the main model, in sub-agents too. Under a limit
	// on cost, an answer of it that has no cost is priced as the main model's.
	Model llm.Model
	// Intercept is short for one more [Middleware], with this as its Tool.
	Intercept func(ctx context.Context, tool *Tool, call *Call, run func(context.Context) (ToolResult, error)) (ToolResult, error)

	// Limits replace the spec's own for this run, each one that is not zero.
	Limits spec.Limits
	// Tools, unless it is nil, names the only tools that the main model is offered.
	// It holds until the prompt is answered: a resume with nil keeps the last choice.
	Tools []string
	// Secrets are masked as the spec's own are. They are never stored, so a recovery
	// and a resume need them again. One that is shorter than 8 characters would match
	// innocent text, so it is not masked, and the run warns of that.
	Secrets []string

	// Durability is for stores; see the package session.
	Durability
}

// Mode is what a [Request] means to do.
type Mode int

// The modes.
const (
	ModeAuto   Mode = iota // resume if there is no prompt and something to resume
	ModePrompt             // send a prompt, the spec's own if need be
	ModeResume             // send none, unless the mailbox has one
	// ModeWake is a resume that nobody has asked for. It takes the messages that can be
	// delivered and the times that have come, and tries no failed step again. If there are
	// none it is refused, with the reason [ReasonNothingDue].
	ModeWake
	// ModeCancel ends the session's waits for a time or a signal, and its calls in the
	// background. It calls nothing; see [Dismiss].
	ModeCancel
	// ModeCompact has the [Keeper] shorten the transcript of a session whose last run has
	// succeeded. The run takes no turn, and its output is empty, unless the mailbox has a message.
	ModeCompact
)

// Durability connects a run to a store.
type Durability struct {
	// RunID is the run's id. Default: a random one.
	RunID string
	// Tenant is whose session it is, if anyone's. Layers keep what is a tenant's apart by it.
	Tenant string
	// Journal stores the events before anything depends on them.
	Journal Journal
	// Mailbox has the messages that are addressed to the session.
	Mailbox Mailbox
	// Memory keeps what outlives the session; see [MemoryOf].
	Memory MemoryStore
	// Recover holds the stored events of a run that began with the request's
	// snapshot and never ended. That run goes on, under its own id, and the
	// request's prompt, inputs and answers are not used.
	Recover []Event
	// Pause, once closed, stops the run at the next point where nothing is in
	// flight. It has not ended then, and can be recovered. See [ErrPaused].
	Pause <-chan struct{}
	// Protected lists files that no tool may change, beside the spec's own.
	Protected []string

	// Hosting is set by the packages session and worker. Other programs leave it alone,
	// since its fields may change in any release.
	Hosting hosting.Options
}

// A Journal stores a run's events. Each call is one atomic commit, and must not
// keep the slice. After an error the run stops, and writes no more.
type Journal interface {
	// Append stores the run's next events. The runner calls it before it does anything that must
	// not happen unrecorded, such as running a tool.
	Append(ctx context.Context, events []Event) error
	// Finish stores the last events, the terminal one among them, together with
	// the snapshot that the run leaves.
	Finish(ctx context.Context, events []Event, next *snapshot.Snapshot) error
}
