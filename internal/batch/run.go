package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/snapshot"
)

const (
	// grace is how long the calls in flight have to end after an interruption.
	grace = 5 * time.Second
	// rateLimitRounds is how often a row goes on after its model has given up on a rate limit.
	rateLimitRounds = 5
)

// Run runs the rows that are left. Its error says why it stopped before their
// end; the same batch, opened again, goes on from there.
//
// When ctx is done nothing new starts, and calls in flight are cancelled only
// after a while, since a tool that is cut leaves its row waiting for a person.
func (b *Batch) Run(ctx context.Context) error {
	running, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		b.stop(context.Canceled)
		time.AfterFunc(grace, cancel)
	})()
	b.spend(llm.Usage{})
	var workers sync.WaitGroup
	err := b.source.each(ctx, func(w *row) bool {
		if digest, left := b.todo[w.key]; !left {
			return len(b.todo) > 0
		} else if digest != b.source.digest(w) || !b.pace.enter(b.halt) {
			return false
		}
		delete(b.todo, w.key)
		workers.Go(func() {
			defer b.pace.leave()
			if err := b.runRow(running, w); err != nil {
				b.stop(err)
			}
		})
		return true
	})
	workers.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.tally.Done() < b.tally.Total {
		return cmp.Or(b.stopped, err, fmt.Errorf("%s changed while the batch ran", b.Rows))
	}
	return b.out.file.Sync()
}

// stop pauses every run at its next point of rest.
func (b *Batch) stop(reason error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.stopped == nil {
		b.stopped = reason
		close(b.halt)
	}
}

func (b *Batch) spend(used llm.Usage) {
	b.mu.Lock()
	b.tally.Usage = b.tally.Usage.Add(used)
	cost := b.tally.Usage.Cost
	b.mu.Unlock()
	if b.MaxCost != nil && (b.MaxCost.IsZero() || cost != nil && cost.GreaterThanOrEqual(*b.MaxCost)) {
		b.stop(runner.Errorf(runner.CodeLimitExceeded, "the batch reached --max-cost %s", b.MaxCost))
	}
}

// follow keeps the batch's accounts, and holds a model call back while there is a rate limit.
func (b *Batch) follow(e runner.Event) {
	switch data := e.Data.(type) {
	case *runner.ModelStarted:
		b.pace.wait(b.halt)
	case *runner.ModelRetried:
		if data.Code == llm.CodeRateLimit {
			b.pace.slow(time.Duration(data.WaitMS) * time.Millisecond)
		}
	case *runner.ModelFinished:
		if b.spend(data.Usage); data.Error == "" {
			b.pace.quicken()
		}
	case *runner.Warning:
		b.warn(data.Message)
	}
}

// history returns the runs of a row that have started, the newest first.
func (b *Batch) history(ctx context.Context, name string) ([]session.Run, error) {
	if b.NoStore || !b.out.resumed {
		return nil, nil
	}
	runs, err := b.Host.Runs(ctx, session.RunFilter{Session: name})
	return slices.DeleteFunc(runs, func(r session.Run) bool { return r.Events == 0 }), err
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

// passing reports whether a run ended for a reason that is not its row's.
func passing(result *runner.Result) bool {
	return result.Status == runner.Cancelled || result.Error != nil && slices.Contains(
		[]runner.Code{llm.CodeAuth, llm.CodeQuota, llm.CodeRateLimit}, result.Error.Code)
}

// runRow takes a row from wherever its session stands to its line. Its error stops the batch.
func (b *Batch) runRow(ctx context.Context, w *row) error {
	name := b.sessionOf(b.source.digest(w))
	runs, err := b.history(ctx, name)
	if err != nil {
		return err
	}
	var used llm.Usage // by the runs that have ended
	for _, run := range runs {
		used = used.Add(run.Usage)
	}
	req := runner.Request{Mode: runner.ModeResume}
	if len(runs) == 0 {
		if req, err = b.source.request(w); err != nil {
			return b.finish(w, name, runner.Refused(refusal(err)), used)
		}
	} else if !runs[0].Ended.IsZero() {
		last, err := b.Host.Result(ctx, runs[0].ID)
		if err != nil {
			return err
		} else if !passing(last) && (last.Status != runner.Failed || !b.RetryFailed) {
			return b.finish(w, name, last, used)
		}
	}
	result, err := b.drive(ctx, name, req, &used)
	if result == nil {
		return err
	}
	return b.finish(w, name, result, used)
}

// drive makes a row's runs, and adds up their usage. With no result the row is left unfinished.
func (b *Batch) drive(ctx context.Context, name string, req runner.Request, used *llm.Usage) (*runner.Result, error) {
	if b.NoStore {
		req.Snapshot = snapshot.Start(name)
	}
	for round := 0; ; round++ {
		req.OnEvent, req.Pause = b.follow, b.halt
		result, err := b.Host.Run(ctx, b.Plan, session.Request{Request: req, Session: name, SpecPath: b.SpecPath})
		if result == nil {
			result = runner.Refused(err)
		}
		*used = used.Add(result.Usage)
		switch {
		case result.Status == runner.Running, result.Status == runner.Cancelled && ctx.Err() != nil:
			return nil, nil
		case result.Error == nil:
			return result, nil
		}
		switch result.Error.Code {
		case llm.CodeAuth, llm.CodeQuota, runner.CodeStoreError, runner.CodeConflict:
			return nil, result.Error
		case llm.CodeRateLimit:
			if round == rateLimitRounds { // it may be too large for the limit, and must not hold up the rest
				return result, nil
			}
		default:
			return result, nil
		}
		delay := time.Second << round
		if limit, ok := errors.AsType[*llm.Error](err); ok && limit.RetryAfter > 0 {
			delay = limit.RetryAfter
		}
		if b.pace.slow(delay); !b.pace.wait(b.halt) {
			return nil, nil
		}
		req = runner.Request{Mode: runner.ModeResume, Snapshot: result.Snapshot}
	}
}

// finish writes a row's line, whose usage is that of all the row's runs.
func (b *Batch) finish(w *row, name string, result *runner.Result, used llm.Usage) error {
	total := *result
	total.Session, total.Usage = name, used
	b.mu.Lock()
	defer b.mu.Unlock()
	l := line{w.id, &total}
	if err := b.out.write(l); err != nil {
		return err
	}
	b.note(l)
	return nil
}
