package runner

import (
	"encoding/json"
	"slices"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
)

// A call's effect is decided by three things: its tool's definition, its
// arguments and its target. They are recorded when the call begins to wait and
// when it starts. An approval, and the right to run a cut call again, hold only
// while all three are the same.

// targetFormula starts a target's digest, and changes when its formula does.
const targetFormula = "1:"

// maxShownTarget is the length in characters of the line that an approver sees.
const maxShownTarget = 1000

// An effect is what was recorded of a call, or what would be today.
type effect struct {
	name         string
	args         json.RawMessage // masked
	toolDigest   string
	target       string
	targetDigest string // empty if the tool has no target, or had none in its release
}

func effectOfWait(waits *DeferredCall) effect {
	return effect{waits.Name, waits.Args, waits.ToolDigest, waits.Target, waits.TargetDigest}
}

func effectOfStart(started *ToolStarted) effect {
	return effect{started.Name, started.Args, started.ToolDigest, started.Target, started.TargetDigest}
}

// effectOf returns the effect that a call with these masked arguments has today.
func (c *conversation) effectOf(tool boundTool, id string, args json.RawMessage) effect {
	today := effect{name: tool.Name, args: args, toolDigest: tool.digest()}
	if tool.Target == nil {
		return today
	}
	target := tool.Target(new(c.newCall(tool, id, args)))
	last := &c.lastTarget
	if last.digest == "" || target.Shown != last.Shown || !slices.Equal(target.Details, last.Details) {
		*last = c.run.digestTarget(target)
	}
	today.target = last.line
	if target.ShownForCall != "" {
		today.target = text.Cut(c.run.secrets.Fixed.Redact(text.Clean(target.ShownForCall)), maxShownTarget)
	}
	today.targetDigest = last.digest
	return today
}

// A digestedTarget is a target with what is recorded of it.
type digestedTarget struct {
	Target
	line, digest string
}

func (r *run) digestTarget(target Target) digestedTarget {
	// What has been fetched differs from run to run, so it must not reach the digest.
	shown := r.secrets.Fixed.Redact(text.Clean(target.Shown))
	details := make([]string, len(target.Details))
	for i, detail := range target.Details {
		details[i] = r.secrets.Fixed.Redact(detail)
	}
	target.Details = slices.Clone(target.Details) // the tool may reuse its own
	return digestedTarget{Target: target, line: text.Cut(shown, maxShownTarget), digest: targetFormula + hash(12, shown, details)}
}

func (e effect) sameCall(today effect) bool {
	return e.name == today.name && canonical(e.args) == canonical(today.args)
}

func (e effect) sameTarget(today effect) bool {
	return e.targetDigest == "" || e.targetDigest == today.targetDigest
}

// covers reports whether today's effect is the recorded one.
func (e effect) covers(today effect) bool {
	return e.sameCall(today) && e.toolDigest == today.toolDigest && e.sameTarget(today)
}

// canonical returns a value in one spelling: keys in order, and no needless escape.
// A string stands as itself.
func canonical(raw json.RawMessage) string {
	value, err := schema.Decode(raw)
	if err != nil {
		return string(raw)
	}
	return schema.Text(value)
}

// approvalCovers reports whether what would run is what was shown for approval.
func (c *conversation) approvalCovers(j *job) bool {
	approved := effectOfWait(j.open.waits)
	return approved.covers(j.effect) || c.run.allowsDriftOf(j.open.waits) && approved.sameCall(j.effect)
}

// allowsDriftOf reports whether a request's AllowDrift covers the approval of a call. It covers
// an approval that the run started with. One that arrives later in the run is not covered,
// because whoever gave it has not agreed to any drift.
func (r *run) allowsDriftOf(waits *DeferredCall) bool {
	given := r.req.Answers.For(waits.ID)
	cameWithRequest := !given.IsZero() || !r.mailedAnswer(waits).IsZero()
	needsNoApproval := waits.AskedByTool && waits.Resumed != nil
	return r.req.AllowDrift && (cameWithRequest || needsNoApproval || r.recovered != nil)
}
