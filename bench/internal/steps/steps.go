// Package steps is the workload of durable steps with no model, and the means
// by which a contender measures and checks itself in it.
package steps

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/compose/compose/bench/internal/work"
)

// resultSize is the size in bytes of a step's result.
const resultSize = 200

var filler = strings.Repeat("The parcel left the depot at dawn. ", 6)

// result returns what a step gives. It differs for each run and step.
func result(run string, number int) string {
	head := fmt.Sprintf("Step %d of %s. ", number, run)
	return head + filler[:resultSize-len(head)]
}

// An Engine is a contender in this workload. Its methods are called concurrently.
type Engine interface {
	// Run calls [Bench.Step] for each number from 1 to Steps, and stores each result durably.
	// It returns the engine's own id for the run, and the last result, or all if the flow is Wide.
	Run(ctx context.Context, run string) (id string, output []string, err error)
	// Stored reads the results of a finished run's steps back from the database, in any order.
	Stored(ctx context.Context, id string) ([]string, error)
}

// A Bench is what a contender builds its engine from.
type Bench struct {
	work.Job

	mu    sync.Mutex
	calls map[string][]int // the steps that each run in progress has called
}

// Step does the work of one step.
func (b *Bench) Step(run string, number int) string {
	b.mu.Lock()
	b.calls[run] = append(b.calls[run], number)
	b.mu.Unlock()
	return result(run, number)
}

// checkRun returns an error unless a finished run has called each step once, and has the right output.
func (b *Bench) checkRun(run string, output []string) error {
	b.mu.Lock()
	called := b.calls[run]
	delete(b.calls, run)
	b.mu.Unlock()

	if len(called) != b.Flow.Steps {
		return fmt.Errorf("%s called %d steps instead of %d", run, len(called), b.Flow.Steps)
	}
	want := []string{result(run, b.Flow.Steps)}
	if b.Flow.Wide {
		slices.Sort(called)
		want = b.results(run)
	}
	for i, number := range called {
		if number != i+1 {
			return fmt.Errorf("%s called step %d in place of step %d", run, number, i+1)
		}
	}
	if !slices.Equal(output, want) {
		return fmt.Errorf("%s has the wrong output: %.60q", run, output)
	}
	return nil
}

// checkStored returns an error unless the database has the result of each of a run's steps.
func (b *Bench) checkStored(ctx context.Context, engine Engine, run finished) error {
	stored, err := engine.Stored(ctx, run.id)
	if err != nil {
		return err
	}
	want := b.results(run.name)
	slices.Sort(stored)
	slices.Sort(want)
	if !slices.Equal(stored, want) {
		return fmt.Errorf("the %d stored results of %s are not those of its %d steps", len(stored), run.name, len(want))
	}
	return nil
}

func (b *Bench) results(run string) []string {
	all := make([]string, b.Flow.Steps)
	for i := range all {
		all[i] = result(run, i+1)
	}
	return all
}
