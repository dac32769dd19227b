// Package batch runs a spec once for each row of a file.
//
// A row is a session, named for the batch and for what the row asks. So the store
// knows what was done and spent, whatever became of the process, and the output
// is a copy of that. A ledger beside the output lists the rows that were begun,
// so that none starts anew because the row, the spec or the store has changed.
package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/shopspring/decimal"
	"golang.org/x/text/encoding"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

const maxProblems = 20 // that are listed of a file's rows

// Options describe a batch.
type Options struct {
	Plan     *compositor.Plan
	SpecPath string // for a later resume of a row
	Host     *session.Host
	NoStore  bool   // the host has none, so that only the output tells what was done
	Tenant   string // that the host acts in, if any

	Rows, Out   string
	Columns     Columns
	DecimalMark string            // of the numbers in the rows: ".", "," or "" if it is not known
	Encoding    encoding.Encoding // of the rows, unless they have a byte order mark; nil for UTF-8
	Concurrency int
	Limit       int              // only the first rows count; 0 for all
	MaxCost     *decimal.Decimal // of the whole batch, earlier commands included
	RetryFailed bool
	// AllowDrift goes on even if the spec or the model is not that of the earlier rows.
	AllowDrift bool
	// RestartRows starts anew the rows that were begun and cannot be carried on.
	RestartRows bool
	// Disposable says that the output only saves work, and is no record of what was done. A
	// row that has changed, or whose attachments have, then starts anew, and only the lines
	// that stay count towards the cost.
	Disposable bool
	// SpentElsewhere counts towards MaxCost, which other batches share. It may be set until Run.
	SpentElsewhere decimal.Decimal
	// Observe, if set, is called for each row that is to run.
	Observe func() RowObserver

	// Warn is told each distinct warning once.
	Warn func(message string)
}

// Progress counts the rows of a batch, those of earlier commands included.
type Progress struct {
	Total, Succeeded, Failed, Suspended int
	Paused                              int // of the suspended rows, those that wait for a time or a signal
	Background                          int // of the rows that succeeded, those that left calls in the background
	Earlier                             int // were finished before this command
	Usage                               llm.Usage
	RetrievalUsage                      llm.Usage // of the rows that have a line
	Slowed                              bool      // by a rate limit
	FirstFailure                        string    // a row's id and error
}

// Done returns how many rows have a line.
func (p Progress) Done() int { return p.Succeeded + p.Failed + p.Suspended }

func (p *Progress) count(result *runner.Result) {
	switch result.Status {
	case runner.Succeeded:
		p.Succeeded++
		if len(result.BackgroundCalls) > 0 {
			p.Background++
		}
	case runner.Suspended:
		p.Suspended++
		if slices.ContainsFunc(result.Deferred, isPause) {
			p.Paused++
		}
	default:
		p.Failed++
	}
}

// Work is a [Batch], or other work whose progress is shown as a batch's is.
type Work interface {
	Run(context.Context) error
	// Progress may be called while Run is.
	Progress() Progress
}

// A Batch is checked, and holds its output until it is closed.
type Batch struct {
	Options
	source *source
	out    *output
	ledger *ledger
	origin origin       // of the rows that this command runs
	todo   map[key]task // by the key of the row's id
	pace   *pace

	halt    chan struct{} // closed once nothing new may start
	mu      sync.Mutex    // guards what follows, and the output
	stopped error
	tally   Progress
	warned  map[string]bool
}

// Open checks every row, and works out which are left to run. It calls no model
// and no tool, and after an error the output is as it was.
func Open(ctx context.Context, o Options) (_ *Batch, err error) {
	b := &Batch{
		Options: o,
		origin:  originOf(o.Plan),
		todo:    map[key]task{},
		pace:    newPace(o.Concurrency),
		halt:    make(chan struct{}),
		warned:  map[string]bool{},
	}
	b.RestartRows = o.RestartRows || o.Disposable
	b.source, err = openSource(o)
	if err != nil {
		return nil, refusal(err)
	}
	if err := b.prepare(ctx); err != nil {
		b.Close()
		return nil, refusal(err)
	}
	return b, nil
}

func refusal(err error) error {
	if _, coded := errors.AsType[*runner.Error](err); coded || errors.Is(err, context.Canceled) {
		return err
	}
	return runner.Errorf(runner.CodeInvalidRequest, "%w", err)
}

