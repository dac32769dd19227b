// Package output is the layer type "output": it makes a run's output a JSON
// value that fits a schema.
package output

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/spec"
)

const toolName = "final_output"

// Providers want a tool's arguments to be an object, so any other output
// travels in this property.
const wrapper = "value"

// Config is an output layer's config.
type Config struct {
	Schema      spec.Schema `json:"schema,omitempty" doc:"The JSON Schema of the output. Any root type is allowed."`
	SchemaFile  string      `json:"schema_file,omitempty" doc:"A JSON or YAML file that holds the schema."`
	Description string      `json:"description,omitempty" prose:"true" doc:"What the output is, for the model."`
	Mode        string      `json:"mode,omitempty" default:"tool" enum:"tool,native,auto" doc:"How the model gives the output: by calling final_output, as text that the provider holds to the schema (native), or natively where that is known to work (auto)."`
	Retries     *int        `json:"retries,omitempty" default:"2" min:"0" doc:"How many times an invalid output goes back to the model."`
}

// Type returns the layer type.
func Type() compositor.Type {
	return compositor.Define(compositor.Type{
		Name: "output", Doc: "Makes the output a JSON value that fits a schema.", Reserved: true, Single: true,
	}, build)
}

var modes = map[string]llm.OutputMode{"tool": llm.OutputTool, "native": llm.OutputNative, "auto": llm.OutputAuto}

type layer struct {
	tool    llm.Tool
	mode    llm.OutputMode
	schema  *schema.Schema
	wrapped bool // the tool's arguments hold the output in the property wrapper
	retries int
}

func build(b *compositor.Build, config *Config) (*layer, error) {
	raw := config.Schema
	if (raw == nil) == (config.SchemaFile == "") {
		return nil, errors.New(`give either "schema" or "schema_file"`)
	}
	if raw == nil {
		raw = b.ReadSchema(&config.SchemaFile)
	}
	l := &layer{
		tool: llm.Tool{
			Name:        toolName,
			Description: cmp.Or(config.Description, "Give your final answer by calling this tool, alone. It ends the task."),
			Parameters:  json.RawMessage(raw),
		},
		mode:    modes[config.Mode],
		wrapped: gjson.GetBytes(raw, "type").Str != "object",
		retries: *config.Retries,
	}
	if raw == nil { // the file's mistakes have been reported
		return l, nil
	}
	if l.wrapped {
		l.tool.Parameters = schema.Wrap(raw, wrapper)
	}
	var err error
	l.schema, err = schema.Compile(raw)
	return l, err
}

func (l *layer) Shape() (llm.Tool, int) { return l.tool, l.retries }

// OutputMode tells the runner how to ask the model for the output.
func (l *layer) OutputMode() llm.OutputMode { return l.mode }

func (l *layer) OutputOfCall(args json.RawMessage) (json.RawMessage, error) {
	if !l.wrapped {
		return l.check(string(args))
	}
	value := gjson.GetBytes(args, wrapper)
	if !value.Exists() {
		return nil, fmt.Errorf("the argument %q is missing", wrapper)
	}
	return l.check(value.Raw)
}

func (l *layer) OutputOfText(answer string) (json.RawMessage, error) {
	answer, found := findJSON(answer)
	if !found {
		return nil, errors.New("it is not JSON")
	}
	// A provider that holds text to the tool's parameters sends the wrapper,
	// which a loose schema would take for the output itself.
	if l.wrapped && l.mode != llm.OutputTool && isWrapper(answer) {
		return l.OutputOfCall(json.RawMessage(answer))
	}
	output, err := l.check(answer)
	if err != nil && l.wrapped { // the model may have written out the tool's arguments
		if inner, innerErr := l.OutputOfCall(json.RawMessage(answer)); innerErr == nil {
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
func (l *layer) check(raw string) (json.RawMessage, error) {
	value, err := schema.Decode([]byte(raw))
	if err != nil {
		return nil, err
	}
	value, err = l.schema.Repair(value)
	if err != nil {
		return nil, err
	}
	return appendInOrder(nil, value, gjson.Parse(raw)), nil
}
