package spec

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/compose/compose/internal/schema"
)

// A Duration is written 90s, 5m, 1h30m, 7d, or as a number of seconds.
type Duration time.Duration

func (d Duration) String() string { return time.Duration(d).String() }

// MarshalText writes d as [time.Duration] does.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads any of the forms of a Duration.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := parseDuration(strings.ReplaceAll(string(text), " ", ""))
	if errors.Is(err, strconv.ErrRange) {
		return fmt.Errorf("%q is too long; a duration is at most 292 years", text)
	}
	if err != nil || parsed < 0 {
		return fmt.Errorf("%q is not a duration; write 90s, 5m, 2h, 7d or a number of seconds", text)
	}
	*d = Duration(parsed)
	return nil
}

// parseDuration fails with [strconv.ErrRange] for too many days or seconds.
func parseDuration(word string) (time.Duration, error) {
	if parsed, err := time.ParseDuration(word); err == nil {
		return parsed, nil
	}
	unit := time.Second
	number, inDays := strings.CutSuffix(word, "d")
	if inDays {
		unit = 24 * time.Hour
	}
	count, err := strconv.ParseFloat(number, 64)
	if err != nil || math.IsNaN(count) || count < 0 {
		return 0, strconv.ErrSyntax
	}
	nanoseconds := math.Round(count * float64(unit)) // else 1.001 would be a nanosecond short
	if nanoseconds >= math.MaxInt64 {
		return 0, strconv.ErrRange
	}
	return time.Duration(nanoseconds), nil
}

// A Schema is the JSON text of a JSON Schema. In a config it is checked when
// the config is read.
type Schema []byte

// MarshalJSON returns s itself.
func (s Schema) MarshalJSON() ([]byte, error) { return json.RawMessage(s).MarshalJSON() }

// UnmarshalJSON keeps a copy of data.
func (s *Schema) UnmarshalJSON(data []byte) error { return (*json.RawMessage)(s).UnmarshalJSON(data) }

// Validate checks a JSON value against s. It compiles s each time.
func (s Schema) Validate(value json.RawMessage) error {
	compiled, err := schema.Compile(s)
	if err != nil {
		return err
	}
	decoded, err := schema.Decode(value)
	if err != nil {
		return err
	}
	return compiled.Validate(decoded)
}
