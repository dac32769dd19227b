package mcpserver

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/askhuman"
	"github.com/compose/compose/runner"
)

// A flatForm is a question's form with only fields, as the protocol wants it. Its
// buttons, and the free answer to a form that asks for nothing else, are fields too.
type flatForm struct {
	fields  []askhuman.Field
	action  string // the name of the field that chooses the action, if there is one
	message string // the name of the field for a free answer, if there is one
}

// formQuestion returns nil for a form that asks for a file, which an elicitation cannot do.
func formQuestion(call runner.DeferredCall, form *askhuman.Form, revision string) *question {
	takesFile := func(field askhuman.Field) bool {
		return field.Type != askhuman.Paragraph && field.Type != askhuman.Select
	}
	if slices.ContainsFunc(form.Fields, takesFile) {
		return nil
	}
	parts := slices.DeleteFunc([]string{form.Title, form.Question, form.Markdown}, func(part string) bool { return part == "" })
	flat := flatten(form)
	return &question{
		call:   call,
		params: formParams(text.ExactProse(strings.Join(parts, "\n\n")), flat.schema(revision)),
		answer: func(response *mcp.ElicitResult) (runner.Answers, error) {
			return runner.Answers{Calls: map[string]any{call.ID: flat.answer(response)}}, nil
		},
	}
}

func flatten(form *askhuman.Form) flatForm {
	flat := flatForm{fields: slices.Clone(form.Fields)}
	if len(form.Actions) > 1 {
		var names []string
		for _, field := range form.Fields {
			names = append(names, field.Name)
		}
		flat.action = unusedName("action", names)
		choice := askhuman.Field{Name: flat.action, Type: askhuman.Select, Label: "Action", Required: true}
		for _, action := range form.Actions {
			choice.Options = append(choice.Options, askhuman.Option{Value: action.ID, Label: action.Label})
		}
		flat.fields = append(flat.fields, choice)
	}
	if len(flat.fields) == 0 {
		flat.message = "answer"
		flat.fields = append(flat.fields, askhuman.Field{Name: flat.message, Type: askhuman.Paragraph, Label: "Answer"})
	}
	return flat
}

// schema is written as text, to keep the fields in their order.
func (f flatForm) schema(revision string) json.RawMessage {
	var properties []string
	required := []string{}
	for _, field := range f.fields {
		name, _ := schema.Encode(field.Name) // a string always encodes
		properties = append(properties, fmt.Sprintf("%s:%s", name, schema.Text(propertyOf(field, revision))))
		if field.Required && field.Default == "" {
			required = append(required, field.Name)
		}
	}
	return fmt.Appendf(nil, `{"type":"object","properties":{%s},"required":%s}`, strings.Join(properties, ","), schema.Text(required))
}

func propertyOf(field askhuman.Field, revision string) map[string]any {
	property := map[string]any{"type": "string", "title": text.Exact(field.Label)}
	if field.Default != "" {
		property["default"] = field.Default
	}
	if field.Type != askhuman.Select {
		return property
	}

	var values, titles []string
	var choices []map[string]string
	for _, option := range field.Options {
		title := text.Exact(option.Label)
		values = append(values, option.Value)
		titles = append(titles, title)
		choices = append(choices, map[string]string{"const": option.Value, "title": title})
	}
	switch {
	case slices.Equal(values, titles):
		property["enum"] = values
	case revision >= revisionWithTitles:
		property["oneOf"] = choices
	default:
		property["enum"] = values
		property["enumNames"] = titles
	}
	return property
}

// answer leaves it to the session to check the values.
func (f flatForm) answer(response *mcp.ElicitResult) askhuman.Answer {
	if response.Action == actionDecline {
		return askhuman.Answer{Status: "cancelled"}
	}
	answer := askhuman.Answer{Values: map[string]any{}}
	for _, field := range f.fields {
		value := response.Content[field.Name]
		if value == nil {
			continue
		}
		switch field.Name {
		case f.action:
			answer.Action = schema.Text(value)
		case f.message:
			answer.Message = schema.Text(value)
		default:
			answer.Values[field.Name] = value
		}
	}
	return answer
}
