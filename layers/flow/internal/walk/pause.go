package walk

import (
	"encoding/json"

	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/layers/flow/internal/expression"
	"github.com/compose/compose/layers/flow/internal/tree"
	"github.com/compose/compose/spec"
)

// toolOf returns the name under which the runner makes a step's call.
func toolOf(step *tree.Step) string {
	if step.Kind.Pauses() {
		return string(step.Kind)
	}
	return step.Tool
}

// decidePause evaluates what a sleep or a wait_for waits for.
func (w *walk) decidePause(f *frame) (json.RawMessage, error) {
	signal, err := signalOf(f)
	if err != nil {
		return nil, withKey("wait_for", err)
	}
	duration, err := durationOf(f)
	if err != nil {
		return nil, withKey(f.step.DurationKey(), err)
	}
	return w.encode(drive.Pause{Signal: signal, Duration: duration})
}

// signalOf returns the name of the signal that a step waits for, or "" for a sleep.
func signalOf(f *frame) (string, error) {
	if f.step.Kind == tree.Sleep {
		return "", nil
	}
	name, err := wordOf(f.step.Value, f.scope, "a signal's name")
	if err != nil {
		return "", err
	}
	return name, drive.CheckSignalName(name)
}

// durationOf returns how long a step waits, or 0 if it has no timeout.
func durationOf(f *frame) (spec.Duration, error) {
	if f.step.Duration == nil {
		return 0, nil
	}
	written, err := wordOf(f.step.Duration, f.scope, "a duration")
	if err != nil {
		return 0, err
	}
	return f.step.ParseDuration(written)
}

// wordOf evaluates an expression that must give text or a number. An error says that it must be what.
func wordOf(e *expression.Value, in *scope, what string) (string, error) {
	value, err := e.Eval(in.variables)
	if err != nil {
		return "", err
	}
	switch value := value.(type) {
	case string:
		return value, nil
	case json.Number:
		return value.String(), nil
	}
	return "", wrongType(value, what)
}
