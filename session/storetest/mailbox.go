package storetest

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

// mailbox returns the store, and skips the test if that has no mailboxes.
func (s suite) mailbox() session.MailboxStore {
	mailbox, ok := s.store.(session.MailboxStore)
	if !ok {
		s.Skip("the store is not a MailboxStore")
	}
	return mailbox
}

// posting returns a posting to the named session, with a message for each body.
func posting(name string, bodies ...string) *session.Posting {
	p := &session.Posting{Session: name, Spec: "spec of " + name}
	for _, body := range bodies {
		p.Messages = append(p.Messages, session.StoredMessage{Body: []byte(body)})
	}
	return p
}

func (s suite) post(p *session.Posting) *session.Head {
	s.Helper()
	posted, err := s.mailbox().Post(s.Context(), p)
	s.check(err)
	return posted
}

func (s suite) refusePost(p *session.Posting, want error) {
	s.Helper()
	_, err := s.mailbox().Post(s.Context(), p)
	s.wantError(err, want)
}

// wantMessages checks a session's messages after an id, each written as "ID:BODY".
func (s suite) wantMessages(name string, after int, want ...string) {
	s.Helper()
	messages, err := s.mailbox().Messages(s.Context(), name, after)
	s.check(err)
	var got []string
	for _, message := range messages {
		got = append(got, fmt.Sprintf("%d:%s", message.ID, message.Body))
	}
	s.equal("the messages of "+name, got, want)
}

func (s suite) wantUnread(f session.UnreadFilter, want ...string) {
	s.Helper()
	sessions, err := s.mailbox().Unread(s.Context(), f)
	s.check(err)
	var names []string
	for _, unread := range sessions {
		names = append(names, unread.Session)
		s.equal("the unread session", unread, session.UnreadSession{Session: unread.Session, Spec: "spec of " + unread.Session, LastRun: s.head(unread.Session).LastRun})
	}
	s.equal(fmt.Sprintf("unread for %+v", f), names, want)
}

// messages checks that each session's messages are numbered from 1, that an id is never used
// again, and that a message stays until a commit which delivers it is applied. Posted counts all
// that the session has ever had, and Undelivered those that are left.
func (s suite) messages() {
	s.refusePost(posting("s", "lost"), session.ErrNotFound)
	_, _, err := s.mailbox().Sync(s.Context(), "s")
	s.wantError(err, session.ErrNotFound)

	s.begin(opening("r", "s", nil))
	s.begin(opening("other", "t", nil))
	s.post(posting("t", "elsewhere"))
	s.equal("the session", s.post(posting("s", "a", "\x00é")), &session.Head{Session: "s", OpenRun: "r", Posted: 2, Undelivered: 2})
	s.post(posting("s", "c"))
	s.wantMessages("s", 0, "1:a", "2:\x00é", "3:c")
	s.wantMessages("s", 2, "3:c")

	// A message leaves with the events that deliver it, and only with those.
	delivery := session.Commit{Run: "r", Fence: 2, Events: records(1, 1), Mail: session.MailChange{Delivered: []int{3, 1}}}
	s.equal("the reply to another fence", s.write(delivery), session.Reply{Lost: true})
	delivery.Fence = 1
	_, err = s.store.Write(s.Context(), delivery, session.Commit{Run: "r", Fence: 1, Events: records(1, 1)})
	s.equal("whether an event was refused", err != nil, true)
	s.wantMessages("s", 0, "1:a", "2:\x00é", "3:c")
	s.equal("the reply", s.write(delivery), session.Reply{Posted: 3})
	s.post(posting("s", "d"))
	s.wantMessages("s", 0, "2:\x00é", "4:d")

	want := head("s", 0, "")
	want.OpenRun = "r"
	want.Posted = 4
	want.Undelivered = 2
	synced, _, err := s.mailbox().Sync(s.Context(), "s")
	s.check(err)
	s.equal("the session that Sync gives", synced, want)
	s.equal("the head", s.head("s"), want)
}

// postingConditions checks that a key can be used once in each session, and stays known after
// its message is delivered. A posting that names a run is taken only while that run is open.
func (s suite) postingConditions() {
	s.begin(opening("r", "s", nil))
	s.begin(opening("other", "t", nil))
	keyed := func(name, digest string) *session.Posting {
		p := posting(name, digest)
		p.Key = "k"
		p.Digest = digest
		return p
	}
	s.post(keyed("s", "first"))
	s.post(keyed("t", "own"))
	s.write(session.Commit{Run: "r", Fence: 1, Events: records(1, 1), Mail: session.MailChange{Delivered: []int{1}}})
	s.refusePost(keyed("s", "second"), session.ErrConflict)
	for key, want := range map[string]string{"k": "first", "unknown": ""} {
		digest, err := s.mailbox().KeyDigest(s.Context(), "s", key)
		s.check(err)
		s.equal("the digest of "+key, digest, want)
	}

	steering := posting("s", "steering")
	steering.Run = "r"
	s.post(steering)
	s.write(session.Commit{Run: "r", Fence: 1, Step: session.End, Status: runner.Succeeded, Head: head("s", 1, "r")})
	s.refusePost(steering, session.ErrConflict)
	s.wantMessages("s", 0, "2:steering")
}

