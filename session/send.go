package session

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// A Message is addressed to a session that exists. It has one of a prompt, a signal and answers.
type Message struct {
	Session string

	Prompt      string
	Attachments []llm.Attachment

	// Signal is a signal's name. Its Value is JSON, and is true if there is none.
	Signal string
	Value  json.RawMessage

	// Answers are for some of the calls that wait. They are stored together or not at all.
	Answers runner.Answers
	// AnswerWith, if set, gives the Answers once the calls that can be answered are known.
	// It is not called for a repeat, so with a Key it needs an AnswerFingerprint.
	AnswerWith func(waiting []runner.DeferredCall) (runner.Answers, error)
	// AnswerFingerprint is any text that says what AnswerWith would answer. A second message
	// with the same Key counts as a repeat only if this is the same too.
	AnswerFingerprint string
	// CheckCall, if set, is given each call that is answered, and its error refuses the message.
	// An answer is stored only while its call still waits just as CheckCall has seen it. So
	// whoever has shown a call to a person can see to it that the answer is for what was shown.
	CheckCall func(waiting runner.DeferredCall) error

	// Key makes a repeat harmless: the message is stored once. The same key with another
	// message is a conflict. Each session has keys of its own.
	Key string
	// Secrets are masked as the spec's own are; see [runner.Request.Secrets].
	Secrets []string
}

// A Receipt says that a message is stored.
type Receipt struct {
	Session string `json:"session"`
	// Repeated says that the session already had this message under the same key, so nothing was
	// stored this time.
	Repeated bool `json:"repeated,omitempty"`
	// RunID is the run that was under way, or queued, if there was one.
	RunID string `json:"run_id,omitempty"`
}

// The reasons of the errors that are about a message.
const (
	ReasonAnswered    = "answered"     // a conflict: the call has its answer
	ReasonExpired     = "expired"      // a conflict: the answer has come too late
	ReasonEdited      = "edited"       // a conflict: the approval may be for arguments that have been changed since
	ReasonMailboxFull = "mailbox_full" // with the code rate_limit
	ReasonNoMailbox   = "no_mailbox"   // an invalid request: the store is no [MailboxStore]
)

var errNoMailbox = refusal(runner.CodeInvalidRequest, ReasonNoMailbox, "this store keeps no messages: it is no session.MailboxStore")

// Send checks a message and stores it in its session's mailbox. It runs nothing, and works
// whether or not a run of the session is under way.
//
// The message is then delivered exactly once: to the run under way, or else to the session's
// next one, such as a bare resume or one with [runner.ModeWake]. [runner.MessageKind] says when
// each kind is held back. A run in another process learns of it within about a second.
//
// An answer to a call that does not wait is an invalid request. One to a call that has its
// answer, or has expired, is a conflict. With a nil plan a message may only deny calls or
// give them errors.
func (h *Host) Send(ctx context.Context, plan *compositor.Plan, m Message) (*Receipt, error) {
	if h.store == nil {
		return nil, errNoStore
	}
	if h.mailboxStore == nil {
		return nil, errNoMailbox
	}
	if err := m.check(); err != nil {
		return nil, err
	}
	denial := h.principal.Require(CanRun)
	if !m.Answers.IsZero() || m.AnswerWith != nil {
		denial = h.principal.requireAnyAnswer()
	}
	if denial != nil {
		return nil, denial
	}
	s := &sending{host: h, ctx: ctx, plan: plan, Message: m, digest: m.digest()}

	// After a conflict in the store, the checks find what has changed and say so.
	const tries = 3
	for range tries {
		receipt, err := s.try()
		if !errors.Is(err, errOvertaken) {
			return receipt, err
		}
	}
	return nil, conflict("", "the session %q changed while the message was being stored; send it again", m.Session)
}

func (m *Message) check() error {
	kinds := 0
	for _, isGiven := range []bool{m.Prompt != "" || len(m.Attachments) > 0, m.Signal != "" || len(m.Value) > 0, !m.Answers.IsZero() || m.AnswerWith != nil} {
		if isGiven {
			kinds++
		}
	}
	if kinds != 1 {
		return runner.Errorf(runner.CodeInvalidRequest, "a message has exactly one of a prompt, a signal and answers")
	}
	if m.Key != "" && m.AnswerWith != nil && m.AnswerFingerprint == "" {
		return runner.Errorf(runner.CodeInvalidRequest, "a message with Key and AnswerWith needs an AnswerFingerprint")
	}
	if m.Key != "" {
		if err := checkName("key", m.Key); err != nil {
			return err
		}
	}
	return checkName("session's name", m.Session)
}

// digest returns a hash of the message's content, by which a repeat is told from another message
// with the same key. It is empty if there is no key.
func (m *Message) digest() string {
	if m.Key == "" {
		return ""
	}
	said := runner.Message{Text: m.Prompt, Attachments: m.Attachments, Signal: m.Signal, Value: m.Value, Answers: m.Answers}
	encoded, _ := encodeMessage(said) // the checks refuse what does not encode
	sum := sha256.New()
	fmt.Fprintf(sum, "%q ", m.AnswerFingerprint)
	sum.Write(encoded)
	return hex.EncodeToString(sum.Sum(nil)[:16])
}

// A sending is one message on its way into a mailbox.
type sending struct {
	host *Host
	ctx  context.Context
	plan *compositor.Plan
	Message
	digest string
}

