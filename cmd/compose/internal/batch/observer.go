package batch

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

// A RowObserver takes part in the runs of one row. Its methods are called one at a time.
type RowObserver interface {
	// Prepare may add to the request for each run, as by appending middleware.
	Prepare(*runner.Request)
	// Follow is given the events of the row's session in order, and first those that
	// earlier commands have stored.
	Follow(runner.Event)
	// Notes returns what the row's line is to have beside the result, or nil.
	Notes() json.RawMessage
}

// replay gives the observer the stored events of some runs, which are the newest first.
func (r *rowRun) replay(ctx context.Context, runs []session.Run) error {
	if r.observer == nil {
		return nil
	}
	for _, run := range slices.Backward(runs) {
		events, err := r.Host.Events(ctx, run.ID, 0, 0)
		if err != nil {
			return err
		}
		for _, e := range events {
			r.observer.Follow(e)
		}
	}
	return nil
}

// A Line is a row's line in the output.
type Line struct {
	Result *runner.Result
	Notes  json.RawMessage
}

// Lines reads the output, and returns its lines by [Row.ID]. It must not be called while
// the batch runs.
func (b *Batch) Lines() (map[string]Line, error) {
	lines := map[string]Line{}
	_, err := b.out.each(func(_ []byte, l line) error {
		l.Result.Spec = l.Spec
		lines[idText(l.ID)] = Line{Result: l.Result, Notes: l.Notes}
		return nil
	})
	return lines, err
}
