package runner

import (
	"slices"
	"time"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/snapshot"
)

// ReasonNothingDue is the reason of the error that refuses a request with [ModeWake] if
// no message can be delivered and no wait has ended.
const ReasonNothingDue = "nothing_due"

// openMail reads the mailbox before a request is checked. Whether a call has expired is
// then judged by a time up to which all messages are known.
func (r *run) openMail() error {
	mayExpire := false
	for w := range r.root.waits.dueBy(r.now()) {
		mayExpire = mayExpire || w.Kind != snapshot.KindTime
	}
	if err := r.readMail(mayExpire); err != nil {
		return err
	}
	for _, m := range r.mail.undelivered {
		if m.Kind == MessageAnswer {
			r.mailedAnswers = with(r.mailedAnswers, m.callID(), m)
			r.root.loadStepOf(m.callID())
		}
	}
	return nil
}

// mailedAnswer returns what the mailbox had for a waiting call when the run began.
func (r *run) mailedAnswer(waits *DeferredCall) Answers {
	m := r.mailedAnswers[waits.ID]
	if m == nil || !m.Since.Equal(waits.Since) || expiredBy(waits, m.Arrived) {
		return Answers{}
	}
	return m.Answers
}

// expired reports whether a call that takes an answer had got none in time, when the
// request arrived. The opening ends such a wait.
func (r *run) expired(waits *DeferredCall) bool {
	isKnown := r.req.Mailbox == nil || expiredBy(waits, r.mail.complete)
	return waits.Kind.TakesAnswer() && expiredBy(waits, r.arrived) && isKnown && r.mailedAnswer(waits).IsZero()
}

// openWithMailedPrompt makes the mailbox's oldest prompt the request's own, if the request
// brings nothing and the session can take a prompt.
func (r *run) openWithMailedPrompt() {
	m := r.nextPrompt()
	if m == nil || r.recovered != nil || r.req.prompting() || !r.req.Answers.IsZero() {
		return
	}
	r.opensWith = m
	r.req.Mode = ModePrompt
	r.req.By = m.By
	r.req.Prompt = m.Text
	r.req.Attachments = m.Attachments
	if r.req.Tools == nil { // a message has no say in that, so it lifts no restriction
		r.req.Tools = r.base.Tools
	}
}

// nextPrompt returns the mailbox's oldest prompt, if the session could take one now, or nil.
func (r *run) nextPrompt() *Message {
	s := r.root.state
	isPrompt := func(m *Message) bool {
		return m.Kind == MessagePrompt || m.Kind == MessageSteering && r.root.driver == nil
	}
	i := slices.IndexFunc(r.mail.undelivered, isPrompt)
	flowIsOwed := r.root.driver != nil && s.last().Role == llm.RoleUser // see checkDriver
	if i < 0 || s.flow != nil || flowIsOwed {
		return nil
	}
	isHeld := false
	s.eachCall(nil, func(_ []string, c *openCall) {
		isHeld = isHeld || c.waits != nil && !c.inBackground && !r.wasCutShort(c)
	})
	if isHeld {
		return nil
	}
	return r.mail.undelivered[i]
}

// staysCancelled reports whether a wake of a cancelled session has done all that it was for:
// it has let a call expire, or dropped a message. Nobody has asked the session to go on.
func (r *run) staysCancelled(start opening) bool {
	isInBackground := func(w endedWait) bool {
		return slices.ContainsFunc(r.base.BackgroundCalls, func(call DeferredCall) bool { return call.ID == w.id })
	}
	hasCause := r.hasCause.Load() || r.opensWith != nil || slices.ContainsFunc(start.ended, isInBackground)
	return r.isWake && r.recovered == nil && r.base.Status == Cancelled && !hasCause
}

// hasMail reports whether a message could be delivered to a waiting call, or dropped.
func (r *run) hasMail() bool { return len(r.root.pairMessages()) > 0 }

// hasArrivals reports whether a run with no prompt and no answers would have anything to take.
func (r *run) hasArrivals() bool {
	for w := range r.root.waits.dueBy(r.now()) {
		if r.req.Mailbox == nil || r.hasEnded(w) {
			return true
		}
	}
	return r.hasMail() || r.nextPrompt() != nil
}

// checkResumable refuses a resume that has nothing to go on with.
func (r *run) checkResumable() error {
	req := &r.req
	if req.Mode == ModeCompact {
		return r.checkCompactable()
	}
	if req.Mode == ModeWake && req.Journal != nil { // it was checked when it was stored, maybe by a faster clock
		return nil
	}
	hasNoFlow := r.root.driver != nil && r.root.flow == nil // so no call waits
	if req.Mode == ModeWake && (hasNoFlow || !r.hasArrivals()) {
		return &Error{Code: CodeInvalidRequest, Reason: ReasonNothingDue, Message: "the session has no message to take, and no wait that has ended"}
	}
	if r.unfinished() || r.hasArrivals() || len(r.root.background) > 0 && !req.Answers.IsZero() {
		return nil
	}
	if next := r.root.waits.byTime; len(next) > 0 && next[0].Kind == snapshot.KindTime {
		return Errorf(CodeInvalidRequest, "there is nothing to resume yet: the call %s (%s) waits in the background until %s", next[0].ID, next[0].Name, next[0].WakeAt.Format(time.RFC3339))
	}
	if len(r.root.background) > 0 {
		return Errorf(CodeInvalidRequest, "there is nothing to resume: the session's calls in the background still wait; answer one, or give it a prompt")
	}
	if r.base.NothingToResume {
		return Errorf(CodeInvalidRequest, "there is nothing to resume: the last run added nothing to the conversation; give the session a prompt")
	}
	return Errorf(CodeInvalidRequest, "there is nothing to resume: the session's status is %s; give it a prompt", r.base.Status)
}

// startsByTime reports whether nothing but a time has started a resume. A flow's own
// waits do not count: limits.max_steps bounds how often they end.
func (r *run) startsByTime(expiries int) bool {
	wakesModel := r.req.Mode == ModeWake && r.root.driver == nil
	return r.req.Answers.IsZero() && !r.hasMail() && (expiries > 0 || wakesModel)
}