// fullMailbox checks that a posting which would pass either limit is refused whole, with
// ErrFull. An answer is taken all the same, since the session may need it to go on and empty its
// mailbox.
func (s suite) fullMailbox() {
	call := waiting("s", "c", 0, nil)
	seen := s.suspend(call)
	s.post(posting("s", slices.Repeat([]string{"x"}, session.MaxMailboxMessages-1)...))
	s.refusePost(posting("s", "fits", "does not"), session.ErrFull)
	s.post(posting("s", "fits"))
	s.refusePost(posting("s", "does not"), session.ErrFull)
	s.post(answering(call, session.DecisionApproved))

	s.begin(opening("next", "s", seen))
	s.write(session.Commit{Run: "next", Fence: 1, Mail: session.MailChange{Delivered: []int{1}}})
	s.refusePost(posting("s", strings.Repeat("x", session.MaxMailboxBytes)), session.ErrFull)
	s.post(posting("s", "fits again"))
}

// unreadSessions checks that Unread lists, by name, the sessions that have unread messages and
// no open run. MarkRead must do nothing if the session has changed since the head that it is
// given.
func (s suite) unreadSessions() {
	for _, name := range []string{"b", "a", "c", "quiet"} {
		s.complete(opening(name, name, nil), head(name, 1, name))
	}
	for _, name := range []string{"b", "a", "c"} {
		s.post(posting(name, "x"))
	}
	s.wantUnread(session.UnreadFilter{}, "a", "b", "c")
	s.wantUnread(session.UnreadFilter{After: "a", Limit: 1}, "b")
	s.wantUnread(session.UnreadFilter{Spec: "spec of c"}, "c")
	s.wantUnread(session.UnreadFilter{Session: "b"}, "b")

	// A message that comes after the session was read keeps it unread.
	stale := s.head("b")
	s.post(posting("b", "y"))
	s.check(s.mailbox().MarkRead(s.Context(), stale))
	s.check(s.mailbox().MarkRead(s.Context(), s.head("a")))
	s.wantUnread(session.UnreadFilter{}, "b", "c")

	// So does a run that leaves a message, but not one that takes them all.
	stale = s.head("a")
	s.begin(opening("a2", "a", stale))
	s.begin(opening("c2", "c", s.head("c")))
	s.wantUnread(session.UnreadFilter{}, "b")
	s.write(session.Commit{Run: "a2", Fence: 1, Step: session.End, Status: runner.Succeeded, Head: head("a", 2, "a2")})
	s.write(session.Commit{Run: "c2", Fence: 1, Step: session.End, Status: runner.Succeeded, Head: head("c", 2, "c2"), Mail: session.MailChange{Delivered: []int{1}}})
	s.check(s.mailbox().MarkRead(s.Context(), stale))
	s.wantUnread(session.UnreadFilter{}, "a", "b")
}

// removingMail checks that the step Forget keeps a session which has had a message, since its
// sender was told that the message is stored. A session with unread messages, or with any after
// a failed run, is pruned only with PruneFilter.Waiting. Pruning removes its messages, keys and
// decisions.
func (s suite) removingMail() {
	s.begin(opening("r", "s", nil))
	s.post(posting("s", "acknowledged"))
	s.write(session.Commit{Run: "r", Fence: 1, Step: session.Forget})
	s.wantMessages("s", 0, "1:acknowledged")

	call := waiting("a", "c", 0, nil)
	s.suspend(call)
	answer := answering(call, session.DecisionDenied)
	answer.Key = "k"
	answer.Digest = "d"
	s.post(answer)
	s.begin(opening("f", "f", nil))
	s.write(session.Commit{Run: "f", Fence: 1, Step: session.End, Status: runner.Failed, Head: head("f", 1, "f")})
	s.post(posting("f", "held"))
	s.prune(session.PruneFilter{}, 10)
	s.check(s.mailbox().MarkRead(s.Context(), s.head("s")))
	s.check(s.mailbox().MarkRead(s.Context(), s.head("f")))
	s.prune(session.PruneFilter{}, 10, "s")
	s.prune(session.PruneFilter{Waiting: true}, 10, "a", "f")

	s.wantMessages("s", 0)
	s.wantMessages("a", 0)
	s.wantUnread(session.UnreadFilter{})
	s.wantVerdict("a", "c", "")
	digest, err := s.mailbox().KeyDigest(s.Context(), "a", "k")
	s.check(err)
	s.equal("the digest of a pruned key", digest, "")
	s.refusePost(posting("a", "late"), session.ErrNotFound)
}

// racingMessages has senders race with a run's end and with calls of Sync. No message may be
// lost or share an id, and none that Sync did not count may have arrived before the time that
// Sync gave.
func (s suite) racingMessages() {
	const senders, each = 4, 15
	mailbox := s.mailbox()
	s.begin(opening("r", "s", nil))
	var sending sync.WaitGroup
	for range senders {
		sending.Go(func() {
			for range each {
				if _, err := mailbox.Post(s.Context(), posting("s", "x")); err != nil {
					s.Error(err)
				}
			}
		})
	}
	known := map[int]time.Time{} // by Posted, the latest time that Sync gave with it
	for i := range each {
		synced, now, err := mailbox.Sync(s.Context(), "s")
		s.check(err)
		known[synced.Posted] = now
		if i == each/2 {
			s.write(session.Commit{Run: "r", Fence: 1, Step: session.End, Status: runner.Succeeded, Head: head("s", 1, "r")})
		}
	}
	sending.Wait()

	messages, err := mailbox.Messages(s.Context(), "s", 0)
	s.check(err)
	s.equal("the number of messages", len(messages), senders*each)
	for i, message := range messages {
		s.equal("the id", message.ID, i+1)
		if message.Arrived.Before(known[i]) {
			s.Errorf("the message %d arrived at %v, and Sync did not count it at %v", message.ID, message.Arrived, known[i])
		}
	}
	s.wantUnread(session.UnreadFilter{}, "s")
}
