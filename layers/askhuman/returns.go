package askhuman

import (
	"encoding/json"
	"fmt"

	"github.com/compose/compose/internal/schema"
)

// The schemas of an answer's action and values when its form is not known.
const (
	anyAction = `{"type":"string"}`
	anyValues = `{"type":"object","additionalProperties":true}`
)

// answerSchema returns the schema of an [Answer] once it is accepted, given those
// of its action and its values. Only its status is always there.
func answerSchema(action, values string) json.RawMessage {
	return fmt.Appendf(nil, `{"type":"object","required":["status"],"additionalProperties":false,"properties":{`+
		`"status":{"type":"string","enum":["submitted","cancelled","timeout","unavailable"]},`+
		`"action":%s,"values":%s,"message":{"type":"string"}}}`, action, values)
}

// refine checks the parts of a form that a flow's step writes out, and returns the
// schema of its answers. The other parts are null.
func refine(args json.RawMessage) (json.RawMessage, error) {
	var given map[string]json.RawMessage
	if err := json.Unmarshal(args, &given); err != nil {
		return nil, err
	}
	isComputed := func(key string) bool { return string(given[key]) == "null" }

	form := Form{Question: "?"} // a null leaves this in place
	if err := json.Unmarshal(args, &form); err != nil {
		return nil, err
	}
	if err := form.normalise(); err != nil {
		return nil, err
	}

	action := anyAction
	if !isComputed("actions") {
		action = schema.Text(map[string]any{"enum": form.actionIDs()})
	}
	values := anyValues
	if !isComputed("fields") {
		properties := map[string]any{}
		for _, field := range form.Fields {
			properties[field.Name] = field.valueSchema()
		}
		values = schema.Text(map[string]any{"type": "object", "properties": properties, "additionalProperties": false})
	}
	return answerSchema(action, values), nil
}

// valueSchema describes the field's value in an accepted answer, which has a
// file's name in place of the file.
func (f *Field) valueSchema() any {
	switch f.Type {
	case Select:
		return map[string]any{"enum": f.optionValues()}
	case FileList:
		return json.RawMessage(`{"type":"array","items":{"type":"string"}}`)
	}
	return json.RawMessage(`{"type":"string"}`)
}
