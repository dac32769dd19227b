package main

import (
	"fmt"
	"math"
)

// targets returns the table of what compose aims at, as far as it was measured.
// The peer is the better of Eino and fantasy in that row.
func (r results) targets() string {
	table := ""
	aim := func(title string, limit, value float64) {
		if math.IsNaN(value) {
			return
		}
		verdict := "met"
		if value > limit {
			verdict = "**missed**"
		}
		table += line(title, fmt.Sprint(limit), figure(value), verdict)
	}
	ratio := func(row, ours string, theirs ...string) float64 { return r.best(row, ours) / r.best(row, theirs...) }

	for _, run := range []struct {
		turns string
		share float64
	}{{"10", 0.5}, {"100", 0.2}, {"500", 0.1}} {
		aim("CPU a turn of "+run.turns+" / the peer's", run.share, ratio("turn"+run.turns, library, eino, fantasy))
		aim("CPU a turn of "+run.turns+" / the floor's", 1.5, ratio("turn"+run.turns, library, floor))
	}
	aim("allocations a turn, at any length", 300, max(r.best("allocs10", library), r.best("allocs100", library), r.best("allocs500", library)))
	aim("memory a run / the peer's", 0.6, ratio("memory", library, eino, fantasy))
	aim("CPU a delta / the peer's", 0.5, ratio("delta", library, eino, fantasy))
	aim("snapshot's size / its content", 1.2, r.best("snapshot", library))
	aim("time to suspend and resume / Eino's", 0.2, ratio("resume", library, eino))
	aim("CPU a durable turn of 100 / LangGraph's", 0.1, ratio("turn100", durable, langGraph))
	aim("CPU a durable turn of 100 / the peer's, which is not durable", 1, ratio("turn100", durable, eino, fantasy))
	aim("CPU of `compose run` / the floor's process", 4, r.best("command", durable)/r.best("process", floor))
	aim("an embedder's binary / fantasy's", 1, ratio("binary", library, fantasy))
	if table == "" {
		return ""
	}
	return line("target", "at most", "measured", "") + "|---|--:|--:|---|\n" + table
}
