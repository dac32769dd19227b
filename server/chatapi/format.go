package chatapi

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/inspect"
	"github.com/compose/compose/internal/text"
)

// A responseFormat is the form in which a client expects the content.
type responseFormat struct {
	Type       string `json:"type"`
	JSONSchema struct {
		Schema any `json:"schema"`
	} `json:"json_schema"`
}

func (f *responseFormat) wantsJSON() bool { return f.Type == "json_object" || f.Type == "json_schema" }

// check refuses a format that a spec does not give. The spec's own schema shapes the output,
// and the client's has no part in the run.
func (f *responseFormat) check(plan *compositor.Plan) error {
	const param = "response_format"
	if f.Type == "" || f.Type == "text" {
		return nil
	}
	if !f.wantsJSON() {
		return badParam(param, "its type must be text, json_object or json_schema")
	}
	raw := inspect.OutputSchema(plan)
	if raw == nil {
		return badParam(param, "the spec %q has no output layer, so it does not promise JSON", plan.Spec.Name)
	}

	var given any
	if err := json.Unmarshal(raw, &given); err != nil {
		return err
	}
	wanted := f.JSONSchema.Schema
	if f.Type == "json_object" {
		wanted = map[string]any{"type": "object"}
	}
	if err := compareSchemas("output", wanted, given); err != nil {
		return badParam(param, "it does not fit the spec %q, whose %v", plan.Spec.Name, err)
	}
	return nil
}

// compareSchemas returns an error if a value of the given schema plainly is not what is wanted:
// it has another type, or lacks a required property. Two schemas for one shape are seldom
// equal, so everything else passes, and so does whatever stands behind a reference or a union.
func compareSchemas(place string, wantedSchema, givenSchema any) error {
	wanted, _ := wantedSchema.(map[string]any)
	given, _ := givenSchema.(map[string]any)
	if wanted == nil || given == nil {
		return nil
	}

	wantedType, _ := wanted["type"].(string)
	givenType, _ := given["type"].(string)
	fits := wantedType == givenType || wantedType == "number" && givenType == "integer"
	if wantedType != "" && givenType != "" && !fits {
		return fmt.Errorf("%s has the type %s, and not %s", place, givenType, text.Line(wantedType, 80))
	}

	givenProperties, _ := given["properties"].(map[string]any)
	names := slices.Sorted(maps.Keys(givenProperties))
	required, _ := wanted["required"].([]any)
	for _, entry := range required {
		name, _ := entry.(string)
		if len(names) > 0 && givenProperties[name] == nil {
			return fmt.Errorf("%s has no property %q%s", place, text.Line(name, 80), text.Hint(name, names))
		}
	}

	wantedProperties, _ := wanted["properties"].(map[string]any)
	for _, name := range names {
		if err := compareSchemas(place+"."+name, wantedProperties[name], givenProperties[name]); err != nil {
			return err
		}
	}
	return compareSchemas(place+"[]", wanted["items"], given["items"])
}
