package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

// An answering looks for an earlier answer when the flags of send or resume find no call:
// somebody else may have been first.
type answering struct {
	ctx     context.Context
	flags   *answerFlags
	host    *session.Host
	store   session.Store
	session string

	earlier *session.Decision // set if somebody was first
}

// answers is a [session.Message.AnswerWith].
func (a *answering) answers(waiting []runner.DeferredCall) (runner.Answers, error) {
	// An expired call must not keep "all" from answering the others.
	inTime := slices.DeleteFunc(slices.Clone(waiting), func(call runner.DeferredCall) bool {
		return !call.ExpiresAt.IsZero() && !time.Now().Before(call.ExpiresAt)
	})
	answers, err := a.flags.values(inTime)
	if err != nil || answers.IsZero() {
		answers, err = a.flags.values(waiting)
	}
	a.lookBack(waiting, answers, err)
	return answers, err
}

// lookBack sets earlier if the flags, which gave these answers or this error, came too late.
func (a *answering) lookBack(waiting []runner.DeferredCall, answers runner.Answers, err error) {
	switch {
	case len(a.flags.answers) > 0 && len(questionsAmong(waiting)) == 0:
		a.findEarlier(func(_ string, d *session.Decision) bool { return d.Kind == session.DecisionResult })
	case err == nil && answers.IsZero() && a.flags.file == "":
		a.findEarlier(func(_ string, d *session.Decision) bool {
			return d.Kind == session.DecisionApproved || d.Kind == session.DecisionDenied
		})
	case err == nil:
		unknown := unknownNames(answers, waiting)
		if len(unknown) > 0 {
			a.findEarlier(func(step string, d *session.Decision) bool { return unknown[step] || unknown[d.Call] })
		}
	}
}

// unknownNames returns what the answers give as a call's id, and no waiting call has.
func unknownNames(answers runner.Answers, waiting []runner.DeferredCall) map[string]bool {
	unknown := map[string]bool{}
	for _, id := range answers.IDs() {
		unknown[id] = true
	}
	for _, call := range waiting {
		delete(unknown, call.ID)
	}
	return unknown
}

// findEarlier sets earlier if a call that waited lately has a decision which the flags
// would have competed with. After an error of the store the plain refusal stands.
func (a *answering) findEarlier(competes func(step string, d *session.Decision) bool) {
	mailbox, ok := a.store.(session.MailboxStore)
	if !ok {
		return
	}
	stored := session.StoredName(a.host.Principal().Tenant, a.session)
	for _, call := range a.recentCalls() {
		decision, err := mailbox.Decision(a.ctx, stored, call.ID)
		if err != nil {
			return
		}
		if decision != nil && competes(call.Step, decision) {
			a.earlier = decision
			return
		}
	}
}

// recentCalls returns the id and step of each call that the session's last finished run left
// waiting, or that its latest run has dealt with.
func (a *answering) recentCalls() []runner.DeferredCall {
	var calls []runner.DeferredCall
	if saved, err := a.host.Snapshot(a.ctx, a.session); err == nil {
		calls = slices.Concat(saved.Deferred, saved.BackgroundCalls)
	}
	runs, err := a.host.Runs(a.ctx, session.RunFilter{Session: a.session, Limit: 1, OmitRequest: true})
	if err != nil || len(runs) == 0 {
		return calls
	}
	events, _ := a.host.Events(a.ctx, runs[0].ID, 0, 0)
	for _, e := range slices.Backward(events) {
		switch data := e.Data.(type) {
		case *runner.ToolDeferred:
			calls = append(calls, data.DeferredCall)
		case *runner.ToolStarted:
			calls = append(calls, runner.DeferredCall{ID: data.ID, Step: data.Step})
		case *runner.ToolFinished:
			calls = append(calls, runner.DeferredCall{ID: data.ID, Step: data.Step})
		}
	}
	return calls
}

// withEarlierAnswer adds to the refusal of a resume who has answered the call already.
func (f *runFlags) withEarlierAnswer(ctx context.Context, flags *answerFlags, refusal error) error {
	if refusal == nil || !flags.given() || runner.AsError(refusal).Code != runner.CodeInvalidRequest {
		return refusal
	}
	name, err := f.sessionName()
	if err != nil {
		return refusal
	}
	store, err := f.store.openExisting(ctx)
	if err != nil {
		return refusal
	}
	defer store.Close()
	host, err := f.store.hostOn(store)
	if err != nil {
		return refusal
	}
	saved, err := host.Snapshot(ctx, name)
	if err != nil {
		return refusal
	}

	waiting := slices.Concat(saved.Waiting(), saved.BackgroundCalls)
	answers, err := flags.values(waiting)
	a := &answering{ctx: ctx, flags: flags, host: host, store: store, session: name}
	a.lookBack(waiting, answers, err)
	if a.earlier == nil {
		return refusal
	}
	return fmt.Errorf("%w\nThis answer comes too late: %s", refusal, describeDecision(a.earlier))
}

// answeredError is the conflict with which send refuses an answer that comes too late.
func answeredError(d *session.Decision) error {
	err := runner.Errorf(runner.CodeConflict, "no call waits for that answer any more: %s", describeDecision(d))
	err.Reason = session.ReasonAnswered
	return err
}

func describeDecision(d *session.Decision) string {
	what := string(d.Kind)
	if d.Kind == session.DecisionResult || d.Kind == session.DecisionError {
		what = "answered"
	}
	if d.By != "" {
		what += fmt.Sprintf(" by %q", d.By)
	}
	return fmt.Sprintf("%s was %s at %s", d.Call, what, d.At.Format(time.RFC3339))
}
