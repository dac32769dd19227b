package batch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/snapshot"
)

const runsPerPage = 1000

// upgrade fills a ledger of version 0, which has only the batch's name, from the
// store. That version named a session for the spec's name and the row's values.
func (b *Batch) upgrade(ctx context.Context, lines map[key]*line) error {
	specNames := []string{b.Plan.Spec.Name}
	if b.NoStore {
		b.ledger.header.SpecNames = specNames
		b.warn("with no store, the rows that have no line start anew")
		return nil
	}
	runs, err := b.lastRuns(ctx)
	if err != nil {
		return err
	}
	changed, err := b.layersChanged(ctx, runs)
	if err != nil {
		return err
	}
	if changed {
		if err := b.drifted("the spec or its model has changed"); err != nil {
			return err
		}
	}
	for _, run := range runs {
		if !slices.Contains(specNames, run.Spec) {
			specNames = append(specNames, run.Spec)
		}
	}
	b.ledger.header.SpecNames = specNames

	var failure error
	rowsLeft := false
	err = b.source.each(ctx, func(w *row) bool {
		rowsLeft = rowsLeft || lines[w.key] == nil
		failure = b.findSession(ctx, w, changed)
		return failure == nil
	})
	if err := cmp.Or(err, failure); err != nil {
		return err
	}
	if rowsLeft && len(runs) == 0 && len(b.ledger.entries) == 0 && !b.RestartRows {
		return fmt.Errorf("this store has no session of %s, so it is not known which rows were begun.\n"+
			"Name their store with --store, or add --restart-rows to run the rows that have no line from the start", b.Out)
	}
	return b.enterStrays(ctx, runs, lines)
}

// lastRuns returns the last run of each of the batch's sessions, the newest first.
func (b *Batch) lastRuns(ctx context.Context) ([]session.Run, error) {
	var last []session.Run
	seen := map[string]bool{}
	filter := session.RunFilter{Limit: runsPerPage}
	for {
		page, err := b.Host.Runs(ctx, filter)
		if err != nil || len(page) == 0 {
			return last, err
		}
		for _, run := range page {
			if strings.HasPrefix(run.Session, b.ledger.batch+"-") && run.Events > 0 && !seen[run.Session] {
				seen[run.Session] = true
				last = append(last, run)
			}
		}
		filter.Before = page[len(page)-1].Number
	}
}

// layersChanged finds drift by the layers that the newest run saved at its end.
func (b *Batch) layersChanged(ctx context.Context, runs []session.Run) (bool, error) {
	newest := slices.IndexFunc(runs, func(run session.Run) bool { return !run.Ended.IsZero() })
	if newest < 0 {
		return false, nil
	}
	saved, err := b.Host.Snapshot(ctx, runs[newest].Session)
	if err != nil {
		return false, err
	}
	same := slices.EqualFunc(saved.Layers, b.Plan.Layers, func(was snapshot.Layer, is *compositor.Layer) bool {
		return was.Name == is.Name && was.Digest == is.Digest
	})
	return len(saved.Layers) > 0 && !same, nil
}

// findSession enters a row's session in the ledger, if the store has it or has pruned it.
func (b *Batch) findSession(ctx context.Context, w *row, changed bool) error {
	for _, specName := range b.ledger.header.SpecNames {
		name := b.sessionOf(b.source.digestUnder(specName, w))
		runs, err := b.history(ctx, name)
		if err != nil {
			return err
		}
		found := len(runs) > 0
		if !found {
			found, err = b.wasPruned(ctx, name)
			if err != nil {
				return err
			}
		}
		if !found {
			continue
		}
		e := entry{Row: w.key, ID: shownID(w.id), Session: name}
		if !changed { // else only the name of the spec that ran it is known
			e.origin = b.origin
		}
		e.Spec = specName
		b.ledger.entries[w.key] = e
		return nil
	}
	return nil
}

// enterStrays enters the unfinished sessions that no row or line accounts for.
// Their rows were edited or removed, and their ids are not known.
func (b *Batch) enterStrays(ctx context.Context, runs []session.Run, lines map[key]*line) error {
	known := map[string]bool{}
	for _, e := range b.ledger.entries {
		known[e.Session] = true
	}
	for _, l := range lines {
		known[l.Session] = true
	}
	for _, run := range runs {
		if known[run.Session] || run.Status == runner.Succeeded {
			continue
		}
		result, err := b.Host.Result(ctx, run.ID)
		if err != nil {
			return err
		}
		if result.Status != runner.Failed || passing(result) {
			id := keyOf("session", run.Session)
			b.ledger.entries[id] = entry{Row: id, Session: run.Session}
		}
	}
	return nil
}
