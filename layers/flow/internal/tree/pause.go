package tree

import (
	"errors"
	"fmt"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/spec"
)

// DurationKey returns the key under which a step that pauses has its Duration.
func (s *Step) DurationKey() string {
	if s.Kind == WaitFor {
		return "timeout"
	}
	return "sleep"
}

// ParseDuration reads the text that a step's Duration has come to.
func (s *Step) ParseDuration(written string) (spec.Duration, error) {
	var duration spec.Duration
	if err := duration.UnmarshalText([]byte(text.Line(written, maxShown))); err != nil {
		return 0, err
	}
	if duration == 0 && s.Kind == WaitFor {
		return 0, errors.New("it must be more than 0; to wait without an end, give no timeout")
	}
	return duration, nil
}

// ValueAfterPause returns the result of a step whose wait has ended with some JSON. Null
// says that the time has come, and is not held to the schema.
func (s *Step) ValueAfterPause(outcome []byte) (any, error) {
	value, err := schema.Decode(outcome)
	if err != nil {
		return nil, fmt.Errorf("the signal's value cannot be read: %w", err)
	}
	if value == nil || s.Schema == nil {
		return value, nil
	}
	if err := s.Schema.Validate(value); err != nil {
		return nil, fmt.Errorf("the signal's value does not fit the schema of the step %s: %w", s.Name, err)
	}
	return value, nil
}
