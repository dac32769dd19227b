// Package model is the layer type "model": a language model of some provider.
package model

import (
	"github.com/compose/compose/compositor"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

// Config is a model layer's config.
type Config struct {
	Provider string `json:"provider" required:"true" enum:"script" doc:"Who serves the model."`
	Script   []Turn `json:"script,omitempty" doc:"For the provider script: its answers, one for each turn of the session."`
}

// Type returns the layer type.
func Type() compositor.Type {
	return compositor.Define(compositor.Type{
		Name: "model", Doc: "A language model. The one named llm drives the run.",
		DefaultName: runner.MainModel, Reserved: true, Check: runner.Check,
	}, build)
}

func build(_ *compositor.Build, config *Config) (llm.Model, error) {
	return Script(config.Script...), nil
}
