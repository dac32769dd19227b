package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

// An answering turns the flags of send into answers. Some flags name no call's id: "all",
// --answer and a step's name. If one finds no call, somebody else may have been first.
type answering struct {
	ctx     context.Context
	flags   *answerFlags
	host    *session.Host
	store   session.Store
	session string

	tooLate error // the conflict, if somebody was first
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
			a.findEarlier(func(step string, _ *session.Decision) bool { return unknown[step] })
		}
	}
	return answers, err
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

// findEarlier sets tooLate if a call that waited lately has a decision which the flags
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
			a.tooLate = answeredError(decision)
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

func answeredError(d *session.Decision) error {
	what := string(d.Kind)
	if d.Kind == session.DecisionResult || d.Kind == session.DecisionError {
		what = "answered"
	}
	if d.By != "" {
		what += fmt.Sprintf(" by %q", d.By)
	}
	err := runner.Errorf(runner.CodeConflict, "no call waits for that answer any more: %s was %s at %s", d.Call, what, d.At.Format(time.RFC3339))
	err.Reason = session.ReasonAnswered
	return err
}
