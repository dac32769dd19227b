// Package work is the workload that every contender is given, and the means
// by which a Go contender measures itself.
package work

import (
	"fmt"
	"strconv"
	"strings"
)

// What every contender's agent is made of.
const (
	Model     = "bench-model"
	KeyEnv    = "BENCH_API_KEY"
	System    = "You look records up, one at a time, and then report on them."
	LookupDoc = "Fetch a record by its number."
	ShipDoc   = "Ship a record. It needs an approval."
	Shipped   = "shipped"
	MaxTurns  = 1000
	// Parameters is the JSON Schema of [Args].
	Parameters = `{"type":"object","properties":{"number":{"type":"integer"}},"required":["number"]}`
)

// Args are the arguments of both tools.
type Args struct {
	Number int `json:"number"`
}

// RecordSize is the size in bytes of a result of the tool lookup.
const RecordSize = 2048

var filler = strings.Repeat("The parcel marked \"fragile\" left the depot at dawn and reached the harbour by noon.\n", 25)

// Record returns the result of the tool lookup, in memory of its own.
func Record(number int) string {
	head := "Record " + strconv.Itoa(number) + ". "
	return head + filler[:RecordSize-len(head)]
}

// Delta is each piece of the final answer.
const Delta = "word "

// A Script is what the model does in one run. It travels as the run's prompt.
type Script struct {
	Run int // tells the runs of one process apart
	// Turns is the number of model calls. Each but the last asks for a lookup.
	Turns int
	// Deltas is the number of pieces in the last turn's answer.
	Deltas int
	// Pause makes the last tool call one of ship, which waits for an approval.
	Pause bool
	// Crowd holds the last turn back until so many runs have reached it.
	Crowd int
}

// PromptStart is how a prompt begins.
const PromptStart = "Script: "

const promptFormat = PromptStart + "run %d turns %d deltas %d pause %t crowd %d ."

// Prompt returns the user's message that asks for s.
func (s Script) Prompt() string {
	return fmt.Sprintf(promptFormat, s.Run, s.Turns, s.Deltas, s.Pause, s.Crowd)
}

// ParseScript reads the prompt that text starts with.
func ParseScript(text string) (s Script, err error) {
	_, err = fmt.Sscanf(text, promptFormat, &s.Run, &s.Turns, &s.Deltas, &s.Pause, &s.Crowd)
	return s, err
}

// Answer returns the text that a run of s ends with.
func (s Script) Answer() string { return strings.Repeat(Delta, s.Deltas) }

// A Flow is the shape of a job of durable steps, in which no model is asked.
type Flow struct {
	Steps   int  // in each run
	Clients int  // each makes one run after another
	Queued  bool // a client puts its run in a queue, and waits for the result
	Wide    bool // the steps are the items of a fan-out, and not a sequence
}

// A Job is a contender's one argument, in JSON.
type Job struct {
	Script
	Flow Flow
	Past Past
	// Database is the URL of an empty PostgreSQL database, if the job needs one.
	// DatabasePID is the id of its server's first process.
	Database, DatabasePID string

	URL string // the model's, up to /v1
	Dir string // an empty folder, for a store
	// Seconds is the CPU time to go on making runs for, after a short run to
	// warm up. With none there is one run and no warming up. A Flow warms up
	// for so many seconds by the clock, and is measured for three times as long.
	Seconds float64
	Profile string // if set, the start of the names of Go profiles to write
}

// A Report is what a contender prints, in JSON. It leaves out the warming up.
type Report struct {
	Runs int
	CPU  float64 // seconds, of the user and of the system
	// Elapsed is the time by the clock, and DatabaseCPU what PostgreSQL used in it, in seconds.
	Elapsed, DatabaseCPU float64

	Allocs float64
	Memory float64 // the bytes by which the resident set grew at most
	// Pauses holds, for each run, the seconds from the model's request for an
	// approval to the start of the approved tool; PauseCPU the same of the CPU.
	Pauses, PauseCPU []float64
	Saved            int // the bytes that a suspended run was kept in

	// New and Old are for a job with a Past: a new session, and the one that has that past.
	New, Old RunCost
}
