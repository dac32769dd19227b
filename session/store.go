package session

import (
	"context"
	"errors"
	"time"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

// A Store keeps sessions for any number of processes. It decides nothing: it
// makes conditional changes atomically and durably, and keeps the time for
// leases. The package storetest checks an implementation.
//
// Its methods are called concurrently, and each takes effect wholly or not at
// all. If a method's context ends, it may return early with an error. A write
// that failed for that reason, or because a connection broke, may have been
// applied all the same, and only reading the store tells.
//
// Four terms recur below:
//
//   - A run's lease is the time until which a process holds the run. That process,
//     its owner, keeps renewing it. Once it has ended, another may take the run over.
//   - A run's fence is a number that rises whenever the run changes hands. Each
//     commit names the fence that its writer knows, so a former owner can write nothing.
//   - A tombstone is what pruning leaves of a session: its name, its revision and
//     the id of its last run. By those an old snapshot is still recognised as old.
//   - To announce a run is to tell someone outside that it has ended, as with a
//     webhook. The store only remembers whether that has yet to be done, and when.
//
// A store that lives in files also has a method Files() []string, so that no
// tool is allowed to change them. A store may also be an [EventStore], a
// [MailboxStore], a [ScheduleStore], a [TenantStore], a [DeleteStore], a [UsageStore]
// and a [runner.MemoryStore].
type Store interface {
	// Begin adds a run, with the fence 1, as its session's open one. It fails with
	// [ErrConflict] if the session is not as expected or has an open run, or if
	// another run has the same id or the same key.
	Begin(ctx context.Context, o *Opening) error
	// Write applies, in one transaction, each commit whose fence is its run's. It
	// returns a reply for each. A commit with another fence is no error: it is
	// skipped, and its reply is Lost. If Write refuses a commit with an error, it
	// applies none of them. An event whose Seq the run has already is such an error.
	// Commits that all only renew a lease may each be applied by itself.
	Write(ctx context.Context, commits ...Commit) ([]Reply, error)
	// Signal changes a run without its lease. It fails with [ErrNotFound], or with
	// [ErrConflict] if it cancels or steers a run that has ended. It may refuse
	// steering with [ErrFull].
	Signal(ctx context.Context, run string, s Signal) error
	// Prune reduces up to limit sessions, the oldest first, to tombstones, and
	// returns them as they were, without Parts and Waiting. Their messages, runs,
	// events, files and waiting calls go. The limit must be positive: unlike
	// elsewhere, 0 does not stand for no limit.
	Prune(ctx context.Context, f PruneFilter, limit int) ([]Head, error)

	// Head returns a session, without Waiting, or [ErrNotFound].
	//
	// The argument known is empty, or is the id of a run whose snapshot the caller
	// has in memory. If that is the session's LastRun, the caller has no use for the
	// Parts, and the store may leave them out.
	Head(ctx context.Context, session, known string) (*Head, error)
	// Runs lists runs, the newest first.
	Runs(ctx context.Context, f RunFilter) ([]Run, error)
	// Events lists a run's events after a seq, in order. A limit of 0 is none.
	Events(ctx context.Context, run string, after, limit int) ([]Record, error)
	// Pending lists the waiting calls of sessions with no open run, the oldest first.
	Pending(ctx context.Context, f PendingFilter) ([]Pending, error)
	// File returns the contents of a file that a run exported, or [ErrNotFound].
	File(ctx context.Context, run, name string) ([]byte, error)
}

// The errors of a [Store]. Those of a [Host] wrap them where they apply.
var (
	ErrNotFound = errors.New("not found")
	ErrConflict = errors.New("another process got there first")
	ErrFull     = errors.New("the limit on its messages is reached")
)

// A Head is a session as its last finished run left it.
type Head struct {
	Session  string
	Revision int
	LastRun  string // the id of the run that led here, in whichever store
	// OpenRun is the id of the run that has not ended, if there is one. The store
	// sets it in a head that it returns, and ignores it in one that it is given.
	OpenRun string
	// State is the snapshot without what is in Parts. It is empty in a tombstone.
	State []byte
	// Parts are the messages, and then a flow's steps, in the order of From. Writing a
	// head removes the stored parts from the first given From on, and keeps the earlier ones.
	Parts []Part
	// Waiting replaces the session's waiting calls.
	Waiting []Pending
	// KeepsWaiting, for a [MailboxStore], leaves the session's waiting calls as the commits'
	// [MailChange] have made them, in place of Waiting.
	KeepsWaiting bool
	// A [MailboxStore] sets these in a head that it returns: how many messages the session has
	// ever had, and how many of them it still has.
	Posted, Undelivered int
}

// A Part is a stretch of a conversation, or of the steps of its flow.
type Part struct {
	From     int // the index of its first message; steps are numbered on from the messages
	Messages []byte
}

// An Opening is a new run, with what it expects of its session.
type Opening struct {
	// Run has its ID, Session, Tenant, Spec, Status, Key, Digest, SpecPath, File, Owner, Request and Announce.
	// Begin may set its Number and Created, which spares the host a read.
	Run Run
	// Lease is how long the run is held from now; zero for one that is queued.
	Lease time.Duration
	// Seen has the Revision and LastRun that the session must have. If it is nil
	// the session must be unknown.
	Seen *Head
	// Adopt, if set, becomes the session's head. An unknown session and a
	// tombstone need it.
	Adopt *Head
	// Decisions, for a [MailboxStore], are those of the run's request. If a call has one already,
	// Begin fails with [ErrAnswered]. They go if the run is removed, or ends with no Head.
	// Adopting a head removes the session's earlier decisions.
	Decisions []Decision
	// Schedule is set only for a [ScheduleStore], which saves it together with the run.
	Schedule *ScheduleState
	// DeletionMarks, for a [DeleteStore], are those of the sessions that this one must not be.
	DeletionMarks []string
}

// A Commit is a change by the holder of a run's fence.
type Commit struct {
	Run   string
	Fence int
	Step  Step
	// Lease, unless it is zero, holds the run for this long from now.
	Lease time.Duration
	// Owner and File, unless they are empty, replace the run's.
	Owner, File string
	// Events are appended. The first event of a queued run makes its status
	// running, and drops its Request.
	Events []Record
	Files  map[string][]byte // by name; each replaces an earlier one
	Mail   MailChange        // for a [MailboxStore]

	// For the step End.
	Status runner.Status
	Usage  llm.Usage
	Head   *Head // nil leaves the session as it was
}

// Step is what a [Commit] does to its run. All but Keep raise the fence by one.
type Step int

// The steps.
const (
	Keep     Step = iota // go on
	TakeOver             // shut the previous owner out
	Release              // end the lease, and leave the run to be recovered
	End                  // end the lease and the run
	Discard              // remove the run; Lost if it has events
	Forget               // as Discard, and remove the session that its opening added, unless it has had a message
)

// A Reply tells a run's owner what others have done.
type Reply struct {
	// Lost says that nothing of the commit was written, because the run has another
	// fence, has ended or is unknown. See also the step [Discard].
	Lost     bool
	Cancel   bool     // someone has asked the run to stop
	Steering []string // every steering message so far, the oldest first
	Posted   int      // from a [MailboxStore], as in [Head]
}

// A Signal is a change to a run by someone other than its owner.
type Signal struct {
	Cancel bool
	By     string // who cancels; a [TenantStore] keeps the first as [Run.CancelledBy]
	Steer  string // a message to add
	Copied bool   // the run's File was written, so it is cleared

	Announced bool          // its end was announced, so its Announce is cleared
	Postpone  time.Duration // its announcement is next due this long from now
}

// A Record is an event as it is stored.
type Record struct {
	Seq  int
	Time time.Time // kept to the nanosecond
	Type runner.EventType
	Path []string
	Data []byte
}

// Queued is the status of a run that was accepted and has not started.
const Queued runner.Status = "queued"

// A Run is what is known of a run without reading its events.
type Run struct {
	ID      string        `json:"run_id"`
	Session string        `json:"session"`
	Tenant  string        `json:"tenant,omitempty"`
	Spec    string        `json:"spec"`
	Status  runner.Status `json:"status"`
	Created time.Time     `json:"created_at"`
	Ended   time.Time     `json:"ended_at,omitzero"`
	Usage   llm.Usage     `json:"usage"` // once it has ended
	// Held says that a process has its lease. A running run without one was
	// interrupted, and waits to be recovered.
	Held bool `json:"held"`
	// ResumesAt is set, by a [Host], for a running run that nobody holds because it waits out
	// a rate limit. A worker takes it again at that time.
	ResumesAt   time.Time `json:"resumes_at,omitzero"`
	CancelledBy string    `json:"cancelled_by,omitempty"`

	Number   int64  `json:"-"` // rises from run to run; see [RunFilter.Before]
	Events   int    `json:"-"` // how many are stored
	Key      string `json:"-"` // see [Request.Key]
	Digest   string `json:"-"` // of the request
	SpecPath string `json:"-"` // see [Request.SpecPath]
	File     string `json:"-"` // the snapshot file that has yet to get its outcome
	Request  []byte `json:"-"` // while it is queued; only for [RunFilter.ID]
	Owner    string `json:"-"` // the process that held it last
	Fence    int    `json:"-"`
	Announce bool   `json:"-"` // see [Request.Announce]
}

// A RunFilter selects the runs that match all of its fields that are set.
type RunFilter struct {
	ID, Session, Spec, Key string
	Status                 runner.Status
	Open                   bool  // it is queued or running
	Due                    bool  // it has ended, and its announcement is due
	Before                 int64 // its Number is lower: the next page
	Limit                  int
	// OmitRequest says that the caller has no use for [Run.Request], which can be large.
	OmitRequest bool
}

// Pending is a deferred call, with where it waits.
type Pending struct {
	runner.DeferredCall
	Session string `json:"session"`
	Tenant  string `json:"tenant,omitempty"`
	Spec    string `json:"spec"`
	// RunID is the session's latest run. A call can wait through several runs, so
	// this need not be the one in which the model made the call.
	RunID string `json:"run_id"`
	// Context has the values of the spec's context layers, as text.
	Context map[string]string `json:"context,omitempty"`
	// Prompt is the start of the user's message that led to the call, and LastText that of what the
	// model said as it made the call. Either may be empty.
	Prompt   string `json:"prompt,omitempty"`
	LastText string `json:"text,omitempty"`
	// Inputs has, for a step of a flow, those of the session's inputs that are short, as text.
	Inputs map[string]string `json:"inputs,omitempty"`
	// Cursor is the store's mark of its place; see [PendingFilter.After].
	Cursor string `json:"-"`
}

// A PendingFilter selects the calls that match all of its fields that are set.
type PendingFilter struct {
	Session, Spec string
	Context       map[string]string
	SinceBefore   time.Time // it began to wait before this
	ExpiresBefore time.Time // it expires, and before this
	After         string    // the Cursor of the last call of the previous page
	Limit         int

	// All also selects the calls that take no answer: those that wait for a time or a signal.
	// A store that is no [MailboxStore] may select them regardless.
	All bool
	// These two are for a [MailboxStore]. Call is a call's id. DuringRuns also selects the calls of
	// sessions with an open run, and leaves out every call that has a decision. A call with a
	// Step is then listed with the open run as its RunID. [Host.Pending] sets it.
	Call       string
	DuringRuns bool
	// OnlyIDs says that the caller has use only for each call's ID and Cursor. A store may
	// then leave all else out.
	OnlyIDs bool
}

// A PruneFilter selects the sessions to prune. One with a run that is held or
// queued, or whose end has yet to be announced, is never selected.
type PruneFilter struct {
	// OlderThan is the least time since a run of it began or ended.
	OlderThan time.Duration
	// Waiting also selects those with a waiting call or an interrupted run. The
	// tombstone of the latter counts that run as its last.
	Waiting bool
}
