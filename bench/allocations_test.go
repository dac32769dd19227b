package main

import "testing"

// The count takes in the whole of a turn: the loop, the adapter, net/http and the tool.
func TestATurnOfComposeAllocatesLittleAtAnyLength(t *testing.T) {
	l, c := &lab{options: options{seconds: 0.001}, dir: t.TempDir()}, contender{name: library}
	if err := build(t.Context(), ".", "./contenders/"+c.name, l.program(c)); err != nil {
		t.Fatal(err)
	}
	allocations := func(n int) float64 {
		s, err := l.sample(t.Context(), c, turns(n, nil), t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		return s.Allocs / float64(s.Runs*n)
	}
	if short, long := allocations(20), allocations(300); short < 1 || short > 300 || long > 1.1*short {
		t.Errorf("a turn makes %.0f allocations in a run of 20 turns, and %.0f in one of 300", short, long)
	}
}