// Close releases the files.
func (b *Batch) Close() {
	b.source.close()
	if b.ledger != nil {
		b.ledger.close()
	}
	if b.out != nil {
		b.out.close()
	}
}

// Progress may be called while the batch runs.
func (b *Batch) Progress() Progress {
	b.mu.Lock()
	defer b.mu.Unlock()
	p := b.tally
	p.Slowed = b.pace.slowed()
	return p
}

func (b *Batch) prepare(ctx context.Context) (err error) {
	rows, _ := b.source.file.Stat()
	if out, err := os.Stat(b.Out); err == nil && os.SameFile(rows, out) {
		return errors.New("--out is the file of rows")
	}
	if err := b.source.findDecimalPoints(ctx); err != nil {
		return err
	}
	digests, err := b.check(ctx)
	if err != nil {
		return err
	}
	b.out, err = claim(b.Out)
	if err != nil {
		return err
	}
	b.ledger, err = readLedger(b.out)
	if err != nil {
		return err
	}
	if err := b.ledger.setTenant(b.Tenant); err != nil {
		return err
	}
	b.tally.Total = len(digests)
	for id, digest := range digests {
		b.todo[id] = task{digest: digest, session: b.sessionOf(digest)}
	}
	if err := b.reconcile(ctx); err != nil {
		return err
	}
	if unused := b.source.unused(); len(unused) > 0 {
		b.warn("these columns are not used: " + text.Line(strings.Join(unused, ", "), 400))
	}
	return b.countUnfinished(ctx)
}

// check validates all the rows. It returns the digests of those within the
// limit, by the keys of their ids.
func (b *Batch) check(ctx context.Context) (map[key]key, error) {
	var wrong problems
	digests := map[key]key{}
	lines := map[key]int{}
	allLackPrompts := true
	err := b.source.each(ctx, func(w *row) bool {
		req, err := b.source.request(w)
		if err == nil {
			err = runner.Validate(b.Plan, req)
			allLackPrompts = allLackPrompts && err != nil && b.lacksOnlyPrompt(req)
		} else {
			allLackPrompts = false
		}
		if first, twice := lines[w.key]; twice && w.err == nil {
			err = fmt.Errorf("the id %s is on line %d too", shownID(w.id), first)
		} else if w.err == nil {
			lines[w.key] = w.line
		}
		if err != nil {
			wrong.add("%s:%d: %s", b.Rows, w.line, text.Line(strings.ReplaceAll(err.Error(), "\n", "; "), 400))
		} else if b.Limit == 0 || len(digests) < b.Limit {
			digests[w.key] = b.source.digest(w)
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	if err := b.source.checkColumns(); err != nil && len(b.source.columns) > 0 { // those of JSON Lines are known only now
		return nil, fmt.Errorf("%s %w", b.Rows, err)
	}
	if wrong.count > 0 && allLackPrompts {
		return nil, fmt.Errorf(`%s has no column of prompts, and the spec gives no message of its own; name one with --prompt-column. Its columns are: %s`, b.Rows, b.source.listColumns())
	}
	if wrong.count > 0 {
		return nil, fmt.Errorf("nothing was run, as some rows are wrong:\n%s", &wrong)
	}
	if len(digests) == 0 {
		return nil, fmt.Errorf("%s has no rows", b.Rows)
	}
	return digests, nil
}

// lacksOnlyPrompt reports whether a request has no prompt, and would be valid with one.
func (b *Batch) lacksOnlyPrompt(req runner.Request) bool {
	if req.Prompt != "" {
		return false
	}
	req.Prompt = "any text"
	return runner.Validate(b.Plan, req) == nil
}

func (b *Batch) sessionOf(digest key) string {
	return b.ledger.batch + "-" + digest.String()
}

// note counts a line. It needs the lock while the batch runs.
func (b *Batch) note(l line) {
	b.tally.count(l.Result)
	b.tally.RetrievalUsage = b.tally.RetrievalUsage.Add(l.RetrievalUsage)
	if l.Error != nil {
		b.tally.FirstFailure = cmp.Or(b.tally.FirstFailure, text.Line(fmt.Sprintf("row %s: %s: %s", l.ID, l.Error.Code, l.Error.Message), 300))
	}
}

func (b *Batch) warn(message string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.warned[message] && len(b.warned) < maxProblems && b.Warn != nil {
		b.warned[message] = true
		b.Warn(message)
	}
}
