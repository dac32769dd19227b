package main

import (
	"fmt"
	"math"
)

// targets returns the table of what compose aims at, as far as it was measured.
// The peer is the better of Eino and fantasy in that row.
func (r results) targets() string {
	text := ""
	judge := func(title, bound string, value float64, met bool) {
		if math.IsNaN(value) {
			return
		}
		verdict := "met"
		if !met {
			verdict = "**missed**"
		}
		text += line(title, bound, figure(value), verdict)
	}
	atMost := func(title string, limit, value float64) {
		judge(title, fmt.Sprint("at most ", limit), value, value <= limit)
	}
	atLeast := func(title string, limit, value float64) {
		judge(title, fmt.Sprint("at least ", limit), value, value >= limit)
	}
	ratio := func(row, ours string, theirs ...string) float64 { return r.best(row, ours) / r.best(row, theirs...) }

	for _, run := range []struct {
		turns string
		share float64
	}{{"10", 0.5}, {"100", 0.2}, {"500", 0.1}} {
		atMost("CPU a turn of "+run.turns+" / the peer's", run.share, ratio("turn"+run.turns, library, eino, fantasy))
		atMost("CPU a turn of "+run.turns+" / the floor's", 1.5, ratio("turn"+run.turns, library, floor))
	}
	atMost("allocations a turn, at any length", 300, max(r.best("allocs10", library), r.best("allocs100", library), r.best("allocs500", library)))
	atMost("memory a run / the peer's", 0.6, ratio("memory", library, eino, fantasy))
	atMost("CPU a delta / the peer's", 0.5, ratio("delta", library, eino, fantasy))
	atMost("snapshot's size / its content", 1.2, r.best("snapshot", library))
	atMost("time to suspend and resume / Eino's", 0.2, ratio("resume", library, eino))
	atMost("CPU a durable turn of 100 / LangGraph's", 0.1, ratio("turn100", durable, langGraph))
	atMost("CPU a durable turn of 100 / the peer's, which is not durable", 1, ratio("turn100", durable, eino, fantasy))
	atMost("CPU of `compose run` / the floor's process", 4, r.best("command", durable)/r.best("process", floor))
	atMost("an embedder's binary / fantasy's", 1, ratio("binary", library, fantasy))
	atLeast("steps a second on PostgreSQL, 1 run at a time / DBOS's", 2, ratio("steps1", flows, dbos))
	atLeast("steps a second on PostgreSQL, 64 runs at once / DBOS's", 5, ratio("steps64", flows, dbos))
	atLeast("queued runs a second / DBOS's", 2, ratio("queued", flows, dbos))
	atMost("CPU an item of a durable fan-out / LangGraph's", 0.05, ratio("fanout", flows, langGraphSend))
	atMost("CPU of a short run after 10,000 runs / in a new session", 1.5, r.best("long", warmServer))
	atMost("CPU of a short run after 10,000 runs, compacted / in a new session", 1.5, r.best("compacted", warmServer))
	atMost("CPU of a short run after ten photos / in a new session", 1.5, r.best("photos", warmServer))
	if text == "" {
		return ""
	}
	return line("", "target", "measured", "") + "|---|--:|--:|---|\n" + text + "\n"
}
