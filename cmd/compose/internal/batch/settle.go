package batch

import (
	"cmp"
	"context"
	"fmt"

	"github.com/compose/compose/internal/ids"
	"github.com/compose/compose/runner"
)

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

// A settlement gathers what [Batch.settleRows] finds, before it acts on any session.
type settlement struct {
	*Batch
	lines map[key]*line // of the output, by row

	inFile  map[key]bool   // the rows that the file has now
	actions map[key]action // of the rows that have a past and are not refused
	givenUp []entry        // the sessions that no row will go on in
	refused problems
}

// settleRows chooses an action for each row that an earlier command has begun, and adds what
// those commands spent to the tally. If any row is refused, its error lists the refusals, and no
// session is given up.
func (b *Batch) settleRows(ctx context.Context, lines map[key]*line) error {
	s := &settlement{Batch: b, lines: lines, inFile: map[key]bool{}, actions: map[key]action{}}
	if err := s.settleRowsInFile(ctx); err != nil {
		return err
	}
	s.settleMissingRows()
	if s.refused.count > 0 {
		return fmt.Errorf("nothing was run, as some rows could be run twice:\n%s\n"+
			`"compose show SESSION" has a row's values and calls. To give up those sessions and run the rows from the start, add --restart-rows`, &s.refused)
	}
	s.countLines()

	// The ledger on disk still names these sessions. So if the command crashes here, the next
	// one finds them and gives them up again.
	for _, e := range s.givenUp {
		if err := b.giveUp(ctx, e); err != nil {
			return fmt.Errorf("nothing was run, as the session %s cannot be given up: %w", e.Session, err)
		}
	}
	return b.warnOfRemovedRows(ctx, lines, s.inFile)
}

func (s *settlement) settleRowsInFile(ctx context.Context) error {
	var rowErr error
	readErr := s.source.each(ctx, func(w *row) bool {
		s.inFile[w.key] = true
		rowErr = s.settleRow(ctx, w)
		return rowErr == nil
	})
	return cmp.Or(readErr, rowErr)
}

// settleRow applies the action for a row, or notes its refusal. It leaves a new row as it is.
func (s *settlement) settleRow(ctx context.Context, w *row) error {
	_, isWanted := s.todo[w.key]
	p, hasPast := s.pastOf(w)
	if !isWanted || !hasPast {
		return nil
	}
	next, err := s.decide(ctx, w, p)
	if err != nil {
		return err
	}
	if problem := s.explainRefusal(next, w, p); problem != "" {
		s.refused.add("%s:%d: %s", s.Rows, w.line, problem)
		return nil
	}
	s.actions[w.key] = next
	if next == startAnew && p.Session != "" {
		s.givenUp = append(s.givenUp, p.entry)
	}
	s.apply(next, w, p)
	return nil
}

// pastOf returns false for a row that is in neither the ledger nor the output.
func (s *settlement) pastOf(w *row) (past, bool) {
	p := past{line: s.lines[w.key]}
	p.entry, p.begun = s.ledger.entries[w.key]
	if p.line == nil {
		return p, p.begun
	}
	if !p.begun {
		p.Session = p.line.Session
	}
	if p.Run == "" && p.line.Session == p.Session {
		p.Run = p.line.RunID
	}
	return p, true
}

// settleMissingRows refuses or gives up each row that has left the file unfinished, since it
// may be back under another id.
func (s *settlement) settleMissingRows() {
	for id, e := range s.ledger.entries {
		if s.inFile[id] || e.Finished || s.lines[id] != nil {
			continue
		}
		if s.RestartRows {
			delete(s.ledger.entries, id)
			s.givenUp = append(s.givenUp, e)
			continue
		}
		which := "a row"
		if e.ID != "" {
			which = "the row " + e.ID
		}
		s.refused.add("%s: %s was begun in the session %s, and is not in the file as it was then; put it back to carry it on", s.Rows, which, e.Session)
	}
}

// countLines adds the usage in the output's lines to the tally. A row that is carried on is left
// out, because [Batch.countUnfinished] counts its session. A disposable batch counts only the
// lines that it keeps.
func (s *settlement) countLines() {
	for id, l := range s.lines {
		next, isSettled := s.actions[id]
		isKept := isSettled && next == keepLine
		isCarriedOn := isSettled && next == carryOn
		if isKept || !isCarriedOn && !s.Disposable {
			s.tally.Usage = s.tally.Usage.Add(l.Usage)
		}
	}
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
