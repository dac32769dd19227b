package walk

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/compose/compose/layers/flow/internal/tree"
	"github.com/compose/compose/snapshot"
)

// A loop runs the steps of a for_each for each item of a list. Items start in order,
// and only when there is a place for them.
type loop struct {
	frame   *frame
	list    []any
	results []any // of the items that have started
	running int   // the items that have started and not ended
	joined  result

	free   int     // places; see place.go
	queued []*item // that have calls to make, and no place
}

// An item is one pass through a loop's steps.
type item struct {
	loop  *loop
	index int
	frame *frame

	calls  int     // that share its place; with none it has no place
	queued []*call // that wait for it to get one
}

func (w *walk) decideList(f *frame) (json.RawMessage, error) {
	list, err := w.evaluate(f.step.Value, f.scope)
	if err == nil && list[0] != '[' {
		err = wrongType(decodeRecorded(list), "a list")
	}
	if err != nil {
		return nil, withKey("for_each", err)
	}
	return list, nil
}

func (w *walk) newLoop(f *frame, decision json.RawMessage) *loop {
	list, _ := decodeRecorded(decision).([]any)
	return &loop{frame: f, list: list, results: []any{}, free: cmp.Or(f.step.Concurrency, w.start.Concurrency)}
}

func (l *loop) advance(w *walk, f *frame) (result, bool) {
	for l.hasMore() && l.nextHasBegun(w) {
		l.startNext(w)
	}
	if w.replaying && l.hasMore() && !f.isOver {
		w.putOff = append(w.putOff, f)
		return result{}, false
	}
	mayStart := func() bool { return !f.isOver && !f.stopping() }
	for l.hasMore() && l.free > 0 && mayStart() && !w.halted {
		l.startNext(w)
	}

	if l.running > 0 || l.hasMore() && mayStart() {
		return result{}, false
	}
	l.joined.join(result{stopped: l.hasMore()})
	return l.joined.with(l.results), true
}

func (l *loop) hasMore() bool { return len(l.results) < len(l.list) }

// nextHasBegun reports whether an earlier run started the next item. Such an item is
// replayed whether or not there is a place.
func (l *loop) nextHasBegun(w *walk) bool {
	f := l.frame
	if f.recorded != nil && f.recorded.Status == snapshot.StepSucceeded {
		return true
	}
	return w.hasReached(f.step.Steps, f.scope.position+"["+strconv.Itoa(len(l.results))+"]")
}

// hasReached reports whether the record has any of these steps at a position.
func (w *walk) hasReached(steps []*tree.Step, position string) bool {
	return slices.ContainsFunc(steps, func(step *tree.Step) bool { return w.log.Step(step.Name+position) != nil })
}

func (l *loop) startNext(w *walk) {
	next := &item{loop: l, index: len(l.results)}
	next.frame = l.frame.list(l.frame.scope.forItem(next.index, l.frame.step.As, l.list[next.index]))
	next.frame.item = next
	l.results = append(l.results, nil)
	l.running++
	w.advance(next.frame)
}

// collect takes the result of an item that has ended.
func (l *loop) collect(ended *item) {
	l.running--
	l.results[ended.index] = ended.frame.result.value
	l.joined.join(ended.frame.result)
}
