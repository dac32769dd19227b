package session

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/compose/compose/internal/blobs"
	"github.com/compose/compose/runner"
)

// An inbox is the [runner.Inbox] of one request. It reads the store only once it has been
// told that there is something new, as the reply to each of the run's commits does.
type inbox struct {
	store   Mailbox
	session string

	// Two locks, so that a commit's reply never waits for a read of the store.
	reading  sync.Mutex
	read     int              // up to which id the store has been read
	messages []runner.Message // that have been read, and may be asked for again

	mu      sync.Mutex
	posted  int // the id of the latest message that is known to exist
	changed chan struct{}
	failure error // of the first read that the store has failed
}

// newInbox returns nil if the store has no mailboxes. The head is nil for a new session.
func (h *Host) newInbox(session string, head *Head) *inbox {
	if h.mailbox == nil {
		return nil
	}
	in := &inbox{store: h.mailbox, session: session}
	if head != nil {
		in.posted = head.Posted
	}
	if head != nil && head.Undelivered == 0 {
		in.read = head.Posted
	}
	return in
}

// notify says how many messages the session has had. The inbox may be nil.
func (in *inbox) notify(posted int) {
	if in == nil {
		return
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if posted <= in.posted {
		return
	}
	in.posted = posted
	if in.changed != nil {
		close(in.changed)
		in.changed = nil
	}
}

// Changed implements [runner.Inbox].
func (in *inbox) Changed() <-chan struct{} {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.changed == nil {
		in.changed = make(chan struct{})
	}
	return in.changed
}

// Messages implements [runner.Inbox].
func (in *inbox) Messages(ctx context.Context, after int) ([]runner.Message, error) {
	in.reading.Lock()
	defer in.reading.Unlock()
	in.mu.Lock()
	posted := in.posted
	in.mu.Unlock()

	if posted > in.read {
		if err := in.readStore(ctx); err != nil {
			return nil, err
		}
		in.read = max(in.read, posted)
	}
	in.messages = slices.DeleteFunc(in.messages, func(m runner.Message) bool { return m.ID <= after })
	return slices.Clone(in.messages), nil
}

func (in *inbox) readStore(ctx context.Context) error {
	letters, err := in.store.Letters(ctx, in.session, in.read)
	if err != nil {
		return in.fail(ctx, err)
	}
	for _, letter := range letters {
		m, err := decodeLetter(letter)
		if err != nil {
			return runner.Errorf(runner.CodeStoreError, "the message %d of the session %q cannot be read: %w", letter.ID, in.session, err)
		}
		in.messages = append(in.messages, m)
		in.read = m.ID
	}
	return nil
}

// Sync implements [runner.Inbox].
func (in *inbox) Sync(ctx context.Context) (time.Time, error) {
	head, now, err := in.store.Sync(ctx, in.session)
	if errors.Is(err, ErrNotFound) { // the request brings it, so nobody can have written to it
		return time.Now(), nil
	}
	if err != nil {
		return now, in.fail(ctx, err)
	}
	in.notify(head.Posted)
	return now, nil
}

// fail notes that the store has failed a read, unless the caller had given up.
func (in *inbox) fail(ctx context.Context, err error) error {
	err = storeError(err)
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.failure == nil && ctx.Err() == nil {
		in.failure = err
	}
	return err
}

// failed returns the error of a read that the store has failed, or nil. The inbox may be nil.
func (in *inbox) failed() error {
	if in == nil {
		return nil
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.failure
}

// A storedMessage has its answers as they were written, so that reading it checks nothing.
type storedMessage struct {
	runner.Message
	Answers struct {
		Calls     map[string]json.RawMessage `json:"calls"`
		Errors    map[string]string          `json:"errors"`
		Approvals map[string]runner.Approval `json:"approvals"`
	} `json:"answers"`
}

func encodeMessage(m runner.Message) ([]byte, error) { return encodeWithResults(&m, &m.Answers) }

func decodeLetter(letter Letter) (runner.Message, error) {
	stored, err := blobs.Decode(letter.Body, unmarshal[storedMessage])
	m := stored.Message
	m.ID = letter.ID
	m.Arrived = letter.Arrived
	m.Answers = runner.Answers{Errors: stored.Answers.Errors, Approvals: stored.Answers.Approvals}
	for id, result := range stored.Answers.Calls {
		m.Answers.Calls = map[string]any{id: result} // there is at most one
	}
	return m, err
}