var errOvertaken = errors.New("the session has changed")

func (s *sending) try() (*Receipt, error) {
	h := s.host
	head, now, err := h.mailboxStore.Sync(s.ctx, s.Session)
	if errors.Is(err, ErrNotFound) {
		return nil, notFound("session", s.Session)
	}
	if err != nil {
		return nil, storeError(err)
	}
	saved, err := decodeHead(head, nil)
	if err != nil {
		return nil, err
	}
	if receipt, err := s.findRepeat(); receipt != nil || err != nil {
		return receipt, err
	}
	messages, err := s.storedMessages(saved, head, now)
	if err == nil {
		err = s.checkDrift(head, saved)
	}
	if err != nil {
		// The first of two with one key may have been stored just now.
		if receipt, _ := s.findRepeat(); receipt != nil {
			return receipt, nil
		}
		return nil, err
	}

	posting := &Posting{Session: s.Session, Spec: saved.Spec.Name, Key: s.Key, Digest: s.digest, Messages: messages}
	posting.DeletionMark = mark(StoredName(h.scope.Tenant, s.Session), saved.UID)
	if s.plan != nil {
		posting.Spec = s.plan.Spec.Name
	}
	head, err = h.post(s.ctx, posting)
	if err != nil {
		return nil, err
	}
	return &Receipt{Session: s.Session, RunID: head.OpenRun}, nil
}

// HasKey reports whether a session has stored a message or a run with a key. By that a sender
// who has got no reply learns whether its request arrived, without making it again.
func (h *Host) HasKey(ctx context.Context, session, key string) (bool, error) {
	if err := checkName("key", key); err != nil {
		return false, err
	}
	runs, err := h.Runs(ctx, RunFilter{Session: session, Limit: 1})
	if err != nil || len(runs) == 0 { // the session is unknown or hidden
		return false, err
	}
	runs, err = h.Runs(ctx, RunFilter{Session: session, Key: key, Limit: 1})
	if err != nil || len(runs) > 0 || h.mailboxStore == nil {
		return len(runs) > 0, err
	}
	digest, err := h.mailboxStore.KeyDigest(ctx, session, key)
	return digest != "", storeError(err)
}

// findRepeat returns a receipt if the message was stored before.
func (s *sending) findRepeat() (*Receipt, error) {
	if s.Key == "" {
		return nil, nil
	}
	digest, err := s.host.mailboxStore.KeyDigest(s.ctx, s.Session, s.Key)
	switch {
	case err != nil || digest == "":
		return nil, storeError(err)
	case digest != s.digest:
		return nil, conflict(ReasonKeyReused, "the key %q was used for another message", s.Key)
	}
	return &Receipt{Session: s.Session, Repeated: true}, nil
}

// storedMessages returns the message as it is to be stored. Saved has no messages and no steps.
func (s *sending) storedMessages(saved *snapshot.Snapshot, head *Head, now time.Time) ([]StoredMessage, error) {
	for _, layer := range saved.Layers {
		if layer.Lifecycle == snapshot.LayerClosed {
			return nil, runner.Errorf(runner.CodeInvalidRequest, "the session %q is over: on_exit deleted its layer %q", s.Session, layer.Name)
		}
	}
	if s.AnswerWith != nil || !s.Answers.IsZero() {
		return s.answerMessages(saved, head, now)
	}
	m := runner.Message{Kind: runner.MessagePrompt, Text: s.Prompt, Attachments: s.Attachments}
	if s.Prompt == "" && len(s.Attachments) == 0 {
		m = runner.Message{Kind: runner.MessageSignal, Signal: s.Signal, Value: s.Value}
	}
	message, err := s.storedMessage(m, nil)
	return []StoredMessage{message}, err
}

func (s *sending) storedMessage(m runner.Message, waits *runner.DeferredCall) (StoredMessage, error) {
	m.By = s.host.principal.name()
	m, err := runner.CheckMessage(s.plan, runner.Request{Secrets: s.Secrets}, m, waits)
	if err != nil {
		return StoredMessage{}, err
	}
	message := StoredMessage{Since: m.Since}
	if waits != nil {
		message.Decision = new(decisionOf(m.Answers, waits.ID, m.By))
	}
	message.Body, err = encodeMessage(m)
	if err != nil {
		return StoredMessage{}, runner.Errorf(runner.CodeInvalidRequest, "the message cannot be stored: %w", err)
	}
	return message, nil
}

// post stores messages, and tells the run under way if this host has it. The store's conflict
// is errOvertaken.
func (h *Host) post(ctx context.Context, p *Posting) (*Head, error) {
	head, err := h.mailboxStore.Post(ctx, p)
	switch {
	case errors.Is(err, ErrNotFound) || errors.Is(err, ErrDeleted):
		return nil, notFound("session", p.Session)
	case errors.Is(err, ErrConflict):
		return nil, errOvertaken
	case errors.Is(err, ErrFull):
		full := runner.Errorf(llm.CodeRateLimit, "the mailbox of the session %q is full: %w, which is %d prompts and signals or %d MiB",
			p.Session, ErrFull, MaxMailboxMessages, MaxMailboxBytes>>20)
		full.Reason = ReasonMailboxFull
		return nil, full
	case err != nil:
		return nil, storeError(err)
	}
	if j := h.holding(head.OpenRun); j != nil {
		j.mailbox.Load().notify(head.Posted)
	}
	return head, nil
}
