package storetest

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/snapshot"
)

// answering returns a posting with an answer to a call.
func answering(call session.Pending, verdict session.DecisionKind) *session.Posting {
	p := posting(call.Session, "answer")
	p.Messages[0].Decision = &session.Decision{Call: call.ID, Kind: verdict, By: "né"}
	p.Messages[0].Since = call.Since
	return p
}

// deciding returns the opening of a run whose request answers a call.
func deciding(run string, seen *session.Head, call string, verdict session.DecisionKind) *session.Opening {
	o := opening(run, seen.Session, seen)
	o.Decisions = []session.Decision{{Call: call, Kind: verdict, By: "né"}}
	return o
}

// wantVerdict checks a call's decision. An empty verdict stands for none.
func (s suite) wantVerdict(name, call string, want session.DecisionKind) {
	s.Helper()
	got, err := s.mailbox().Decision(s.Context(), name, call)
	s.check(err)
	if want == "" || got == nil {
		s.equal("whether "+call+" has a decision", got != nil, want != "")
		return
	}
	s.equal("the decision", *got, session.Decision{Call: call, Kind: want, By: "né", At: got.At})
	s.equal("whether it has a time", got.At.IsZero(), false)
}

// answers checks that Post takes an answer only for a call that waits with the same Since, to
// the nanosecond, has not expired, and has no decision yet. Otherwise it fails with ErrConflict,
// and stores none of the posting's messages. Begin fails with ErrAnswered if it brings a second
// answer. It may abandon an answered call, which leaves the first decision in place.
func (s suite) answers() {
	first := waiting("s", "first", 0, nil)
	second := waiting("s", "second", 1, nil)
	expired := waiting("s", "expired", 2, nil)
	expired.ExpiresAt = time.Unix(1, 0).UTC()
	s.mailbox()
	seen := s.suspend(first, second, expired)

	laterWait := first
	laterWait.Since = first.Since.Add(time.Nanosecond)
	for _, call := range []session.Pending{expired, laterWait, waiting("s", "unknown", 0, nil)} {
		s.refusePost(answering(call, session.DecisionApproved), session.ErrConflict)
	}
	s.post(answering(first, session.DecisionApproved))
	both := answering(second, session.DecisionDenied)
	both.Messages = append(both.Messages, answering(first, session.DecisionDenied).Messages...)
	s.refusePost(both, session.ErrConflict)
	s.wantMessages("s", 0, "1:answer")
	s.wantVerdict("s", "first", session.DecisionApproved)
	s.wantVerdict("s", "second", "")
	s.wantPending(session.PendingFilter{DuringRuns: true}, second, expired)

	s.wantError(s.store.Begin(s.Context(), deciding("late", seen, "first", session.DecisionDenied)), session.ErrAnswered)
	s.begin(deciding("abandons", seen, "first", session.DecisionAbandoned))
	s.wantVerdict("s", "first", session.DecisionApproved)
}

// decisionsOfRuns checks the decisions that come with an opening. They keep other answers out
// while the run is open, and go if it is discarded or ends with no head. A call that a commit
// reopens can be answered again. A decision outlasts a run that ends with a head, until another
// head is adopted.
func (s suite) decisionsOfRuns() {
	call := waiting("s", "c", 0, nil)
	s.mailbox()
	seen := s.suspend(call)
	for _, step := range []session.Step{session.Discard, session.End} {
		run := fmt.Sprint("r", step)
		s.begin(deciding(run, seen, "c", session.DecisionDenied))
		s.refusePost(answering(call, session.DecisionApproved), session.ErrConflict)
		s.wantPending(session.PendingFilter{DuringRuns: true})
		s.write(session.Commit{Run: run, Fence: 1, Step: step, Status: runner.Failed})
		s.wantVerdict("s", "c", "")
	}

	s.begin(deciding("reopens", seen, "c", session.DecisionApproved))
	s.write(session.Commit{Run: "reopens", Fence: 1, Mail: session.MailChange{Reopened: []string{"c"}}})
	s.post(answering(call, session.DecisionResult))
	seen = head("s", 2, "reopens")
	s.write(session.Commit{Run: "reopens", Fence: 1, Step: session.End, Status: runner.Succeeded, Head: seen})
	s.wantVerdict("s", "c", session.DecisionResult)

	adopts := opening("adopts", "s", seen)
	adopts.Adopt = head("s", 3, "elsewhere")
	s.begin(adopts)
	s.wantVerdict("s", "c", "")
}

// racingAnswers checks that a call gets exactly one decision when answers race through Post and
// through Begin.
func (s suite) racingAnswers() {
	call := waiting("s", "c", 0, nil)
	mailbox := s.mailbox()
	seen := s.suspend(call)
	var wins atomic.Int64
	var racers sync.WaitGroup
	for i := range 8 {
		racers.Go(func() {
			var err error
			if i%2 == 0 {
				_, err = mailbox.Post(s.Context(), answering(call, session.DecisionApproved))
			} else {
				err = s.store.Begin(s.Context(), deciding(fmt.Sprint("r", i), seen, "c", session.DecisionDenied))
			}
			if err == nil {
				wins.Add(1)
			} else if !errors.Is(err, session.ErrConflict) && !errors.Is(err, session.ErrAnswered) {
				s.Error(err)
			}
		})
	}
	racers.Wait()
	s.equal("the number of answers that were taken", wins.Load(), int64(1))
}

// waitingDuringRuns checks that a commit's MailChange ends, replaces and adds waiting calls
// while the run is open. Ending an unknown call is no error. Only a filter with DuringRuns lists
// the calls then, and only one with All lists those that take no answer. A head with
// KeepsWaiting leaves the calls as the commits have made them.
func (s suite) waitingDuringRuns() {
	acme := map[string]string{"tenant": "acme"}
	var calls []session.Pending
	for i, id := range []string{"kept", "ended", "replaced", "added", "sleeps"} {
		call := waiting("s", id, i, acme)
		call.Step = "pay[" + id + "]"
		calls = append(calls, call)
	}
	calls[4].Kind = snapshot.KindTime
	calls[4].ExpiresAt = noon
	s.mailbox()
	s.begin(opening("next", "s", s.suspend(calls[:3]...)))

	calls[2].Kind = snapshot.KindUncertain
	calls[2].Since = calls[2].Since.Add(time.Second)
	s.write(session.Commit{Run: "next", Fence: 1, Mail: session.MailChange{Ended: []string{"ended", "unknown"}, Waiting: calls[2:]}})
	for i := range calls {
		calls[i].RunID = "next"
	}
	s.wantPending(session.PendingFilter{})
	s.wantPending(session.PendingFilter{DuringRuns: true, Context: acme}, calls[0], calls[2], calls[3])
	s.wantPending(session.PendingFilter{DuringRuns: true, Session: "s", Call: "added"}, calls[3])

	next := head("s", 2, "next")
	next.KeepsWaiting = true
	s.write(session.Commit{Run: "next", Fence: 1, Step: session.End, Status: runner.Suspended, Head: next, Mail: session.MailChange{Ended: []string{"added"}}})
	s.wantPending(session.PendingFilter{}, calls[0], calls[2])
	s.wantPending(session.PendingFilter{All: true}, calls[0], calls[2], calls[4])
	s.wantPending(session.PendingFilter{All: true, ExpiresBefore: noon.Add(time.Second)}, calls[4])
}
