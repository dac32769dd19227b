// Package shaper gets from a model a JSON value that fits a schema.
package shaper

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/optional"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/llm"
)

const toolName = "final_output"

// Providers want a tool's arguments to be an object, so any other output
// travels in this property.
const wrapper = "value"

// Options say how the model is asked.
type Options struct {
	Description string // of the value; empty for a general one
	Mode        llm.OutputMode
	Retries     int
}

// A Shaper is a runner.Shaper for one schema. It is safe for concurrent use.
type Shaper struct {
	tool    llm.Tool
	mode    llm.OutputMode
	raw     json.RawMessage
	schema  *schema.Schema
	wrapped bool // the tool's arguments hold the output in the property wrapper
	retries int
}

var (
	_ optional.OutputLayer       = (*Shaper)(nil)
	_ optional.OutputModeChooser = (*Shaper)(nil)
)

// New returns the shaper of a JSON Schema.
func New(raw []byte, options Options) (*Shaper, error) {
	compiled, err := schema.Compile(raw)
	if err != nil {
		return nil, err
	}
	s := &Shaper{
		tool: llm.Tool{
			Name:        toolName,
			Description: cmp.Or(options.Description, "Give your final answer by calling this tool, alone. It ends the task."),
			Parameters:  raw,
		},
		mode:    options.Mode,
		raw:     raw,
		schema:  compiled,
		wrapped: gjson.GetBytes(raw, "type").Str != "object",
		retries: options.Retries,
	}
	if s.wrapped {
		s.tool.Parameters = schema.Wrap(raw, wrapper)
	}
	return s, nil
}

// OutputSchema returns the JSON Schema of the value itself, which the tool's
// parameters may wrap.
func (s *Shaper) OutputSchema() json.RawMessage { return s.raw }

// Shape returns the tool by which the model gives the value, and how many times
// an invalid one goes back to it.
func (s *Shaper) Shape() (llm.Tool, int) { return s.tool, s.retries }

// OutputMode tells the runner how to ask the model for the output.
func (s *Shaper) OutputMode() llm.OutputMode { return s.mode }

// OutputOfCall returns the value in the arguments of a call of that tool.
func (s *Shaper) OutputOfCall(args json.RawMessage) (json.RawMessage, error) {
	if !s.wrapped {
		return s.check(string(args))
	}
	value := gjson.GetBytes(args, wrapper)
	if !value.Exists() {
		return nil, fmt.Errorf("the argument %q is missing", wrapper)
	}
	return s.check(value.Raw)
}

// OutputOfText returns the value in an answer that the model wrote as text.
func (s *Shaper) OutputOfText(answer string) (json.RawMessage, error) {
	answer, found := findJSON(answer)
	if !found {
		return nil, errors.New("it is not JSON")
	}
	// A provider that holds text to the tool's parameters sends the wrapper,
	// which a loose schema would take for the output itself.
	if s.wrapped && s.mode != llm.OutputTool && isWrapper(answer) {
		return s.OutputOfCall(json.RawMessage(answer))
	}
	output, err := s.check(answer)
	if err != nil && s.wrapped { // the model may have written out the tool's arguments
		if inner, innerErr := s.OutputOfCall(json.RawMessage(answer)); innerErr == nil {
			return inner, nil
		}
	}
	return output, err
}

// isWrapper reports whether a JSON text is an object with the wrapper as its only key.
func isWrapper(answer string) bool {
	members := gjson.Parse(answer).Map()
	return len(members) == 1 && members[wrapper].Exists()
}

// check returns the output in a JSON text, repaired and valid.
func (s *Shaper) check(raw string) (json.RawMessage, error) {
	value, err := schema.Decode([]byte(raw))
	if err != nil {
		return nil, err
	}
	value, err = s.schema.Repair(value)
	if err != nil {
		return nil, err
	}
	return appendInOrder(nil, value, gjson.Parse(raw)), nil
}
