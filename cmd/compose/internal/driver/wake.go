package driver

import (
	"context"
	"slices"
	"time"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/internal/lockedfile"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/snapshot"
)

// Between the driver's runs a session does not stand still. Messages arrive, times come,
// and a worker may make runs of its own. This file keeps up with that.

const (
	// PollInterval is how often the store is asked for news of a session.
	PollInterval = 250 * time.Millisecond
	// takeOverAfter is how long a run that nobody holds is left to a worker.
	takeOverAfter = 2 * time.Second
	// runsAtOnce is how many of a session's runs are listed in one query.
	runsAtOnce = 20
)

// storedName returns the session's name in the store, or "" if it has none.
func (d *Driver) storedName() string {
	if d.Last != nil && !d.NoStore {
		return d.Last.Session
	}
	return d.Session
}

// Load reads the session into Last. It marks the runs that have ended or were interrupted as
// seen, so that they are not later shown as new.
func (d *Driver) Load(ctx context.Context) (err error) {
	if d.File != "" {
		d.Last, err = snapshot.ReadFile(d.File)
	} else {
		d.Last, err = d.Host.Snapshot(ctx, d.Session)
	}
	if err != nil || d.NoStore {
		return err
	}
	runs, err := d.Host.Runs(ctx, session.RunFilter{Session: d.storedName(), Limit: 2, OmitRequest: true})
	for _, run := range runs {
		isInterrupted := run.Status == runner.Running && !run.Held // it is for the person to resume that
		if !run.Ended.IsZero() || isInterrupted {
			d.seen = max(d.seen, run.Number)
		}
	}
	return err
}

// nextRun returns the oldest run that the caller does not know of, or nil.
func (d *Driver) nextRun(ctx context.Context) (*session.Run, error) {
	if d.storedName() == "" {
		return nil, nil
	}
	var next *session.Run
	filter := session.RunFilter{Session: d.storedName(), Limit: runsAtOnce, OmitRequest: true}
	for {
		runs, err := d.Host.Runs(ctx, filter)
		for i := range runs {
			if runs[i].Number <= d.seen || slices.Contains(d.driven, runs[i].ID) {
				return next, nil
			}
			next = &runs[i]
		}
		if err != nil || len(runs) < runsAtOnce {
			return next, err
		}
		filter.Before = next.Number
	}
}

// HasNews reports whether [Driver.CatchUp] has something to do that needs no waiting for
// another process.
func (d *Driver) HasNews(ctx context.Context) bool {
	run, _ := d.nextRun(ctx) // after an error the next look may do better
	if run != nil {
		return !run.Held
	}
	return d.isDue(ctx)
}

// isDue reports whether a time has come, or a message that no run has looked at.
func (d *Driver) isDue(ctx context.Context) bool {
	if d.Last != nil && (slices.ContainsFunc(d.Last.Deferred, isOver) || slices.ContainsFunc(d.Last.BackgroundCalls, isOver)) {
		return true
	}
	if d.storedName() == "" {
		return false
	}
	unread, _ := d.Host.Unread(ctx, session.UnreadFilter{Session: d.storedName()}) // as in HasNews
	return len(unread) > 0
}

// CatchUp takes the session one run further, if there is news. It shows the events of the
// next run that another process has made, and waits for its end. If there is none, it makes
// the run that takes the messages and the times that have come.
//
// It reports false if there was nothing to do.
func (d *Driver) CatchUp(ctx context.Context, listen func(runner.Event)) (Outcome, bool) {
	run, err := d.nextRun(ctx)
	if err != nil {
		return Outcome{Err: err}, true
	}
	if run != nil {
		return d.follow(ctx, run, listen), true
	}
	if !d.isDue(ctx) {
		return Outcome{}, false
	}

	outcome := d.Drive(ctx, session.Request{Request: runner.Request{Mode: runner.ModeWake, OnEvent: listen}})
	if outcome.Result != nil {
		return outcome, true
	}
	if run, _ := d.nextRun(ctx); run != nil { // another process was first
		return d.follow(ctx, run, listen), true
	}
	return outcome, runner.AsError(outcome.Err).Reason != runner.ReasonNothingDue
}

