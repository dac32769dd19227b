package batch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

var errPruned = &runner.Error{
	Code:    runner.CodeInvalidRequest,
	Reason:  session.ReasonPruned,
	Message: "the row's session was pruned before the output had its result, so its outcome is not known",
}

// decide says what becomes of a row that has a past. A row that may have had an
// effect starts anew only if a person has asked for that.
func (b *Batch) decide(ctx context.Context, w *row, p past) (action, error) {
	if !b.namedFor(p.Session, w) || p.line != nil && !b.namedFor(p.line.Session, w) {
		return b.decideEdited(ctx, p)
	}
	if p.has(runner.Succeeded) {
		return keepLine, nil
	}
	runs, err := b.ownHistory(ctx, p.entry)
	switch {
	case err != nil:
		return 0, err
	case len(runs) == 0:
		return b.decideMissing(ctx, p)
	case b.unfinished(p):
		return carryOn, nil
	case runs[0].ID != p.line.RunID && !runs[0].Held: // someone has answered or resumed it
		return carryOn, nil
	case b.canWake(ctx, p.line.Result):
		return carryOn, nil
	}
	return keepLine, nil
}

// canWake reports whether a result is that of a suspended row which has something to go on
// with: a time that has come, or a message. After an error of the store the row stays as it is.
//
// A disposable row is never woken, or its line would depend on when the command is repeated.
func (b *Batch) canWake(ctx context.Context, last *runner.Result) bool {
	if last.Status != runner.Suspended || b.Disposable {
		return false
	}
	due, _ := b.Host.Pending(ctx, session.PendingFilter{Session: last.Session, ExpiresBefore: time.Now(), All: true, Limit: 1})
	if len(due) > 0 {
		return true
	}
	unread, _ := b.Host.Unread(ctx, session.UnreadFilter{Session: last.Session})
	return len(unread) > 0
}

// isPause reports whether a call waits for a time or a signal.
func isPause(call runner.DeferredCall) bool { return !call.Kind.TakesAnswer() }

// has reports whether the row has a line with a status.
func (p past) has(status runner.Status) bool { return p.line != nil && p.line.Status == status }

// unfinished reports whether a row still has to run: it has no line, was cancelled, or has
// failed and failures are to be tried again.
func (b *Batch) unfinished(p past) bool {
	return p.line == nil || p.has(runner.Cancelled) || p.has(runner.Failed) && b.RetryFailed
}

// namedFor reports whether a session was begun with the values that a row has.
func (b *Batch) namedFor(name string, w *row) bool {
	for _, specName := range slices.Concat([]string{"", b.Plan.Spec.Name}, b.ledger.header.SpecNames) {
		if strings.Contains(name, b.source.digestUnder(specName, w).String()) {
			return true
		}
	}
	return false
}

// explainRefusal says why a row is refused. It is empty for any other action.
func (b *Batch) explainRefusal(next action, w *row, p past) string {
	id := shownID(w.id)
	if next == refuseEdited || next == refuseEditedLine {
		if mark := b.earlierMark(p.Session, w); mark != "" {
			return fmt.Sprintf("the row %s was begun with --decimal-mark %s, which reads its numbers differently; "+
				"go on with that mark, or choose another --out to run every row again", id, mark)
		}
	}
	switch {
	case next == refuseEditedLine:
		return fmt.Sprintf("the line of the row %s in %s is for other values, or for another spec; "+
			"to run the row again, delete that line from %[2]s", id, b.Out)
	case next == refuseEdited:
		return fmt.Sprintf("the row %s was begun with other values, in the session %s; put those back to carry it on", id, p.Session)
	case next == refuseElsewhere && p.Unstored:
		return fmt.Sprintf("the row %s was begun with no store, so what it did is not known", id)
	case next == refuseElsewhere:
		return fmt.Sprintf("the row %s was begun in the session %s, which this store does not have; name its store with --store, unless the session was deleted", id, p.Session)
	}
	return ""
}

// earlierMark returns the name of the decimal mark under which a row has the values
// that a session was begun with. It is empty if the mark is not what has changed.
func (b *Batch) earlierMark(sessionName string, w *row) string {
	for mark, name := range map[string]string{".": "point", ",": "comma"} {
		reread := *w
		b.source.readInputs(&reread, mark)
		if reread.err == nil && b.namedFor(sessionName, &reread) && !b.namedFor(sessionName, w) {
			return name
		}
	}
	return ""
}

