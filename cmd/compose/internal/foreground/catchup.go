package foreground

import (
	"context"
	"slices"
	"time"

	"github.com/compose/compose/internal/lockedfile"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/snapshot"
)

// Between the controller's runs a session does not stand still. Messages arrive, times come,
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
func (c *Controller) storedName() string {
	if c.Last != nil && !c.NoStore {
		return c.Last.Session
	}
	return c.Session
}

// Load reads the session into Last. It marks the runs that have ended or were interrupted as
// seen, so that they are not later shown as new.
func (c *Controller) Load(ctx context.Context) (err error) {
	if c.File != "" {
		c.Last, err = snapshot.ReadFile(c.File)
	} else {
		c.Last, err = c.Host.Snapshot(ctx, c.Session)
	}
	if err != nil || c.NoStore {
		return err
	}
	runs, err := c.Host.Runs(ctx, session.RunFilter{Session: c.storedName(), Limit: 2, OmitRequest: true})
	for _, run := range runs {
		isInterrupted := run.Status == runner.Running && !run.Held // it is for the person to resume that
		if !run.Ended.IsZero() || isInterrupted {
			c.seen = max(c.seen, run.Number)
		}
	}
	return err
}

// nextRun returns the oldest run that the caller does not know of, or nil.
func (c *Controller) nextRun(ctx context.Context) (*session.Run, error) {
	if c.storedName() == "" {
		return nil, nil
	}
	var next *session.Run
	filter := session.RunFilter{Session: c.storedName(), Limit: runsAtOnce, OmitRequest: true}
	for {
		runs, err := c.Host.Runs(ctx, filter)
		for i := range runs {
			if runs[i].Number <= c.seen || slices.Contains(c.made, runs[i].ID) {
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

// HasNews reports whether [Controller.CatchUp] has something to do that needs no waiting for
// another process.
func (c *Controller) HasNews(ctx context.Context) bool {
	run, _ := c.nextRun(ctx) // after an error the next look may do better
	if run != nil {
		return !run.Held
	}
	return c.isDue(ctx)
}

// isDue reports whether a time has come, or a message that no run has looked at.
func (c *Controller) isDue(ctx context.Context) bool {
	if c.Last != nil && (slices.ContainsFunc(c.Last.Deferred, isOver) || slices.ContainsFunc(c.Last.BackgroundCalls, isOver)) {
		return true
	}
	if c.storedName() == "" {
		return false
	}
	unread, _ := c.Host.Unread(ctx, session.UnreadFilter{Session: c.storedName()}) // as in HasNews
	return len(unread) > 0
}

// CatchUp takes the session one run further, if there is news. It shows the events of the
// next run that another process has made, and waits for its end. If there is none, it makes
// the run that takes the messages and the times that have come.
//
// It reports false if there was nothing to do.
func (c *Controller) CatchUp(ctx context.Context, listen func(runner.Event)) (Outcome, bool) {
	run, err := c.nextRun(ctx)
	if err != nil {
		return Outcome{Err: err}, true
	}
	if run != nil {
		return c.follow(ctx, run, listen), true
	}
	if !c.isDue(ctx) {
		return Outcome{}, false
	}

	outcome := c.Run(ctx, session.Request{Request: runner.Request{Mode: runner.ModeWake, OnEvent: listen}})
	if outcome.Result != nil {
		return outcome, true
	}
	if run, _ := c.nextRun(ctx); run != nil { // another process was first
		return c.follow(ctx, run, listen), true
	}
	return outcome, runner.AsError(outcome.Err).Reason != runner.ReasonNothingDue
}

// follow shows another process's run to its end. If no process holds that, it takes it over.
func (c *Controller) follow(ctx context.Context, run *session.Run, listen func(runner.Event)) Outcome {
	shown := 0
	lastHeld := time.Now()
	for {
		events, err := c.Host.Events(ctx, run.ID, shown, 0)
		if err != nil {
			return Outcome{Err: err}
		}
		for _, e := range events {
			shown = e.Seq
			listen(e)
			if result, isLast := e.Data.(*runner.Result); isLast {
				return c.moveTo(ctx, run, endOf(result))
			}
		}

		if !pause(ctx, PollInterval) {
			return Outcome{Err: ctx.Err()}
		}
		run, err = c.Host.Find(ctx, run.ID)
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
		outcome := c.attend(ctx, &req, func(ctx context.Context) (*runner.Result, error) {
			return c.Host.TryExecute(ctx, c.Plan, run, req)
		})
		if outcome.Result != nil || runner.AsError(outcome.Err).Code != runner.CodeConflict {
			return c.moveTo(ctx, run, outcome)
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
func (c *Controller) moveTo(ctx context.Context, run *session.Run, outcome Outcome) Outcome {
	c.seen = run.Number
	latest, err := c.Host.Snapshot(context.WithoutCancel(ctx), run.Session)
	if err == nil {
		c.Last = latest
		err = c.updateFile()
	}
	if err != nil {
		outcome.Err = runner.Errorf(runner.CodeStoreError, "%w", err)
	}
	return outcome
}

// updateFile keeps the snapshot file, if there is one, from going stale.
func (c *Controller) updateFile() error {
	if c.File == "" {
		return nil
	}
	file, err := lockedfile.Open(c.File)
	if err != nil {
		return err
	}
	defer file.Close()
	old, _ := snapshot.ReadFile(file.Path()) // one that cannot be read has nothing to lose
	if old != nil && (old.Session != c.Last.Session || old.Revision >= c.Last.Revision) {
		return nil // another command has written it
	}
	return file.Replace(c.Last.Marshal)
}
