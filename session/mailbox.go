package session

import (
	"context"
	"errors"
	"time"
)

// A MailboxStore is a [Store] that keeps the messages which are addressed to a session, until a
// run takes them. The package storetest checks an implementation. Any other store is
// refused [Host.Send], and lists a session's calls only between its runs.
//
// Beside these methods, a MailboxStore honours the fields that name it: in [Head], [Opening],
// [Commit], [Reply] and [PendingFilter]. Pruning a session removes its messages, keys and
// decisions, and a session counts as waiting if it has unread messages, or has any and its last run
// did not succeed.
//
// A store that wraps a MailboxStore has to be one too, or none of the processes that share it may
// use the mailbox.
type MailboxStore interface {
	// Post adds messages to a session's mailbox, all or none. It fails with [ErrNotFound] for
	// a session that is unknown or pruned, and with [ErrFull] past [MaxMailboxMessages] or
	// [MaxMailboxBytes]. It fails with [ErrConflict] if the key is known, if Run is not the open
	// one, or if a message's call does not wait, has expired or has a decision.
	//
	// It returns the session as it then is, without State and Parts.
	Post(ctx context.Context, p *Posting) (*Head, error)
	// Messages lists a session's undelivered messages with an ID above after, the oldest first.
	// They have their ID, Arrived and Body.
	Messages(ctx context.Context, session string, after int) ([]StoredMessage, error)
	// Sync returns a session without Parts, or [ErrNotFound], and the store's time. Posted
	// counts every message that arrives before that time, also one that is just being stored.
	Sync(ctx context.Context, session string) (*Head, time.Time, error)

	// KeyDigest returns the Digest that was posted with a key, or "".
	KeyDigest(ctx context.Context, session, key string) (string, error)
	// Decision returns that of a call, or nil.
	Decision(ctx context.Context, session, call string) (*Decision, error)

	// Unread lists, by name, the sessions with no open run that have unread messages. Messages
	// are unread from when they are posted, and again after each run that leaves them, until
	// MarkRead.
	Unread(ctx context.Context, f UnreadFilter) ([]UnreadSession, error)
	// MarkRead says that no run could take any of a session's messages. It does nothing unless
	// the session has no open run, and still has the Revision and Posted of seen.
	MarkRead(ctx context.Context, seen *Head) error
}

// What a mailbox holds of undelivered prompts, steering and signals. Answers do not count.
const (
	MaxMailboxMessages = 1000
	MaxMailboxBytes    = 64 << 20
)

// ErrAnswered is the error of [Store.Begin] for an [Opening] with a call that has a decision.
var ErrAnswered = errors.New("a call has its answer already")

// A Posting is what one sender adds to a mailbox.
type Posting struct {
	Session      string
	Spec         string // that the messages were checked with
	Run          string // if set, the run that must be the session's open one
	DeletionMark string // of the session that the messages were checked against; see [DeleteStore]
	// Key, if set, is kept with Digest for as long as the session is.
	Key, Digest string
	Messages    []StoredMessage
}

// A StoredMessage is a message as it is stored.
type StoredMessage struct {
	// The store sets these. The IDs of a session's messages are 1, 2 and so on.
	ID      int
	Arrived time.Time

	Body []byte
	// Decision is set for an answer, and Since is then that of the waiting call.
	Decision *Decision
	Since    time.Time
}

// A Decision says that a call has its answer. It is kept until the call waits again.
type Decision struct {
	Call string       `json:"-"`
	Kind DecisionKind `json:"kind"`
	By   string       `json:"by,omitempty"` // if the answer says
	At   time.Time    `json:"at"`           // the store sets it
}

// A DecisionKind is what kind of answer a call has got.
type DecisionKind string

// The verdicts.
const (
	DecisionApproved DecisionKind = "approved"
	DecisionDenied   DecisionKind = "denied"
	DecisionResult   DecisionKind = "result"
	DecisionError    DecisionKind = "error"
	// DecisionAbandoned gives way to a decision that a call has already, and is no conflict with it.
	DecisionAbandoned DecisionKind = "abandoned"
)

// A MailChange is what a commit's events mean for a [MailboxStore].
type MailChange struct {
	// Delivered has the IDs of the messages to remove.
	Delivered []int
	// Ended has the ids of the calls that no longer wait. Waiting has those that begin to,
	// each in place of any earlier wait of it.
	Ended   []string
	Waiting []Pending
	// Reopened has the ids of the calls whose decisions are to be removed.
	Reopened []string
}

// UnreadSession is a session that has unread messages.
type UnreadSession struct {
	Session string
	Tenant  string // a [Host] sets it
	Spec    string // of its latest posting
	LastRun string // as in [Head]
}

// An UnreadFilter selects the sessions that match all of its fields that are set.
type UnreadFilter struct {
	Session, Spec string
	After         string // its [StoredName] sorts after this: the next page
	Limit         int
}
