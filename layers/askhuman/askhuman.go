// Package askhuman is the layer type "ask-human": a tool by which the model puts
// a question, with a small form, to a person. The run suspends until the answer
// comes.
//
// The arguments of the deferred call are a [Form], and its result is an [Answer].
package askhuman

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

const toolName = "ask_human"

// Config is an ask-human layer's config.
type Config struct {
	MaxFields  *int          `json:"max_fields,omitempty" default:"8" min:"0" max:"8" doc:"The most fields in one form."`
	MaxActions int           `json:"max_actions,omitempty" default:"4" min:"1" max:"4" doc:"The most actions in one form."`
	Timeout    spec.Duration `json:"timeout,omitempty" doc:"How long a question waits before it counts as timed out. Default: for ever."`
}

// Type returns the layer type.
func Type() compositor.Type {
	return compositor.Define(compositor.Type{Name: "ask-human", Doc: "Lets the model ask a person."}, build)
}

type layer struct{ tools []*runner.Tool }

func build(_ *compositor.Build, config *Config) (*layer, error) {
	bounds := spec.Schema(fmt.Appendf(nil, parameters, *config.MaxFields, config.MaxActions))
	return &layer{[]*runner.Tool{{
		Name:        toolName,
		Description: "Ask the user a question and wait for the answer. Use it only for what you cannot find out or decide yourself.",
		Parameters:  json.RawMessage(bounds),
		Prepare: func(args json.RawMessage) (json.RawMessage, error) {
			normal, err := normalise(args)
			if err != nil {
				return nil, err
			}
			// The arguments have passed the schema, but it does not see "Fields" as "fields".
			return normal, bounds.Validate(normal)
		},
		Returns:    answerSchema(anyAction, anyValues),
		ReturnsFor: refine,
		Accept:     accept,
		Timeout:    time.Duration(config.Timeout),
		Expired:    json.RawMessage(`{"status":"timeout"}`),
		Digest:     "form-1", // a waiting form stays valid whatever the config becomes
	}}}, nil
}

func (l *layer) Tools() []*runner.Tool { return l.tools }

const parameters = `{"type":"object","required":["question"],"properties":{` +
	`"question":{"type":"string","maxLength":2000},` +
	`"title":{"type":"string","maxLength":200},` +
	`"markdown":{"type":"string","maxLength":20000,"description":"Background to show under the question."},` +
	`"urgency":{"type":"string","enum":["normal","high"]},` +
	`"fields":{"type":"array","maxItems":%d,"description":"What to fill in. Leave out for a free answer.",` +
	`"items":{"type":"object","required":["name"],"properties":{` +
	`"name":{"type":"string","maxLength":64},` +
	`"type":{"type":"string","enum":["paragraph","select","file","file-list"]},` +
	`"label":{"type":"string","maxLength":200},` +
	`"required":{"type":"boolean"},` +
	`"default":{"type":"string","maxLength":2000},` +
	`"options":{"type":"array","maxItems":50,"description":"The choices of a select.","items":{"anyOf":[{"type":"string","maxLength":200},` +
	`{"type":"object","required":["value"],"properties":{"value":{"type":"string","maxLength":200},"label":{"type":"string","maxLength":200}}}]}}}}},` +
	`"actions":{"type":"array","maxItems":%d,"description":"The buttons. Default: Submit.",` +
	`"items":{"type":"object","required":["id"],"properties":{"id":{"type":"string","maxLength":64},"label":{"type":"string","maxLength":80}}}}}}`
