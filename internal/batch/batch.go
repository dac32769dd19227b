// Package batch runs a spec once for each row of a file.
//
// A row is a session, named for the batch and for what the row asks. So the store
// knows what was done and spent, whatever became of the process, and the output
// is a copy of that.
package batch

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/shopspring/decimal"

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
	NoStore  bool // the host has none, so that only the output tells what was done

	Rows, Out   string
	Columns     Columns
	Concurrency int
	Limit       int              // only the first rows count; 0 for all
	MaxCost     *decimal.Decimal // of the whole batch, earlier commands included
	RetryFailed bool

	// Warn is told each distinct warning once.
	Warn func(message string)
}

// Progress counts the rows of a batch, those of earlier commands included.
type Progress struct {
	Total, Succeeded, Failed, Suspended int
	Earlier                             int // were finished before this command
	Usage                               llm.Usage
	Slowed                              bool   // by a rate limit
	FirstFailure                        string // a row's id and error
}

// Done returns how many rows have a line.
func (p Progress) Done() int { return p.Succeeded + p.Failed + p.Suspended }

func (p *Progress) count(status runner.Status) {
	switch status {
	case runner.Succeeded:
		p.Succeeded++
	case runner.Suspended:
		p.Suspended++
	default:
		p.Failed++
	}
}

// A Batch is checked, and holds its output until it is closed.
type Batch struct {
	Options
	source *source
	out    *output
	todo   map[key]key // the digest of each row that is to run, by its id's key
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
	b := &Batch{Options: o, todo: map[key]key{}, pace: newPace(o.Concurrency), halt: make(chan struct{}), warned: map[string]bool{}}
	if b.source, err = openSource(o.Rows, o.Plan, o.Columns); err != nil {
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
	if b.source.close(); b.out != nil {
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
	if err := b.check(ctx); err != nil {
		return err
	}
	if b.out, err = claim(b.Out); err != nil {
		return err
	}
	if err := b.reconcile(ctx); err != nil {
		return err
	}
	if unused := b.source.unused(); len(unused) > 0 {
		b.warn("these columns are not used: " + text.Line(strings.Join(unused, ", "), 400))
	}
	// What unfinished rows have spent counts before anything new starts.
	for _, digest := range b.todo {
		runs, err := b.history(ctx, b.sessionOf(digest))
		for i := 0; i < len(runs) && err == nil; i++ {
			var used llm.Usage
			used, err = b.usageOf(ctx, runs[i])
			b.tally.Usage = b.tally.Usage.Add(used)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// check validates all the rows, and notes those within the limit.
func (b *Batch) check(ctx context.Context) error {
	var problems []string
	lines, bad := map[key]int{}, 0
	err := b.source.each(ctx, func(w *row) bool {
		req, err := b.source.request(w)
		if err == nil {
			err = runner.Validate(b.Plan, req)
		}
		if first, twice := lines[w.key]; twice && w.err == nil {
			err = fmt.Errorf("the id %s is on line %d too", text.Line(string(w.id), 80), first)
		} else if w.err == nil {
			lines[w.key] = w.line
		}
		if err != nil {
			if bad++; bad <= maxProblems {
				problems = append(problems, fmt.Sprintf("%s:%d: %s", b.Rows, w.line, text.Line(strings.ReplaceAll(err.Error(), "\n", "; "), 400)))
			}
		} else if b.Limit == 0 || len(b.todo) < b.Limit {
			b.todo[w.key] = b.source.digest(w)
		}
		return true
	})
	if b.tally.Total = len(b.todo); err != nil {
		return err
	}
	if err := b.source.checkColumns(); err != nil && len(b.source.columns) > 0 { // those of JSON Lines are known only now
		return fmt.Errorf("%s %w", b.Rows, err)
	}
	switch {
	case bad > maxProblems:
		problems = append(problems, fmt.Sprintf("and %d more", bad-maxProblems))
	case bad == 0 && len(b.todo) == 0:
		return fmt.Errorf("%s has no rows", b.Rows)
	case bad == 0:
		return nil
	}
	return fmt.Errorf("nothing was run, as some rows are wrong:\n%s", strings.Join(problems, "\n"))
}

// reconcile takes the rows that have a line off the list, and takes the lines out
// that are to be written again.
func (b *Batch) reconcile(ctx context.Context) error {
	seen, redo := map[key]bool{}, 0
	whole, err := b.out.each(func(_ []byte, l line) error {
		id := keyOf(idText(l.ID))
		if seen[id] {
			return fmt.Errorf("%s has the id %s twice; remove one of its lines", b.Out, text.Line(string(l.ID), 80))
		}
		seen[id] = true
		digest, counts := b.todo[id]
		again, err := b.outdated(ctx, l, digest)
		switch {
		case !counts:
			b.tally.Usage = b.tally.Usage.Add(l.Usage)
			return nil
		case again:
			if redo++; l.Session != b.sessionOf(digest) || b.NoStore { // else its session tells what it spent
				b.tally.Usage = b.tally.Usage.Add(l.Usage)
			}
		default:
			delete(b.todo, id)
			b.tally.Earlier, b.tally.Usage = b.tally.Earlier+1, b.tally.Usage.Add(l.Usage)
			b.note(l)
		}
		return err
	})
	if err != nil {
		return err
	} else if whole && redo == 0 {
		return b.out.open(nil)
	}
	return b.out.open(func(l line) bool {
		_, again := b.todo[keyOf(idText(l.ID))]
		return !again
	})
}

// outdated reports whether a row's line is to make way for another.
func (b *Batch) outdated(ctx context.Context, l line, digest key) (bool, error) {
	switch {
	case l.Status == runner.Cancelled || l.Status == runner.Failed && b.RetryFailed:
		return true, nil
	case !strings.HasSuffix(l.Session, hex.EncodeToString(digest[:])):
		return false, fmt.Errorf("the line of the row %s in %s is for other values, or for another spec; remove it to run the row again, or choose another --out",
			text.Line(string(l.ID), 80), b.Out)
	case l.Status == runner.Succeeded || !strings.HasPrefix(l.Session, b.out.batch):
		return false, nil
	}
	runs, err := b.history(ctx, l.Session) // someone may have answered or resumed it
	return len(runs) > 0 && runs[0].ID != l.RunID && !runs[0].Held, err
}

func (b *Batch) sessionOf(digest key) string {
	return b.out.batch + "-" + hex.EncodeToString(digest[:])
}

// note counts a line. It needs the lock while the batch runs.
func (b *Batch) note(l line) {
	if b.tally.count(l.Status); l.Error != nil {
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