// follow shows another process's run to its end. If no process holds that, it takes it over.
func (d *Driver) follow(ctx context.Context, run *session.Run, listen func(runner.Event)) Outcome {
	shown := 0
	lastHeld := time.Now()
	for {
		events, err := d.Host.Events(ctx, run.ID, shown, 0)
		if err != nil {
			return Outcome{Err: err}
		}
		for _, e := range events {
			shown = e.Seq
			listen(e)
			if result, isLast := e.Data.(*runner.Result); isLast {
				return d.moveTo(ctx, run, endOf(result))
			}
		}

		if !pause(ctx, PollInterval) {
			return Outcome{Err: ctx.Err()}
		}
		run, err = d.Host.Find(ctx, run.ID)
		if err != nil {
			return Outcome{Err: err}
		}
		if run.Held || !run.Ended.IsZero() {
			lastHeld = time.Now()
		}
		if time.Since(lastHeld) < takeOverAfter {
			continue
		}
		req := runner.Request{OnEvent: listen}
		outcome := d.attend(ctx, &req, func(ctx context.Context) (*runner.Result, error) {
			return d.Host.TryExecute(ctx, d.Plan, run, req)
		})
		if outcome.Result != nil || runner.AsError(outcome.Err).Code != runner.CodeConflict {
			return d.moveTo(ctx, run, outcome)
		}
	}
}

// endOf returns the outcome that the process which made a run has had.
func endOf(result *runner.Result) Outcome {
	switch {
	case result.Error != nil:
		return Outcome{Result: result, Err: result.Error}
	case result.Status == runner.Cancelled:
		return Outcome{Result: result, Err: context.Canceled}
	}
	return Outcome{Result: result}
}

// moveTo notes that the caller knows of a run, and reads the session as it is now.
func (d *Driver) moveTo(ctx context.Context, run *session.Run, outcome Outcome) Outcome {
	d.seen = run.Number
	latest, err := d.Host.Snapshot(context.WithoutCancel(ctx), run.Session)
	if err == nil {
		d.Last = latest
		err = d.updateFile()
	}
	if err != nil {
		outcome.Err = runner.Errorf(runner.CodeStoreError, "%w", err)
	}
	return outcome
}

// updateFile keeps the snapshot file, if there is one, from going stale.
func (d *Driver) updateFile() error {
	if d.File == "" {
		return nil
	}
	file, err := lockedfile.Open(d.File)
	if err != nil {
		return err
	}
	defer file.Close()
	old, _ := snapshot.ReadFile(file.Path()) // one that cannot be read has nothing to lose
	if old != nil && (old.Session != d.Last.Session || old.Revision >= d.Last.Revision) {
		return nil // another command has written it
	}
	return file.Replace(d.Last.Marshal)
}

// HasNearTimer reports whether a session with this status and these calls in the background
// has nothing to do but wait for a timer that is within Wait.
func (d *Driver) HasNearTimer(status runner.Status, background []runner.DeferredCall) bool {
	return d.Plan != nil && status == runner.Succeeded && d.hasNearTime(background)
}

// SitOutTimers goes on from an outcome, for as long as runs succeed and leave a timer that is
// near enough. It returns the last outcome. Its result also has the usage and the files of
// the earlier ones, and their outputs as earlier answers. The zero outcome stands for a session
// that has such a timer already.
//
// If ctx ends between two runs, the outcome has that error beside the last result.
func (d *Driver) SitOutTimers(ctx context.Context, outcome Outcome, listen func(runner.Event)) Outcome {
	isAnnounced := false
	for outcome.Err == nil && !outcome.Stored {
		// The result decides, since Last may be ahead of the runs that have been shown.
		if last := outcome.Result; last != nil && !d.HasNearTimer(last.Status, last.BackgroundCalls) {
			break
		}
		if !isAnnounced && terminal.IsTerminal(d.Notes) {
			terminal.Line(d.Notes, terminal.Faint, "Waiting for a timer. Ctrl-C leaves it set.")
		}
		next, hadNews := d.CatchUp(ctx, listen)
		isAnnounced = !hadNews
		switch {
		case hadNews && next.Result == nil:
			outcome.Err = next.Err
		case hadNews:
			next.Result = joined(outcome.Result, next.Result)
			outcome = next
		case !pause(ctx, PollInterval):
			outcome.Err = ctx.Err()
		}
	}
	return outcome
}

// joined returns a result that also stands for an earlier one, which may be nil.
func joined(earlier, later *runner.Result) *runner.Result {
	if earlier == nil {
		return later
	}
	both := *later
	both.EarlierAnswers = slices.Clip(earlier.EarlierAnswers)
	if earlier.Status == runner.Succeeded {
		both.EarlierAnswers = append(both.EarlierAnswers, earlier.Text())
	}
	both.EarlierAnswers = append(both.EarlierAnswers, later.EarlierAnswers...)
	both.Usage = earlier.Usage.Add(later.Usage)
	both.RetrievalUsage = earlier.RetrievalUsage.Add(later.RetrievalUsage)
	both.Files = append(slices.Clip(earlier.Files), later.Files...)
	return &both
}