func (b *Batch) decideEdited(ctx context.Context, p past) (action, error) {
	switch {
	case b.RestartRows:
		return startAnew, nil
	case p.line == nil && p.Finished: // a person has removed its line
		return startAnew, nil
	case p.line == nil || p.has(runner.Suspended):
		return refuseEdited, nil
	case !b.unfinished(p):
		return refuseEditedLine, nil
	case !p.begun || p.Unstored && b.NoStore:
		return startAnew, nil
	}
	harmless, err := b.calledNoTool(ctx, p.entry)
	if harmless {
		return startAnew, nil
	}
	return refuseEdited, err
}

// decideMissing is for a row of whose session the store has no run.
func (b *Batch) decideMissing(ctx context.Context, p past) (action, error) {
	pruned, err := b.wasPruned(ctx, p.Session)
	switch {
	case err != nil:
		return 0, err
	case pruned:
		return b.decidePruned(p), nil
	case !b.unfinished(p):
		return keepLine, nil
	case !p.begun || b.RestartRows:
		return startAnew, nil
	case p.Unstored && b.NoStore:
		b.warn("with no store, the rows that were begun and not finished start anew")
		return startAnew, nil
	}
	return refuseElsewhere, nil
}

func (b *Batch) decidePruned(p past) action {
	switch {
	case p.has(runner.Failed) && !b.RetryFailed:
		return keepLine
	case b.RestartRows:
		return startAnew
	}
	b.warn("rows whose sessions were pruned cannot go on; to run them from the start, add --retry-failed --restart-rows")
	if p.has(runner.Failed) {
		return keepLine
	}
	return reportPruned
}

// history returns the runs of a row that have started, the newest first.
func (b *Batch) history(ctx context.Context, name string) ([]session.Run, error) {
	if b.NoStore || !b.out.existed {
		return nil, nil
	}
	runs, err := b.Host.Runs(ctx, session.RunFilter{Session: name})
	return slices.DeleteFunc(runs, func(r session.Run) bool { return r.Events == 0 }), err
}

// ownHistory is history, but is empty if the row's session was deleted and another has its name.
func (b *Batch) ownHistory(ctx context.Context, row entry) ([]session.Run, error) {
	isOwn, err := b.hasOwnSession(ctx, row)
	if err != nil || !isOwn {
		return nil, err
	}
	return b.history(ctx, row.Session)
}

// hasOwnSession reports whether the session under the row's name is still the one that the row
// began. It looks in the store for the run that the entry names. If the entry names none, or
// there is no store, it assumes so.
func (b *Batch) hasOwnSession(ctx context.Context, row entry) (bool, error) {
	if b.NoStore || row.Run == "" {
		return true, nil
	}
	runs, err := b.Host.Runs(ctx, session.RunFilter{ID: row.Run, OmitRequest: true})
	return len(runs) > 0, err
}

func (b *Batch) wasPruned(ctx context.Context, name string) (bool, error) {
	if b.NoStore {
		return false, nil
	}
	_, err := b.Host.Snapshot(ctx, name)
	if errors.Is(err, session.ErrNotFound) {
		return runner.AsError(err).Reason == session.ReasonPruned, nil
	}
	return false, err
}

// calledNoTool reports whether the store shows that a session never started a
// tool, nor handed a call to someone outside.
func (b *Batch) calledNoTool(ctx context.Context, row entry) (bool, error) {
	runs, err := b.ownHistory(ctx, row)
	if err != nil {
		return false, err
	}
	for _, run := range runs {
		events, err := b.Host.Events(ctx, run.ID, 0, 0)
		if err != nil {
			return false, err
		}
		for _, e := range events {
			switch e.Data.(type) {
			case *runner.ToolStarted, *runner.ToolDeferred:
				return false, nil
			}
		}
	}
	return len(runs) > 0, nil
}

func (b *Batch) usageOf(ctx context.Context, run session.Run) (llm.Usage, error) {
	if !run.Ended.IsZero() {
		return run.Usage, nil
	}
	soFar, err := b.Host.Result(ctx, run.ID)
	if err != nil {
		return llm.Usage{}, err
	}
	return soFar.Usage, nil
}
