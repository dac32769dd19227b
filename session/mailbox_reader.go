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

// A mailbox is the [runner.Mailbox] of one request. It reads the store only once it has been
// told that there is something new, as the reply to each of the run's commits does.
type mailbox struct {
	store   MailboxStore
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

// newMailbox returns nil if the store has no mailboxes. The head is nil for a new session.
func (h *Host) newMailbox(session string, head *Head) *mailbox {
	if h.mailboxStore == nil {
		return nil
	}
	in := &mailbox{store: h.mailboxStore, session: session}
	if head != nil {
		in.posted = head.Posted
	}
	if head != nil && head.Undelivered == 0 {
		in.read = head.Posted
	}
	return in
}

// notify says how many messages the session has had. The mailbox may be nil.
func (in *mailbox) notify(posted int) {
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

// Changed implements [runner.Mailbox].
func (in *mailbox) Changed() <-chan struct{} {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.changed == nil {
		in.changed = make(chan struct{})
	}
	return in.changed
}

// Messages implements [runner.Mailbox].
func (in *mailbox) Messages(ctx context.Context, after int) ([]runner.Message, error) {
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

func (in *mailbox) readStore(ctx context.Context) error {
	messages, err := in.store.Messages(ctx, in.session, in.read)
	if err != nil {
		return in.fail(ctx, err)
	}
	for _, stored := range messages {
		m, err := decodeMessage(stored)
		if err != nil {
			return runner.Errorf(runner.CodeStoreError, "the message %d of the session %q cannot be read: %w", stored.ID, in.session, err)
		}
		in.messages = append(in.messages, m)
		in.read = m.ID
	}
	return nil
}

// Sync implements [runner.Mailbox].
func (in *mailbox) Sync(ctx context.Context) (time.Time, error) {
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
func (in *mailbox) fail(ctx context.Context, err error) error {
	err = storeError(err)
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.failure == nil && ctx.Err() == nil {
		in.failure = err
	}
	return err
}

// failed returns the error of a read that the store has failed, or nil. The mailbox may be nil.
func (in *mailbox) failed() error {
	if in == nil {
		return nil
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.failure
}

// A messageBody has its answers as they were written, so that reading it checks nothing.
type messageBody struct {
	runner.Message
	Answers struct {
		Calls     map[string]json.RawMessage `json:"calls"`
		Errors    map[string]string          `json:"errors"`
		Approvals map[string]runner.Approval `json:"approvals"`
	} `json:"answers"`
}

func encodeMessage(m runner.Message) ([]byte, error) { return encodeWithResults(&m, &m.Answers) }

func decodeMessage(stored StoredMessage) (runner.Message, error) {
	body, err := blobs.Decode(stored.Body, unmarshal[messageBody])
	m := body.Message
	m.ID = stored.ID
	m.Arrived = stored.Arrived
	m.Answers = runner.Answers{Errors: body.Answers.Errors, Approvals: body.Answers.Approvals}
	for id, result := range body.Answers.Calls {
		m.Answers.Calls = map[string]any{id: result} // there is at most one
	}
	return m, err
}
