package batch

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/compose/compose/runner"
)

// A task is a row that is to get a line.
type task struct {
	digest  key // of the row's values when they were checked
	session string
	// pruned is the row's result if its session is gone, so that nothing runs.
	pruned *runner.Result
}

// reconcile compares the rows with the ledger and the output that earlier commands left, and
// decides which rows run, and in which sessions. It writes only once no row is refused.
func (b *Batch) reconcile(ctx context.Context) error {
	lines, err := b.readLines()
	if err != nil {
		return err
	}
	if b.ledger.resumed && b.ledger.header.Version == 0 {
		if err := b.upgrade(ctx, lines.byRow); err != nil {
			return err
		}
	}
	b.enterLines(lines.byRow)
	if len(b.ledger.entries)+len(lines.byRow) > 0 {
		earlier := b.ledger.header.Origin
		if earlier.Digest == "" {
			earlier = lines.lastOrigin
		}
		if err := b.checkDrift(earlier); err != nil {
			return err
		}
		if err := b.settleRows(ctx, lines.byRow); err != nil {
			return err
		}
	}
	if err := b.ledger.open(b.origin); err != nil {
		return err
	}

	rewrite := !lines.whole
	for id := range b.todo {
		rewrite = rewrite || lines.byRow[id] != nil
	}
	if !rewrite {
		return b.out.open(nil)
	}
	return b.out.open(func(l line) bool {
		_, again := b.todo[keyOf(idText(l.ID))]
		return !again
	})
}

// earlierLines are the output's lines, without their long parts.
type earlierLines struct {
	byRow      map[key]*line
	lastOrigin origin
	whole      bool // the last line is not torn
}

func (b *Batch) readLines() (lines earlierLines, err error) {
	lines.byRow = map[key]*line{}
	lines.whole, err = b.out.each(func(_ []byte, l line) error {
		id := keyOf(idText(l.ID))
		if lines.byRow[id] != nil {
			return fmt.Errorf("%s has the id %s twice; remove one of its lines", b.Out, shownID(l.ID))
		}
		l.Result = &runner.Result{
			RunID: l.RunID, Session: l.Session, Status: l.Status, Error: l.Error,
			Usage: l.Usage, RetrievalUsage: l.RetrievalUsage, Deferred: kindsOf(l.Deferred),
		}
		l.Notes = nil
		lines.byRow[id] = &l
		lines.lastOrigin = l.origin()
		return nil
	})
	return lines, err
}

// kindsOf reduces calls to one of each kind, with no other field set. That is all that the
// tally needs of a line's calls, and a wide flow may have thousands.
func kindsOf(calls []runner.DeferredCall) []runner.DeferredCall {
	var kinds []runner.DeferredCall
	for _, call := range calls {
		if !slices.ContainsFunc(kinds, func(seen runner.DeferredCall) bool { return seen.Kind == call.Kind }) {
			kinds = append(kinds, runner.DeferredCall{Kind: call.Kind})
		}
	}
	return kinds
}

// enterLines updates the ledger's entries from the output's lines. The output can have rows that
// the ledger lacks or has as unfinished, after a crash or if the ledger was lost.
func (b *Batch) enterLines(lines map[key]*line) {
	for id, l := range lines {
		e, begun := b.ledger.entries[id]
		if !begun && l.RunID == "" { // it was refused before it started
			continue
		}
		if !begun {
			e = entry{Row: id, ID: shownID(l.ID), Session: l.Session, origin: l.origin(), Unstored: b.NoStore}
		}
		e.Finished = final(l.Status)
		b.ledger.entries[id] = e
	}
}

func final(status runner.Status) bool { return status == runner.Succeeded || status == runner.Failed }

// countUnfinished adds what the rows that go on have spent, before anything new starts.
func (b *Batch) countUnfinished(ctx context.Context) error {
	for _, t := range b.todo {
		runs, err := b.history(ctx, t.session)
		if err != nil {
			return err
		}
		for _, run := range runs {
			used, err := b.usageOf(ctx, run)
			if err != nil {
				return err
			}
			b.tally.Usage = b.tally.Usage.Add(used)
		}
	}
	return nil
}

// problems lists the first few things that are wrong, and counts the rest.
type problems struct {
	listed []string
	count  int
}

func (p *problems) add(format string, args ...any) {
	p.count++
	if p.count <= maxProblems {
		p.listed = append(p.listed, fmt.Sprintf(format, args...))
	}
}

func (p *problems) String() string {
	list := strings.Join(p.listed, "\n")
	if p.count > len(p.listed) {
		list += fmt.Sprintf("\nand %d more", p.count-len(p.listed))
	}
	return list
}
