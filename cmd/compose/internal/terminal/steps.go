package terminal

import (
	"encoding/json"

	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// callName names a tool, after its step if it has one.
func callName(step, tool string) string {
	if step == "" {
		return text.Exact(tool)
	}
	return text.Exact(step) + ": " + text.Exact(tool)
}

// promptOf returns what a generate step asks its model.
func promptOf(started *runner.StepStarted) string {
	var asked drive.Generation
	_ = json.Unmarshal(started.Evaluated, &asked) // a damaged one shows as blank
	return asked.Prompt
}

// valueText returns a step's value, with text as it is.
func valueText(raw json.RawMessage) string {
	value, _ := schema.Decode(raw)
	return schema.Text(value)
}

// showStepStart shows the starts of steps that no tool's line will show.
func (p *Progress) showStepStart(e runner.Event, started *runner.StepStarted) {
	switch {
	case started.Retries > 0:
		p.note(e, Caution, "↻ %s: retry %d, after: %s", text.Exact(started.Step), started.Retries, started.LastError)
	case started.Kind == drive.KindGenerate:
		p.note(e, Plain, "→ %s: %s", text.Exact(started.Step), promptOf(started))
	}
}

func (p *Progress) showStepEnd(e runner.Event, ended *runner.StepFinished) {
	switch {
	case ended.Status == snapshot.StepContinued:
		p.note(e, Caution, "✗ %s failed, and the flow goes on: %s", text.Exact(ended.Step), ended.Failure.Message)
	case ended.Status == snapshot.StepSucceeded && ended.Kind == drive.KindGenerate:
		p.note(e, Faint, "✓ %s: %s", text.Exact(ended.Step), valueText(ended.Value))
	}
}

func (t *Transcript) stepStart(started *runner.StepStarted) {
	name := text.Exact(started.Step)
	switch {
	case started.Retries > 0:
		t.entry(Caution, "retry", "%s, after: %s", name, t.shorten(started.LastError))
	case started.Kind == drive.KindGenerate:
		t.entry(Plain, "generate", "%s: %s", name, t.shorten(promptOf(started)))
	case started.Kind != drive.KindCall: // a call has lines of its own
		t.entry(Faint, "step", "%s (%s)", name, started.Kind)
	}
}

func (t *Transcript) stepEnd(ended *runner.StepFinished) {
	name := text.Exact(ended.Step)
	switch {
	case ended.Status == snapshot.StepSkipped:
		t.entry(Faint, "skipped", "%s", name)
	case ended.Status == snapshot.StepContinued:
		t.entry(Caution, "failed", "%s, and the flow went on: %s", name, t.shorten(ended.Failure.Message))
	case ended.Status == snapshot.StepFailed:
		t.entry(Failure, "failed", "%s: %s", name, t.shorten(ended.Failure.Message))
	case ended.Kind == drive.KindUntil:
		t.entry(Faint, "until", "%s: %s", name, ended.Value)
	case ended.Value != nil && ended.Kind != drive.KindCall && ended.Kind != drive.KindSleep:
		t.entry(Faint, "value", "%s: %s", name, t.shorten(valueText(ended.Value)))
	}
}

// shorten makes one line of a long text, unless the transcript is full.
func (t *Transcript) shorten(content string) string {
	if t.Full {
		return content
	}
	return text.Line(content, 200)
}
