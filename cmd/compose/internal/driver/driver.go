// Package driver has the loop that run, resume and chat share: make a run, ask a
// person for what it waits for, and resume it with the answers.
package driver

import (
	"cmp"
	"context"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/snapshot"
)

// A Driver carries one session on. It is not safe for concurrent use.
type Driver struct {
	Host     *session.Host
	NoStore  bool             // the host has none
	Plan     *compositor.Plan // nil if calls are only to be closed
	SpecPath string

	// Session or File says where the session is kept, and follows it into a fork.
	// With neither, Last alone carries it from run to run.
	Session, File string
	// Last is the session as the last run left it, or nil.
	Last *snapshot.Snapshot
	// AllowDrift holds until a request is accepted. What is approved at the terminal
	// afterwards must be what was shown there.
	AllowDrift bool

	// Ask gets a person's answers to some of the calls, and reports false if the
	// person broke off. If it is nil, nobody is asked.
	Ask func(ctx context.Context, calls []runner.DeferredCall) (runner.Answers, bool)
}

// An Outcome is how the last run of [Driver.Drive] ended.
type Outcome struct {
	// Result and Err are those of [session.Host.Run]. Result is nil after a refusal.
	Result *runner.Result
	Err    error
	// Stored says that nothing ran, and that the result is an earlier run's.
	Stored bool
	// Usage and RetrievalUsage are those of all the runs.
	Usage, RetrievalUsage llm.Usage
}

// Drive makes a request, and resumes the session for as long as it is suspended and
// gets answers. The request's OnEvent is given the events of all these runs.
func (d *Driver) Drive(ctx context.Context, req session.Request) Outcome {
	outcome := Outcome{Stored: true}
	listener := req.OnEvent
	onEvent := func(e runner.Event) {
		if !e.Terminal() {
			outcome.Stored = false
		}
		listener(e)
	}
	asking := d.Ask != nil && d.Plan != nil
	for {
		req.OnEvent = onEvent
		result, err := d.run(ctx, req)
		outcome.Result = result
		outcome.Err = err
		if result == nil {
			return outcome
		}
		outcome.Usage = outcome.Usage.Add(result.Usage)
		outcome.RetrievalUsage = outcome.RetrievalUsage.Add(result.RetrievalUsage)

		// The calls of a stored result may have been answered since.
		if !asking || outcome.Stored || err != nil || result.Status != runner.Suspended {
			return outcome
		}
		var answers runner.Answers
		answers, asking = d.Ask(ctx, result.Deferred)
		if answers.IsZero() {
			return outcome
		}
		req = session.Request{Request: runner.Request{Mode: runner.ModeResume, Answers: answers}}
	}
}

// run makes one run, and notes where the session is afterwards.
func (d *Driver) run(ctx context.Context, req session.Request) (*runner.Result, error) {
	req.Session = d.Session
	req.File = d.File
	req.SpecPath = d.SpecPath
	req.AllowDrift = d.AllowDrift
	if d.File == "" && (d.Session == "" || d.NoStore) {
		req.Snapshot = d.Last
	}
	result, err := d.Host.Run(ctx, d.Plan, req)
	if result == nil {
		return nil, err
	}
	d.AllowDrift = false
	d.Last = cmp.Or(result.Snapshot, d.Last)
	if d.File != "" {
		d.File = cmp.Or(req.Fork, d.File)
	} else if !d.NoStore {
		d.Session = result.Session
	}
	return result, err
}
