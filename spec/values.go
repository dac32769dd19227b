package spec

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/compose/compose/internal/schema"
)

// A Duration is written 90s, 5m, 1h30m, 7d, or as a number of seconds.
type Duration time.Duration

func (d Duration) String() string { return time.Duration(d).String() }

// MarshalText writes d as [time.Duration] does.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads any of the forms of a Duration.
func (d *Duration) UnmarshalText(text []byte) error {
	word := strings.ReplaceAll(string(text), " ", "")
	parsed, err := time.ParseDuration(word)
	if err != nil {
		unit := time.Second
		if days, ok := strings.CutSuffix(word, "d"); ok {
			word, unit = days, 24*time.Hour
		}
		var count float64
		count, err = strconv.ParseFloat(word, 64)
		if parsed = -1; count*float64(unit) < math.MaxInt64 {
			parsed = time.Duration(count * float64(unit))
		}
	}
	if err != nil || parsed < 0 {
		return fmt.Errorf("%q is not a duration; write 90s, 5m, 2h, 7d or a number of seconds", text)
	}
	*d = Duration(parsed)
	return nil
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

// SchemaFor returns the JSON Schema of a Go type. A field is required unless it
// has omitempty or omitzero, and its jsonschema tag is its description. It
// panics on a type that JSON cannot hold, such as a channel.
func SchemaFor[T any]() Schema {
	described, err := jsonschema.For[T](nil)
	if err != nil {
		panic("spec: " + err.Error())
	}
	raw, err := json.Marshal(described)
	if err != nil {
		panic("spec: " + err.Error())
	}
	return raw
}
