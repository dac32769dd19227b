package batch

import (
	"context"
	"errors"
	"fmt"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/snapshot"
)

const givenUpMessage = "The batch gave this session up, to run its row from the start."

// giveUp leaves nothing in a session that could still be approved or recovered.
// Its row runs again in another, and a call must not be made in both.
func (b *Batch) giveUp(ctx context.Context, row entry) error {
	if b.NoStore {
		return nil
	}
	if isOwn, err := b.hasOwnSession(ctx, row); err != nil || !isOwn {
		return err
	}
	name := row.Session
	if err := b.endOpenRun(ctx, name); err != nil {
		return err
	}
	waiting, err := b.Host.Pending(ctx, session.PendingFilter{Session: name})
	if err != nil || len(waiting) == 0 {
		return err
	}
	answers := runner.Answers{Errors: map[string]string{}, Approvals: map[string]runner.Approval{}}
	for _, call := range waiting {
		if call.Kind == snapshot.KindResult {
			answers.Errors[call.ID] = givenUpMessage
		} else {
			answers.Approvals[call.ID] = runner.Approval{Approved: false, Message: givenUpMessage, By: "compose batch"}
		}
	}
	// With no plan, the run closes the calls and calls nothing.
	_, err = b.Host.Run(ctx, nil, session.Request{
		Request:  runner.Request{Mode: runner.ModeResume, Answers: answers},
		Session:  name,
		SpecPath: b.SpecPath,
	})
	return err
}

// endOpenRun cancels the session's run that was interrupted or is queued, if it has one.
func (b *Batch) endOpenRun(ctx context.Context, name string) error {
	open, err := b.Host.Runs(ctx, session.RunFilter{Session: name, Open: true})
	if err != nil || len(open) == 0 {
		return err
	}
	run := open[0]
	if run.Held {
		return runner.Errorf(runner.CodeConflict, "another process is running it; try again once that has ended")
	}
	if err := b.Host.Cancel(ctx, run.ID); err != nil {
		return err
	}
	result, err := b.Host.Execute(ctx, nil, run.ID, runner.Request{})
	if result != nil && result.Status == runner.Cancelled {
		return nil
	}
	return err
}

// warnOfRemovedRows names the suspended rows that have left the file and still
// wait. Such a row may be back under another id, and would then make its call twice.
func (b *Batch) warnOfRemovedRows(ctx context.Context, lines map[key]*line, inFile map[key]bool) error {
	if b.NoStore || b.Disposable {
		return nil
	}
	var removed problems
	for id, l := range lines {
		if inFile[id] || l.Status != runner.Suspended {
			continue
		}
		waiting, err := b.Host.Pending(ctx, session.PendingFilter{Session: l.Session, Limit: 1})
		if err != nil && !errors.Is(err, session.ErrNotFound) {
			return err
		}
		if len(waiting) > 0 {
			removed.add("the row %s, in the session %s", shownID(l.ID), l.Session)
		}
	}
	if removed.count > 0 {
		b.warn(fmt.Sprintf("these rows are not in %s, but their calls still wait:\n%s\n"+
			`If one is back under another id, its call can be approved twice. "compose resume --session SESSION --deny all" denies them.`, b.Rows, &removed))
	}
	return nil
}

// shownID returns a row's id for a message.
func shownID(id []byte) string { return text.Line(string(id), 80) }
