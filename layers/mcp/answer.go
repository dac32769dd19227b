package mcp

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/askhuman"
	"github.com/compose/compose/runner"
)

// A response is an answer as the server gets it. Unlike the SDK's own type, it keeps
// numbers exact, and keeps the content of a form that was submitted empty.
type response struct {
	sdk.InputResponse `json:"-"` // nil; it lets the SDK send this

	Action  string          `json:"action"`
	Content json.RawMessage `json:"content,omitempty"`
}

// A mistake is an answer that does not fit its question.
type mistake struct {
	cause  error
	values map[string]any // by field
}

// maxRefill is the length in bytes of the longest value that is put back into a form.
const maxRefill = 4000

// refill puts what was typed into a field back, so that it need not be typed again.
func (m *mistake) refill(field *askhuman.Field) {
	value, isGiven := m.values[field.Name]
	typed := asTyped(value)
	fits := field.Type == askhuman.Paragraph || hasOption(field.Options, typed)
	if isGiven && fits && len(typed) <= maxRefill && !strings.Contains(typed, secret.Mask) {
		field.Default = typed
	}
}

// read makes a response of how the question's wait has ended. A wait that ends with no
// choice, as by a timeout or an error, cancels.
func (q question) read(how *runner.Resumption) (response, *mistake) {
	if how.Value == nil {
		return response{Action: actionCancel}, nil
	}
	answer, err := q.form(nil).DecodeAnswer(how.Value)
	if err != nil {
		return response{}, &mistake{cause: err}
	}
	if answer.Status != "submitted" {
		return response{Action: actionCancel}, nil
	}
	if answer.Action == "" && len(answer.Values) > 0 {
		answer.Action = actionAccept
	}

	switch {
	case answer.Action == actionDecline, answer.Action == actionCancel:
		return response{Action: answer.Action}, nil
	case answer.Action != actionAccept:
		return response{}, &mistake{errors.New("the action must be accept, decline or cancel"), answer.Values}
	case q.URL != "":
		return response{Action: actionAccept}, nil
	}
	content, err := q.contentOf(answer.Values)
	if err != nil {
		return response{}, &mistake{err, answer.Values}
	}
	return response{Action: actionAccept, Content: content}, nil
}

// contentOf gives a form's values the types that the schema asks for, and checks them.
// A field that is left out has its default, and one that is left blank has no value.
func (q question) contentOf(values map[string]any) (json.RawMessage, error) {
	content := map[string]any{}
	var fields []string
	for _, p := range q.properties() {
		fields = append(fields, p.field)
		value, isGiven := values[p.field]
		preset := p.schema.Get("default")
		switch {
		case isGiven && strings.Contains(asTyped(value), secret.Mask):
			return nil, fmt.Errorf("the field %q held a secret value, which is never stored", p.field)
		case isGiven && !isBlank(value):
			content[p.name] = p.valueOf(value)
		case !isGiven && preset.Exists():
			content[p.name], _ = schema.Decode([]byte(preset.Raw)) // it is a part of a valid schema
		case p.required:
			return nil, fmt.Errorf("the field %q is required", p.field)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !slices.Contains(fields, name) {
			return nil, fmt.Errorf("the form has no field %.80q%s", name, text.Hint(name, fields))
		}
	}
	if q.Schema == nil {
		return schema.Encode(content)
	}
	compiled, err := schema.CompileForeign(q.Schema)
	if err != nil {
		return nil, err
	}
	typed, err := compiled.Repair(content)
	if err != nil {
		return nil, err
	}
	return schema.Encode(typed)
}

func isBlank(value any) bool {
	typed, isText := value.(string)
	return value == nil || isText && strings.TrimSpace(typed) == ""
}

// valueOf reads what was typed into a property's field. A choice may be given by its label.
func (p property) valueOf(value any) any {
	typed, isText := value.(string)
	if !isText {
		return value
	}
	switch p.kind() {
	case "array":
		options := optionsOf(p.schema.Get("items"))
		items := []any{}
		for item := range strings.FieldsFuncSeq(typed, func(r rune) bool { return r == ',' || r == '\n' }) {
			if item = strings.TrimSpace(item); item != "" {
				items = append(items, choose(options, item))
			}
		}
		return items
	case "integer", "number", "boolean":
		typed = strings.TrimSpace(typed)
	}
	return choose(optionsOf(p.schema), typed)
}

// choose returns the value of the option that a text names, or else the text.
func choose(options []askhuman.Option, typed string) string {
	if hasOption(options, typed) {
		return typed
	}
	for _, option := range options {
		if strings.EqualFold(typed, option.Value) || strings.EqualFold(typed, option.Label) {
			return option.Value
		}
	}
	return typed
}
