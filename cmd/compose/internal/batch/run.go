package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/compose/compose/cmd/compose/internal/runclock"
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
		t, left := b.todo[w.key]
		if !left {
			return len(b.todo) > 0
		}
		if t.digest != b.source.digest(w) || !b.pace.enter(b.halt) {
			return false
		}
		delete(b.todo, w.key)
		workers.Go(func() {
			defer b.pace.leave()
			if err := b.runRow(running, w, t); err != nil {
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
	cost := b.SpentElsewhere
	if own := b.tally.Usage.Cost; own != nil {
		cost = cost.Add(*own)
	}
	b.mu.Unlock()
	if b.MaxCost != nil && cost.GreaterThanOrEqual(*b.MaxCost) {
		b.stop(runner.Errorf(runner.CodeLimitExceeded, "the batch reached --max-cost %s", b.MaxCost))
	}
}

// follow keeps the batch's accounts. It also tells the pace of the rate limits that
// a model meets and retries within one call, which middleware does not see.
func (b *Batch) follow(e runner.Event) {
	switch data := e.Data.(type) {
	case *runner.ModelRetried:
		if data.Code == llm.CodeRateLimit {
			b.pace.slow(time.Duration(data.WaitMS) * time.Millisecond)
		}
	case *runner.ModelFinished:
		b.spend(data.Usage)
	case *runner.Warning:
		b.warn(data.Message)
	}
}

// passing reports whether a run ended for a reason that is not its row's.
func passing(result *runner.Result) bool {
	return result.Status == runner.Cancelled || result.Error != nil && slices.Contains(
		[]runner.Code{llm.CodeAuth, llm.CodeQuota, llm.CodeRateLimit}, result.Error.Code)
}

// A rowRun takes one row from wherever its session stands to its line.
type rowRun struct {
	*Batch
	row      *row
	observer RowObserver // or nil
	// entry is the row's in the ledger. Its origin becomes this command's when a run starts.
	entry entry
	begun bool // the ledger has the entry
	// What the row's runs that have ended have used.
	usage, retrieval llm.Usage
}

// runRow gives a row its line, unless the batch is stopped first. Its error stops the batch.
func (b *Batch) runRow(ctx context.Context, w *row, t task) error {
	r := &rowRun{Batch: b, row: w}
	if b.Observe != nil {
		r.observer = b.Observe()
	}
	r.entry, r.begun = b.ledger.entries[w.key]
	if !r.begun {
		r.entry = entry{Row: w.key, Session: t.session, origin: b.origin}
	}
	if t.pruned != nil {
		r.add(t.pruned)
		return r.finish(t.pruned)
	}
	results, err := r.earlierResults(ctx)
	if err != nil {
		return err
	}
	req := runner.Request{Mode: runner.ModeResume}
	switch {
	case len(results) == 0, !b.settled(results[0]) && b.lacksPrompt(ctx, results):
		req, err = b.source.request(w)
		if err != nil {
			return r.finish(runner.Refused(refusal(err)))
		}
	case b.canWake(ctx, results[0]):
		req.Mode = runner.ModeWake
	case b.settled(results[0]):
		return r.finish(results[0])
	}
	result, err := r.drive(ctx, req)
	if result == nil {
		return err
	}
	if result.Error != nil && result.Error.Reason == runner.ReasonNothingDue { // its message is held
		return r.finish(results[0])
	}
	return r.finish(result)
}

// lacksPrompt reports whether all the runs of a row ended before its session had the prompt, as
// when a guardrail blocks that or is interrupted. There is then nothing to resume.
func (b *Batch) lacksPrompt(ctx context.Context, results []*runner.Result) bool {
	for _, result := range results {
		if result.Status != runner.Failed && result.Status != runner.Cancelled {
			return false
		}
	}
	saved, err := b.Host.Snapshot(ctx, results[0].Session) // after an error, the resume reports it
	return err == nil && len(saved.Messages) == 0 && saved.Flow == nil
}

// settled reports whether a stored result is its row's as it stands.
func (b *Batch) settled(last *runner.Result) bool {
	switch {
	case last.Status == runner.Running || last.Status == session.Queued || passing(last):
		return false
	case last.Status == runner.Failed:
		return !b.RetryFailed
	}
	return true
}

// earlierResults returns those of the row's runs, the newest first, and adds up their usage.
func (r *rowRun) earlierResults(ctx context.Context) ([]*runner.Result, error) {
	runs, err := r.history(ctx, r.entry.Session)
	if err != nil {
		return nil, err
	}
	results := make([]*runner.Result, len(runs))
	for i, run := range runs {
		results[i], err = r.Host.Result(ctx, run.ID)
		if err != nil {
			return nil, err
		}
		if !run.Ended.IsZero() { // one that is recovered reports all of its usage again
			r.add(results[i])
		}
	}
	return results, r.replay(ctx, runs)
}

func (r *rowRun) add(result *runner.Result) {
	r.usage = r.usage.Add(result.Usage)
	r.retrieval = r.retrieval.Add(result.RetrievalUsage)
}

// drive makes the row's runs. With no result the row is left unfinished.
func (r *rowRun) drive(ctx context.Context, req runner.Request) (*runner.Result, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// The run waits for its first event to be handled, which is in the store by then.
	var once sync.Once
	enter := func(runID string) {
		if err := r.begin(runID); err != nil {
			r.stop(err)
			cancel()
		}
	}
	if r.NoStore {
		req.Snapshot = snapshot.Start(r.entry.Session)
	}
	for round := 0; ; round++ {
		req.Pause = r.halt
		req.AllowDrift = r.AllowDrift
		req.Middleware = []runner.Middleware{r.pace.middleware(r.halt)}
		req.OnEvent = func(e runner.Event) {
			once.Do(func() { enter(e.RunID) })
			r.follow(e)
			if r.observer != nil {
				r.observer.Follow(e)
			}
		}
		req.Now = runclock.New()
		if r.observer != nil {
			r.observer.Prepare(&req)
		}
		result, err := r.Host.Run(ctx, r.Plan, session.Request{Request: req, Session: r.entry.Session, SpecPath: r.SpecPath})
		if result == nil {
			result = runner.Refused(err)
		}
		r.add(result)
		switch {
		case result.Status == runner.Running, result.Status == runner.Cancelled && ctx.Err() != nil:
			return nil, nil
		case result.Error == nil:
			return result, nil
		}
		switch result.Error.Code {
		case llm.CodeAuth, llm.CodeQuota, runner.CodeStoreError, runner.CodeConflict, runner.CodeSpecDrift, runner.CodePendingCalls:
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
		r.pace.slow(delay)
		if !r.pace.wait(r.halt, ctx.Done()) {
			return nil, nil
		}
		req = runner.Request{Mode: runner.ModeResume, Snapshot: result.Snapshot}
	}
}

func (r *rowRun) begin(runID string) error {
	r.entry.Run = runID
	r.entry.ID = shownID(r.row.id)
	r.entry.origin = r.origin
	r.entry.Unstored = r.NoStore
	r.begun = true
	return r.ledger.addDurably(r.entry)
}

// finish writes the row's line, whose usage is that of all the row's runs.
func (r *rowRun) finish(result *runner.Result) error {
	total := *result
	total.Session = r.entry.Session
	total.Usage = r.usage
	total.RetrievalUsage = r.retrieval
	l := line{ID: r.row.id, Result: &total, Spec: r.entry.Spec, Model: r.entry.Model, SpecDigest: r.entry.Digest}
	if r.observer != nil {
		l.Notes = r.observer.Notes()
	}
	if err := r.write(l); err != nil {
		return err
	}
	if !r.begun || !final(l.Status) {
		return nil
	}
	// The ledger must not outlast a loss of power with word of a line that does not.
	if err := r.out.file.Sync(); err != nil {
		return err
	}
	r.entry.Finished = true
	return r.ledger.add(r.entry)
}

func (b *Batch) write(l line) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.out.write(l); err != nil {
		return err
	}
	b.note(l)
	return nil
}
