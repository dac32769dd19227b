package walk

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/flow/internal/expression"
	"github.com/compose/compose/layers/flow/internal/tree"
	"github.com/compose/compose/snapshot"
)

// A call is the body of a step that calls a tool or a model, or that pauses. The
// runner makes the call, and the step reads its outcome.
type call struct {
	frame   *frame
	retries int               // that the step's retry has made
	delay   time.Duration     // before the next try
	outcome *snapshot.Outcome // nil until the current try has ended
}

func (w *walk) decideArguments(f *frame) (json.RawMessage, error) {
	args, err := w.evaluate(f.step.Value, f.scope)
	if err == nil && args[0] != '{' {
		err = wrongType(decodeRecorded(args), "an object")
	}
	if err != nil {
		return nil, withKey("with", err)
	}
	return args, nil
}

func (w *walk) decideGeneration(f *frame) (json.RawMessage, error) {
	prompt, err := textOf(f.step.Value, f.scope)
	if err == nil && strings.TrimSpace(prompt) == "" {
		err = errors.New("the text is blank")
	}
	if err != nil {
		return nil, withKey("generate", err)
	}
	system, err := textOf(f.step.System, f.scope)
	if err != nil {
		return nil, withKey("system", err)
	}
	asked := drive.Generation{Prompt: prompt, System: system, Model: f.step.Model}
	for _, source := range f.step.Attachments {
		if name, hasRun := f.scope.names[source]; hasRun || source == "prompt" {
			asked.Attachments = append(asked.Attachments, name)
		}
	}
	return w.encode(asked)
}

// textOf evaluates an expression, which may be nil, as text.
func textOf(e *expression.Value, in *scope) (string, error) {
	if e == nil {
		return "", nil
	}
	value, err := e.Eval(in.variables)
	if err != nil || value == nil {
		return "", err
	}
	return schema.Text(value), nil
}

// openCall returns the body of a step whose call is open, and asks for the call to be
// made unless it waits.
func (w *walk) openCall(f *frame) body {
	c := &call{frame: f}
	if entry := w.log.Step(f.name); entry != nil && entry.Call != nil {
		c.retries = entry.Call.Retries
	}
	w.calls[f.name] = c
	if w.ready[f.name] {
		delete(w.ready, f.name)
		w.request(c, f.item)
	}
	return c
}

// released describes the current try to the runner. Its delay passes only once.
func (c *call) released() drive.Call {
	step := c.frame.step
	released := drive.Call{
		Step: c.frame.name, Tool: toolOf(step), Model: step.Model, Shaper: step.Shaper, Delay: c.delay,
		IsFinalTry: c.retries >= step.Retries && c.frame.absorber() != nil,
	}
	c.delay = 0
	return released
}

func (c *call) advance(w *walk, f *frame) (result, bool) {
	outcome := c.outcome
	if outcome == nil {
		return result{}, false
	}
	c.outcome = nil
	r := w.resultOf(f, outcome)
	if r.failure != nil && !r.failure.Denied && c.retries < f.step.Retries {
		c.retry(w, r.failure.Message)
		return result{}, false
	}
	delete(w.calls, f.name)
	return r, true
}

// retry begins another try, with the arguments of the first.
func (c *call) retry(w *walk, because string) {
	f := c.frame
	c.retries++
	c.delay = f.step.RetryWait

	again := beginningOf(f, w.log.Step(f.name).Evaluated)
	again.Retries = c.retries
	again.LastError = because
	w.log.Begin(again)
	w.request(c, f.item)
}

func (w *walk) resultOf(f *frame, outcome *snapshot.Outcome) result {
	if outcome.Failure != nil {
		return f.failWith(*outcome.Failure)
	}
	value, err := resultOfStep(f.step, outcome)
	var encoded json.RawMessage
	if err == nil {
		encoded, err = w.encode(value)
	}
	if err != nil && f.step.Kind == tree.Call { // whoever tries it again should know
		err = fmt.Errorf("its call succeeded, but %w", err)
	}
	if err != nil {
		return f.fail(err)
	}
	return result{value: value, encoded: encoded}
}

// CheckResult implements [drive.Driver].
func (d *Driver) CheckResult(step, content string) error {
	written := d.steps[withoutPosition(step)]
	if written == nil {
		return nil
	}
	_, err := resultOfStep(written, &snapshot.Outcome{Content: content})
	return err
}

// resultOfStep reads the outcome of a step's call, which has not failed.
func resultOfStep(step *tree.Step, outcome *snapshot.Outcome) (any, error) {
	if step.Kind.Pauses() {
		return step.ValueAfterPause([]byte(outcome.Content))
	}
	return valueOf(outcome, step.Schema)
}

// valueOf reads a call's result. It is text, unless it is known to be JSON or the
// step has a schema, which may be nil.
func valueOf(outcome *snapshot.Outcome, expected *schema.Schema) (any, error) {
	if !outcome.Structured && expected == nil {
		return outcome.Content, nil
	}
	value, err := schema.Decode([]byte(outcome.Content))
	if err != nil {
		err = fmt.Errorf("its result is not JSON: %q", text.Line(outcome.Content, 200))
	} else if expected != nil {
		err = checkResult(expected, value)
	}
	if err != nil && !outcome.Structured && expected.Validate(outcome.Content) == nil { // the schema is one of text
		return outcome.Content, nil
	}
	return value, err
}

func checkResult(expected *schema.Schema, value any) error {
	if err := expected.Validate(value); err != nil {
		return fmt.Errorf("its result does not fit its schema: %w", err)
	}
	return nil
}
