package batch

import (
	"context"
	"fmt"
	"strings"

	"github.com/compose/compose/internal/ids"
	"github.com/compose/compose/runner"
)

// A task is a row that is to get a line.
type task struct {
	digest  key // of the row's values when they were checked
	session string
	// pruned is the row's result if its session is gone, so that nothing runs.
	pruned *runner.Result
}

// A past is what earlier runs of the same batch command have recorded about a row: its entry in
// the ledger, its line in the output, or both.
type past struct {
	entry
	begun bool  // the ledger has the entry; if not, it is made up from the line
	line  *line // nil if the output has no line for the row
}

// An action is what this command does with a row that an earlier one has begun or finished.
type action int

const (
	keepLine         action = iota // leave its line in the output, and run nothing
	carryOn                        // go on in the session that it has
	startAnew                      // run it from the start, in a new session
	reportPruned                   // write that its session was pruned
	refuseEditedLine               // its line is for other values, or another spec
	refuseEdited                   // its session was begun with other values
	refuseElsewhere                // its session is not in this store
)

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
			Usage: l.Usage, RetrievalUsage: l.RetrievalUsage,
		}
		l.Notes = nil
		lines.byRow[id] = &l
		lines.lastOrigin = l.origin()
		return nil
	})
	return lines, err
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

// settleRows chooses an action for each row that an earlier command has begun, and adds what
// those commands spent to the tally. If any row is refused, its error lists the refusals, and no
// session is given up.
func (b *Batch) settleRows(ctx context.Context, lines map[key]*line) error {
	var refused problems
	var failure error
	var givenUp []entry
	inFile := map[key]bool{}
	counted := map[key]bool{} // the rows whose sessions tell what they spent
	kept := map[key]bool{}    // the rows whose lines stay
	err := b.source.each(ctx, func(w *row) bool {
		inFile[w.key] = true
		p := past{line: lines[w.key]}
		p.entry, p.begun = b.ledger.entries[w.key]
		if _, wanted := b.todo[w.key]; !wanted || !p.begun && p.line == nil {
			return true
		}
		if !p.begun {
			p.Session = p.line.Session
		}
		if p.Run == "" && p.line != nil && p.line.Session == p.Session {
			p.Run = p.line.RunID
		}
		var next action
		next, failure = b.decide(ctx, w, p)
		if failure != nil {
			return false
		}
		if problem := b.explainRefusal(next, w, p); problem != "" {
			refused.add("%s:%d: %s", b.Rows, w.line, problem)
			return true
		}
		counted[w.key] = next == carryOn
		kept[w.key] = next == keepLine
		if next == startAnew && p.Session != "" {
			givenUp = append(givenUp, p.entry)
		}
		b.apply(next, w, p)
		return true
	})
	if err != nil {
		return err
	}
	if failure != nil {
		return failure
	}

	// A row that has left the file unfinished may be back under another id.
	for id, e := range b.ledger.entries {
		if inFile[id] || e.Finished || lines[id] != nil {
			continue
		}
		if b.RestartRows {
			delete(b.ledger.entries, id)
			givenUp = append(givenUp, e)
			continue
		}
		which := "a row"
		if e.ID != "" {
			which = "the row " + e.ID
		}
		refused.add("%s: %s was begun in the session %s, and is not in the file as it was then; put it back to carry it on", b.Rows, which, e.Session)
	}
	if refused.count > 0 {
		return fmt.Errorf("nothing was run, as some rows could be run twice:\n%s\n"+
			`"compose show SESSION" has a row's values and calls. To give up those sessions and run the rows from the start, add --restart-rows`, &refused)
	}
	for id, l := range lines {
		if kept[id] || !counted[id] && !b.Disposable {
			b.tally.Usage = b.tally.Usage.Add(l.Usage)
		}
	}
	// The ledger on disk still names these sessions. So if the command crashes here, the next
	// one finds them and gives them up again.
	for _, e := range givenUp {
		if err := b.giveUp(ctx, e); err != nil {
			return fmt.Errorf("nothing was run, as the session %s cannot be given up: %w", e.Session, err)
		}
	}
	return b.warnOfRemovedRows(ctx, lines, inFile)
}

// apply changes the tasks and the ledger's entries, for an action that is no refusal.
func (b *Batch) apply(next action, w *row, p past) {
	t := b.todo[w.key]
	switch next {
	case keepLine:
		delete(b.todo, w.key)
		b.tally.Earlier++
		b.note(*p.line)
		return
	case startAnew:
		// The store may have a session for these very values, which has to stay as it is.
		t.session += ids.New("-")[:7]
		delete(b.ledger.entries, w.key)
	case carryOn, reportPruned:
		t.session = p.Session
		p.Row = w.key
		p.Finished = false // since its line goes
		b.ledger.entries[w.key] = p.entry
	}
	if next == reportPruned {
		t.pruned = prunedResult(p)
	}
	b.todo[w.key] = t
}

func prunedResult(p past) *runner.Result {
	result := runner.Refused(errPruned)
	if p.line != nil {
		result.Usage = p.line.Usage
		result.RetrievalUsage = p.line.RetrievalUsage
	}
	return result
}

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
