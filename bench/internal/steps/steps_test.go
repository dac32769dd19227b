package steps

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/compose/compose/bench/internal/work"
)

// A cheat is an engine in memory that calls the steps it likes, and may lose a result.
type cheat struct {
	bench       *Bench
	order       []int
	losesOne    bool
	wrongOutput bool
	stored      map[string][]string
}

func (c *cheat) Run(_ context.Context, run string) (string, []string, error) {
	var results []string
	for _, number := range c.order {
		results = append(results, c.bench.Step(run, number))
	}
	c.stored[run] = results
	if c.losesOne {
		c.stored[run] = results[1:]
	}
	if c.wrongOutput {
		return run, results[:1], nil
	}
	return run, results[len(results)-1:], nil
}

func (c *cheat) Stored(_ context.Context, id string) ([]string, error) {
	return slices.Clone(c.stored[id]), nil
}

func TestAnEngineThatDoesOtherWorkFails(t *testing.T) {
	for name, test := range map[string]struct {
		engine cheat
		want   string
	}{
		"the right work": {cheat{order: []int{1, 2, 3}}, ""},
		"a step skipped": {cheat{order: []int{1, 3}}, "called 2 steps"},
		"a step twice":   {cheat{order: []int{1, 1, 3}}, "step 1 in place of step 2"},
		"another order":  {cheat{order: []int{2, 1, 3}}, "step 2 in place of step 1"},
		"another output": {cheat{order: []int{1, 2, 3}, wrongOutput: true}, "wrong output"},
		"a result lost":  {cheat{order: []int{1, 2, 3}, losesOne: true}, "the 2 stored results"},
	} {
		t.Run(name, func(t *testing.T) {
			b := &Bench{Job: work.Job{Flow: work.Flow{Steps: 3, Clients: 1}}, calls: map[string][]int{}}
			test.engine.bench = b
			test.engine.stored = map[string][]string{}
			_, err := b.measure(t.Context(), &test.engine)
			if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}
