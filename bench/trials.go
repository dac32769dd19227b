package main

import (
	"fmt"
	"slices"

	"github.com/compose/compose/bench/internal/work"
)

// A trial is one kind of job, and the rows of the table that are read from it.
type trial struct {
	name    string
	table   table
	script  work.Script
	flow    work.Flow              // in place of a script
	past    work.Past              // in place of a script
	starts  int                    // if set, a round has so many processes, each of one run
	once    bool                   // it is slow and steady, so it has one round
	command bool                   // it starts compose run, not the contender's own program
	enters  func(c contender) bool // nil for all of the table's
	rows    []row
}

func (t trial) String() string { return t.name }

func (t trial) admits(c contender) bool {
	return slices.Contains(c.tables, t.table) && (t.enters == nil || t.enters(c))
}

// A row is one figure. Zero says that a contender has none.
type row struct {
	key, title string
	read       func(sample) float64
}

// A sample is what one process did.
type sample struct {
	work.Report
	processCPU float64 // seconds, from its start to its end
	binarySize int64
}

const (
	crowd       = 1000
	longDelta   = 5000
	pauseTurn   = 100
	clients     = 64
	fanOutItems = 1000
)

// To keep the whole short, Python's contenders sit out the longest run and the crowd.
var trials = []trial{
	turns(10, nil),
	turns(100, nil),
	turns(500, contender.isGo),
	{
		name: "memory", script: work.Script{Turns: 10, Deltas: 20, Crowd: crowd}, once: true, enters: contender.isGo,
		rows: []row{{"memory", "KiB a run, 1,000 at once", func(s sample) float64 { return s.Memory / crowd / 1024 }}},
	},
	{
		name: "delta", script: work.Script{Turns: 1, Deltas: longDelta},
		rows: []row{{"delta", "CPU µs a delta, of 5,000", func(s sample) float64 { return 1e6 * s.CPU / float64(s.Runs*longDelta) }}},
	},
	{
		name: "resume", script: work.Script{Turns: pauseTurn + 2, Deltas: 20, Pause: true},
		enters: func(c contender) bool { return c.suspends },
		rows: []row{
			{"snapshot", "snapshot's size / its content", func(s sample) float64 { return float64(s.Saved) / (pauseTurn * work.RecordSize) }},
			{"resume", "ms to suspend and resume", func(s sample) float64 { return 1e3 * median(s.Pauses) }},
			{"resumeCPU", "CPU ms to suspend and resume", func(s sample) float64 { return 1e3 * median(s.PauseCPU) }},
		},
	},
	{
		name: "process", script: work.Script{Turns: 1, Deltas: 20}, starts: 7,
		rows: []row{
			{"process", "CPU ms of a one-turn process", func(s sample) float64 { return 1e3 * s.processCPU }},
			{"binary", "MB of stripped binary", func(s sample) float64 { return float64(s.binarySize) / 1e6 }},
		},
	},
	{
		name: "command", script: work.Script{Turns: 1, Deltas: 20}, starts: 7, command: true,
		enters: func(c contender) bool { return c.name == durable },
		rows: []row{
			{"command", "CPU ms of a one-turn `compose run`", func(s sample) float64 { return 1e3 * s.processCPU }},
			{"commandBinary", "MB of the stripped command", func(s sample) float64 { return float64(s.binarySize) / 1e6 }},
		},
	},
	onPostgres("steps1", "step", "1 run at a time", work.Flow{Steps: 20, Clients: 1}, nil),
	onPostgres("steps64", "step", "64 runs at once", work.Flow{Steps: 20, Clients: clients}, nil),
	onPostgres("queued", "queued run", "64 clients", work.Flow{Steps: 1, Clients: clients, Queued: true},
		func(c contender) bool { return c.name == flows || c.name == dbos }),
	{
		name: "fanout", table: fanOutTable, flow: work.Flow{Steps: fanOutItems, Clients: 1, Wide: true},
		rows: []row{{"fanout", "CPU µs an item, of 1,000", func(s sample) float64 { return 1e6 * s.CPU / float64(s.Runs*fanOutItems) }}},
	},
	after("long", "10,000 runs", work.Past{Runs: 10_000}),
	after("compacted", "10,000 runs, compacted", work.Past{Runs: 10_000, Compacted: true}),
	after("photos", "ten photos", work.Past{Runs: 10, Photos: true}),
}

// onPostgres returns a trial whose rows are a rate, and the CPU of both sides for each unit.
func onPostgres(name, unit, load string, flow work.Flow, enters func(contender) bool) trial {
	units := func(s sample) float64 { return float64(s.Runs * flow.Steps) }
	return trial{name: name, table: postgresTable, flow: flow, enters: enters, rows: []row{
		{name, "**" + unit + "s a second, " + load + "**", func(s sample) float64 { return units(s) / s.Elapsed }},
		{name + "CPU", "CPU µs a " + unit + ", the program's", func(s sample) float64 { return 1e6 * s.CPU / units(s) }},
		{name + "Database", "CPU µs a " + unit + ", PostgreSQL's", func(s sample) float64 { return 1e6 * s.DatabaseCPU / units(s) }},
	}}
}

// after returns a trial of short runs in a session with a past. Its last row leaves
// out what the floor needs to send the longer request.
func after(name, title string, past work.Past) trial {
	ratio := func(s sample) float64 {
		sending := s.Old.FloorCPU - s.New.FloorCPU
		return (s.Old.CPU - sending) / s.New.CPU
	}
	return trial{name: name, table: sessionTable, past: past, once: !past.Photos, rows: []row{
		{name + "CPU", "**CPU ms a short run, after " + title + "**", func(s sample) float64 { return 1e3 * s.Old.CPU }},
		{name + "Sent", "KB in its request", func(s sample) float64 { return float64(s.Old.Sent) / 1e3 }},
		{name + "Floor", "CPU ms that the floor needs to send those", func(s sample) float64 { return 1e3 * s.Old.FloorCPU }},
		{name + "New", "CPU ms of the same run in a new session", func(s sample) float64 { return 1e3 * s.New.CPU }},
		{name, "the old session / the new, apart from sending", ratio},
	}}
}

func turns(n int, enters func(contender) bool) trial {
	name := fmt.Sprint("turn", n)
	return trial{name: name, script: work.Script{Turns: n, Deltas: 20}, enters: enters, rows: []row{
		{name, fmt.Sprint("CPU ms a turn, of ", n), func(s sample) float64 { return 1e3 * s.CPU / float64(s.Runs*n) }},
		{fmt.Sprint("allocs", n), fmt.Sprint("allocations a turn, of ", n), func(s sample) float64 { return s.Allocs / float64(s.Runs*n) }},
	}}
}

// brief returns the trial at a size that shows only whether it works.
func (t trial) brief() trial {
	s := &t.script
	s.Turns, s.Deltas, s.Crowd = min(s.Turns, 4), min(s.Deltas, 20), min(s.Crowd, 3)
	t.flow.Steps = min(t.flow.Steps, 4)
	t.flow.Clients = min(t.flow.Clients, 3)
	t.past.Runs = min(t.past.Runs, 2)
	t.starts = min(t.starts, 1)
	return t
}

// sameJob reports whether two trials ask the same of a contender.
func (t trial) sameJob(other trial) bool {
	return t.script == other.script && t.flow == other.flow && t.past == other.past && t.starts == other.starts && t.command == other.command
}
