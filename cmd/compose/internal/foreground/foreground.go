// Package foreground has what run, resume and chat share: it makes a run, keeps that open
// while a person answers or a time draws near, and goes on when something is due.
package foreground

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/compose/compose/cmd/compose/internal/runclock"
	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/attended"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/snapshot"
)

// A Controller makes the runs of one session for a command that stays with it. It is not safe
// for concurrent use.
type Controller struct {
	Host     *session.Host
	NoStore  bool             // the host has none
	Plan     *compositor.Plan // nil if calls are only to be closed
	SpecPath string

	// Session or File says where the session is kept, and follows it into a fork.
	// With neither, Last alone carries it from run to run.
	Session, File string
	// Last is the session as the last run left it, or nil.
	Last *snapshot.Snapshot
	// AllowDrift holds until a request is accepted.
	AllowDrift bool
	// Wait is how far away a time may be for the controller to wait for it.
	Wait time.Duration

	// Asks says that a person at the terminal answers questions and approvals.
	Asks  bool
	In    io.Reader
	Notes io.Writer // for the forms
	// Standing has the tools that this person has approved until they leave.
	Standing terminal.StandingApprovals

	// The caller knows of these runs of the session, and of all before them.
	seen int64    // by its Number
	made []string // by their ids, which saves asking the store for their numbers
}

// An Outcome is how a run ended.
type Outcome struct {
	// Result and Err are those of [session.Host.Run]. Result is nil after a refusal.
	Result *runner.Result
	Err    error
	// Stored says that nothing ran, and that the result is an earlier run's.
	Stored bool
}

// Run makes a request. Its run stays open while a person is asked, and while it waits
// for a time that is near enough. The request must have an OnEvent.
func (c *Controller) Run(ctx context.Context, req session.Request) Outcome {
	req.Session = c.Session
	req.File = c.File
	req.SpecPath = c.SpecPath
	req.AllowDrift = c.AllowDrift
	if c.File == "" && (c.Session == "" || c.NoStore) {
		req.Snapshot = c.Last
	}
	outcome := c.attend(ctx, &req.Request, func(ctx context.Context) (*runner.Result, error) { return c.Host.Run(ctx, c.Plan, req) })
	result := outcome.Result
	if result == nil {
		return outcome
	}

	c.AllowDrift = false
	c.Last = cmp.Or(result.Snapshot, c.Last)
	if c.File != "" {
		c.File = cmp.Or(req.Fork, c.File)
	} else if !c.NoStore {
		c.Session = result.Session
	}
	c.made = append(c.made, result.RunID)
	return outcome
}

// Leave lets go of the session, so that the next request starts a new one.
func (c *Controller) Leave() {
	c.Session = ""
	c.Last = nil
	c.seen = 0
	c.made = nil
}

// attend gives a request an attendant, and calls run, which makes the request.
func (c *Controller) attend(ctx context.Context, req *runner.Request, run func(context.Context) (*runner.Result, error)) Outcome {
	a := newAttendant(ctx, c, req.OnEvent)
	defer a.leave()
	outcome := Outcome{Stored: true}
	req.OnEvent = func(e runner.Event) {
		if !e.Terminal() {
			outcome.Stored = false
		}
		a.show(e)
	}
	req.Now = runclock.New()
	if c.Plan != nil && (c.Asks || c.Wait > 0) {
		req.OnIdle = a.await
	}
	if c.Asks {
		ctx = attended.With(ctx)
	}
	outcome.Result, outcome.Err = run(ctx)
	return outcome
}
