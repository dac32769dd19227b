// Package output is the layer type "output": it makes a run's output a JSON
// value that fits a schema.
package output

import (
	"errors"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers/internal/shaper"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/spec"
)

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

func build(b *compositor.Build, config *Config) (*shaper.Shaper, error) {
	raw := config.Schema
	if (raw == nil) == (config.SchemaFile == "") {
		return nil, errors.New(`give either "schema" or "schema_file"`)
	}
	if raw == nil {
		raw = b.ReadSchema(&config.SchemaFile)
	}
	if raw == nil { // the file's mistakes have been reported
		raw = spec.Schema("{}")
	}
	return shaper.New(raw, shaper.Options{
		Description: config.Description,
		Mode:        modes[config.Mode],
		Retries:     *config.Retries,
	})
}
