package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/askhuman"
	"github.com/compose/compose/runner"
)

const elicitMethod = "elicitation/create"

// What a person can do with a question, in the protocol's words.
const (
	actionAccept  = "accept"
	actionDecline = "decline"
	actionCancel  = "cancel"
)

const (
	maxQuestionSize = 128 << 10 // in bytes, with its schema
	maxFields       = 100
)

// A question is what a server asks of a person: to fill in a form, or to go to a page.
type question struct {
	Key     string          `json:"key,omitempty"` // in its round
	Message string          `json:"message"`
	Schema  json.RawMessage `json:"schema,omitempty"`
	URL     string          `json:"url,omitempty"`
}

// newQuestion reads the parameters of an elicitation. They pass the guardrails for the call's result.
func (t *tool) newQuestion(ctx context.Context, call *runner.Call, raw json.RawMessage) (question, error) {
	if len(raw) > maxQuestionSize {
		return question{}, fmt.Errorf("it is larger than %d KiB", maxQuestionSize>>10)
	}
	masked := t.server.access.secrets().RedactJSON(raw)
	passed, err := call.Screen(ctx, string(masked))
	if err != nil {
		return question{}, fmt.Errorf("it was %w", err)
	}
	params := gjson.Parse(passed)
	if passed != string(masked) && !params.IsObject() {
		return question{}, errors.New("a guardrail has left no form of it")
	}
	q := question{Message: cmp.Or(strings.TrimSpace(text.Clean(params.Get("message").Str)), "The server gave no message.")}
	switch mode := params.Get("mode").Str; mode {
	case "url":
		q.URL = params.Get("url").Str
		if hostOf(q.URL) == "" {
			return q, errors.New("its address is no http:// or https:// URL")
		}
		return q, nil
	case "form", "":
		q.Schema, err = usableSchema(params.Get("requestedSchema"))
		return q, cmp.Or(err, q.checkNames())
	default:
		return q, fmt.Errorf("it has the unknown mode %.40q", mode)
	}
}

// hostOf returns the host that a web address leads to, in ASCII, or "".
func hostOf(address string) string {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "https" && parsed.Scheme != "http" || parsed.Host == "" {
		return ""
	}
	return fmt.Sprintf("%+q", parsed.Host)
}

// checkNames refuses properties that a form could not tell apart.
func (q question) checkNames() error {
	properties := q.properties()
	if len(properties) > maxFields {
		return fmt.Errorf("it has more than %d fields", maxFields)
	}
	seen := map[string]bool{"": true}
	for _, p := range properties {
		if seen[p.field] {
			return fmt.Errorf("the name %.40q of a field is blank, or is used twice", p.name)
		}
		seen[p.field] = true
	}
	return nil
}

// summary returns the question in one line.
func (q question) summary() string {
	return strings.TrimSpace(text.Line(q.Message, 300) + " " + text.Line(q.URL, 2000))
}

// form returns the question as a person sees it. All of the server's words are plain text.
// No field is required in the form, or nobody could decline without filling it in.
func (q question) form(again *mistake) *askhuman.Form {
	form := &askhuman.Form{
		Question: q.Message,
		Actions:  []askhuman.Action{{ID: actionAccept, Label: "Submit"}, {ID: actionDecline, Label: "Decline"}, {ID: actionCancel, Label: "Cancel"}},
	}
	if q.URL != "" {
		form.Question += fmt.Sprintf("\n\nIf you trust the host %s, open this address yourself:\n%s", hostOf(q.URL), q.URL)
		form.Actions[0].Label = "Done"
	}
	for _, p := range q.properties() {
		field := p.formField()
		if again != nil {
			again.refill(&field)
		}
		form.Fields = append(form.Fields, field)
	}
	if again != nil {
		form.Question += "\n\nThe last answer was not sent: " + text.Line(again.cause.Error(), 1000)
	}
	return form
}

// A property is one value that a question asks for.
type property struct {
	name     string
	field    string // its name in a form
	schema   gjson.Result
	required bool
}

// properties lists them in the schema's order.
func (q question) properties() []property {
	root := gjson.ParseBytes(q.Schema)
	required := map[string]bool{}
	for _, name := range root.Get("required").Array() {
		required[name.Str] = true
	}
	var properties []property
	for name, own := range root.Get("properties").ForEach {
		properties = append(properties, property{name: name.Str, field: strings.TrimSpace(name.Str), schema: own, required: required[name.Str]})
	}
	return properties
}

func (p property) kind() string { return p.schema.Get("type").Str }

// formField makes a select of a property that has choices, and text of any other.
func (p property) formField() askhuman.Field {
	field := askhuman.Field{Name: p.field, Type: askhuman.Paragraph, Label: p.label(), Default: asTyped(p.schema.Get("default").Value())}
	if preset := p.schema.Get("default"); preset.Type == gjson.Number {
		field.Default = preset.Raw // with all its digits
	}
	options := optionsOf(p.schema)
	if len(options) == 0 {
		return field
	}
	field.Type = askhuman.Select
	field.Options = options
	if !hasOption(options, field.Default) {
		field.Default = ""
	}
	return field
}

// label has the property's title, what it takes, and its description.
func (p property) label() string {
	var hints []string
	if p.required {
		hints = append(hints, "required")
	}
	switch kind := p.kind(); {
	case kind == "array":
		var values []string
		for _, option := range optionsOf(p.schema.Get("items")) {
			values = append(values, option.Label)
		}
		hints = append(hints, strings.TrimSuffix("any number, with commas between: "+strings.Join(values, ", "), ": "))
	case kind == "integer", kind == "number":
		hints = append(hints, kind)
	case p.schema.Get("format").Exists():
		hints = append(hints, p.schema.Get("format").Str)
	}
	label := cmp.Or(p.schema.Get("title").Str, p.field)
	if len(hints) > 0 {
		label += " (" + strings.Join(hints, "; ") + ")"
	}
	if description := p.schema.Get("description").Str; description != "" {
		label += ": " + description
	}
	return text.Line(label, 1000)
}

// optionsOf returns a schema's choices, in any of the ways that the protocol has to list them.
func optionsOf(own gjson.Result) []askhuman.Option {
	if own.Get("type").Str == "boolean" {
		return []askhuman.Option{{Value: "true", Label: "Yes"}, {Value: "false", Label: "No"}}
	}
	var options []askhuman.Option
	seen := map[string]bool{"": true}
	add := func(value, title gjson.Result) {
		if !seen[value.String()] {
			seen[value.String()] = true
			options = append(options, askhuman.Option{Value: value.String(), Label: cmp.Or(title.Str, value.String())})
		}
	}
	names := own.Get("enumNames").Array()
	for i, value := range own.Get("enum").Array() {
		var title gjson.Result
		if i < len(names) {
			title = names[i]
		}
		add(value, title)
	}
	for _, choice := range slices.Concat(own.Get("oneOf").Array(), own.Get("anyOf").Array()) {
		add(choice.Get("const"), choice.Get("title"))
	}
	return options
}

func hasOption(options []askhuman.Option, value string) bool {
	return slices.ContainsFunc(options, func(o askhuman.Option) bool { return o.Value == value })
}

// asTyped returns a value as a person would type it.
func asTyped(value any) string {
	list, isList := value.([]any)
	if value == nil {
		return ""
	}
	if !isList {
		return schema.Text(value)
	}
	items := make([]string, len(list))
	for i, item := range list {
		items[i] = schema.Text(item)
	}
	return strings.Join(items, ", ")
}
