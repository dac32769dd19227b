package walk

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/layers/flow/internal/tree"
	"github.com/compose/compose/snapshot"
)

// An outline has what a later version of a flow must know of each step, by its name.
type outline map[string]outlinedStep

type outlinedStep struct {
	Kind   tree.Kind `json:"kind"`
	Digest string    `json:"digest"`
	Tool   string    `json:"tool,omitempty"`
	Loops  string    `json:"loops,omitempty"` // the names of those around it
	// In is the name of the step around it, and in a switch also the digest of its case.
	In string `json:"in,omitempty"`
}

func outlineOf(flow *tree.Flow) outline {
	o := outline{}
	o.add(flow.Steps, "", "")
	return o
}

func (o outline) add(steps []*tree.Step, loops, in string) {
	for _, step := range steps {
		o[step.Name] = outlinedStep{Kind: step.Kind, Digest: step.Digest, Tool: step.Tool, Loops: loops, In: in}
		for _, c := range step.Cases {
			o.add(c.Steps, loops, step.Name+" "+c.Digest)
		}
		if step.Kind == tree.ForEach || step.Kind == tree.Repeat {
			o.add(step.Steps, loops+"/"+step.Name, step.Name)
		} else {
			o.add(step.Steps, loops, step.Name)
		}
	}
}

// withoutPosition returns the name that a step has in the outline.
func withoutPosition(entryName string) string {
	name, _, _ := strings.Cut(entryName, "[")
	return name
}

// progress sums up the entries of one step, over all its items and rounds.
type progress struct {
	underWay bool // one has begun, and will go on or be tried again
	finished bool // one has ended for good, and was not skipped
}

func progressByStep(record drive.Record) map[string]progress {
	all := map[string]progress{}
	for _, name := range record.Names() {
		entry := record.Step(name)
		p := all[withoutPosition(name)]
		switch entry.Status {
		case snapshot.StepRunning:
			p.underWay = true
		case snapshot.StepFailed: // one whose expression failed never began
			p.underWay = p.underWay || entry.Digest != ""
		case snapshot.StepSucceeded, snapshot.StepContinued:
			p.finished = true
		}
		all[withoutPosition(name)] = p
	}
	return all
}

// A comparison finds the drift between a record and today's steps.
type comparison struct {
	drive.Drift
	before, today outline
	steps         map[string]*tree.Step // today's
}

// Compare implements [drive.Driver].
func (d *Driver) Compare(encoded json.RawMessage, record drive.Record) drive.Drift {
	c := &comparison{today: d.outline, steps: d.steps}
	_ = json.Unmarshal(encoded, &c.before) // with no outline every step counts as changed
	reached := progressByStep(record)
	for _, name := range slices.Sorted(maps.Keys(reached)) {
		c.compareStep(name, reached[name])
	}
	if len(c.Losses) == 0 {
		c.compareOrder(d, record)
	}
	return c.Drift
}

func (c *comparison) change(format string, args ...any) {
	c.Changes = append(c.Changes, fmt.Sprintf(format, args...))
}

func (c *comparison) lose(format string, args ...any) {
	c.Losses = append(c.Losses, fmt.Sprintf(format, args...))
}

// compareStep judges what has become of a step that was reached.
func (c *comparison) compareStep(name string, p progress) {
	was := c.before[name]
	is, exists := c.today[name]
	isSame := exists && is.Kind == was.Kind && is.Digest == was.Digest && is.Loops == was.Loops
	switch {
	case isSame, !p.underWay && !p.finished:
		return
	case !exists && p.underWay:
		c.lose("the step %s is under way, and was removed or renamed, or has no id and was edited", name)
	case !exists && c.successor(was) != "":
		c.lose("the step %s has run, and may run again as the new step %s", name, c.describe(c.successor(was)))
	case !exists:
		c.change("the step %s has run, and was removed", name)
	case is.Kind != was.Kind || is.Loops != was.Loops:
		c.lose("the step %s has run, and would run again now that it is of another kind or in another loop", name)
	case p.underWay:
		c.lose("the step %s changed after it had begun, and has not succeeded yet", name)
	default:
		c.change("the step %s changed after it had run, and keeps its result", name)
	}
}

// successor returns a new step that makes the same kind of call as one that is gone,
// or "". It may well be the same step under another name.
func (c *comparison) successor(gone outlinedStep) string {
	if !gone.Kind.MakesCall() {
		return ""
	}
	for _, name := range slices.Sorted(maps.Keys(c.today)) {
		step := c.today[name]
		if c.isNew(name) && step.Kind == gone.Kind && step.Tool == gone.Tool {
			return name
		}
	}
	return ""
}

// describe names one of today's steps.
func (c *comparison) describe(name string) string { return withLine(name, c.steps[name]) }

// suspect returns the end of a message about a replay that stopped early: a colon and the name
// of a step that the replay looked up and that is new in the spec. It returns "" if there is
// none.
func (c *comparison) suspect(log *readOnlyLog) string {
	for _, entry := range slices.Sorted(maps.Keys(log.read)) {
		if name := withoutPosition(entry); c.isNew(name) {
			return ": " + c.describe(name)
		}
	}
	return ""
}

func (c *comparison) isNew(name string) bool {
	_, existed := c.before[name]
	return !existed
}

// compareOrder replays the record through today's steps. It must lead to every step
// that was reached, and past none that is new or has moved.
func (c *comparison) compareOrder(d *Driver, record drive.Record) {
	passedOver := map[string]bool{}
	w := d.newWalk(drive.Start{Concurrency: 1})
	w.passOver = func(step *tree.Step) { passedOver[step.Name] = true }
	log := &readOnlyLog{Record: record, read: map[string]bool{}}
	w.Advance(log, nil)

	for _, name := range slices.Sorted(maps.Keys(passedOver)) {
		if c.isNew(name) || c.before[name].In != c.today[name].In {
			c.lose("the step %s is now in a part of the flow that has ended, and would be skipped", c.describe(name))
		}
	}
	for _, name := range record.Names() {
		_, exists := c.today[withoutPosition(name)]
		if exists && !log.read[name] {
			c.lose("the flow has reached the step %s, and now has a step before or around it that has not run%s", name, c.suspect(log))
			return
		}
	}
}

// A readOnlyLog lets a walk replay a record and go no further. It notes what the walk reads.
type readOnlyLog struct {
	drive.Record
	read map[string]bool
}

func (l *readOnlyLog) Step(name string) *snapshot.Step {
	l.read[name] = true
	return l.Record.Step(name)
}

func (*readOnlyLog) MayRetry(string) bool               { return false }
func (*readOnlyLog) Admit() bool                        { return false }
func (*readOnlyLog) CheckSecrets(json.RawMessage) error { return nil }
func (*readOnlyLog) Begin(drive.Beginning)              {}
func (*readOnlyLog) End(drive.Ending)                   {}
func (*readOnlyLog) Release(drive.Call)                 {}
