package askhuman

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// A Form is a question as a person sees it.
type Form struct {
	Title    string   `json:"title,omitempty"`
	Question string   `json:"question"`
	Markdown string   `json:"markdown,omitempty"`
	Urgency  string   `json:"urgency"` // normal or high
	Fields   []Field  `json:"fields"`
	Actions  []Action `json:"actions"` // at least one
}

// A Field is one thing to fill in.
type Field struct {
	Name     string    `json:"name"`
	Type     FieldType `json:"type"`
	Label    string    `json:"label"`
	Required bool      `json:"required,omitempty"`
	Default  string    `json:"default,omitempty"`
	Options  []Option  `json:"options,omitempty"`
}

// FieldType says what a field's value is.
type FieldType string

// The types of field.
const (
	Paragraph FieldType = "paragraph" // text
	Select    FieldType = "select"    // the value of one option
	File      FieldType = "file"      // {name, media_type, data}, in base64
	FileList  FieldType = "file-list" // a list of those
)

// An Option is one choice of a select.
type Option struct {
	Value string `json:"value"`
	Label string `json:"label"`
}

// UnmarshalJSON also reads a bare string, as the value.
func (o *Option) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &o.Value)
	}
	type fields Option
	return json.Unmarshal(data, (*fields)(o))
}

// An Action is a button that sends the form.
type Action struct {
	ID    string `json:"id"`
	Label string `json:"label"`
}

// normalise fills in a form's defaults, and refuses one that nobody could answer.
func normalise(args json.RawMessage) (json.RawMessage, error) {
	var form Form
	if err := json.Unmarshal(args, &form); err != nil {
		return nil, err
	}
	if err := form.normalise(); err != nil {
		return nil, err
	}
	return schema.Encode(form)
}

func (f *Form) normalise() error {
	f.Title = strings.TrimSpace(f.Title)
	f.Urgency = cmp.Or(f.Urgency, "normal")
	f.Question = strings.TrimSpace(f.Question)
	if f.Question == "" {
		return errors.New("the question is blank")
	}
	if f.Fields == nil {
		f.Fields = []Field{}
	}
	if len(f.Actions) == 0 {
		f.Actions = []Action{{ID: "submit", Label: "Submit"}}
	}
	for i := range f.Fields {
		if err := f.Fields[i].normalise(); err != nil {
			return fmt.Errorf("the field %q %w", f.Fields[i].Name, err)
		}
	}
	for i, a := range f.Actions {
		f.Actions[i] = Action{strings.TrimSpace(a.ID), cmp.Or(strings.TrimSpace(a.Label), a.ID)}
	}
	if !distinct(f.fieldNames()) || !distinct(f.actionIDs()) {
		return errors.New("each field needs a name of its own, and each action an id of its own")
	}
	return nil
}

func (f *Field) normalise() error {
	f.Name = strings.TrimSpace(f.Name)
	f.Label = cmp.Or(strings.TrimSpace(f.Label), f.Name)
	if f.Type == "" && len(f.Options) > 0 {
		f.Type = Select
	}
	f.Type = cmp.Or(f.Type, Paragraph)
	if f.Type != Select {
		f.Options = nil
		if f.Type != Paragraph {
			f.Default = ""
		}
		return nil
	}
	for i, o := range f.Options {
		f.Options[i].Label = cmp.Or(strings.TrimSpace(o.Label), o.Value)
	}
	values := f.optionValues()
	switch {
	case len(values) == 0 || !distinct(values):
		return errors.New("is a select, so it needs options that are distinct and not blank")
	case f.Default != "" && !slices.Contains(values, f.Default):
		return errors.New("has a default that is not among its options")
	}
	return nil
}

func (f *Form) fieldNames() []string { return pluck(f.Fields, func(f Field) string { return f.Name }) }

func (f *Form) actionIDs() []string { return pluck(f.Actions, func(a Action) string { return a.ID }) }

func (f *Field) optionValues() []string {
	return pluck(f.Options, func(o Option) string { return o.Value })
}

func pluck[T any](items []T, key func(T) string) []string {
	keys := make([]string, len(items))
	for i, item := range items {
		keys[i] = key(item)
	}
	return keys
}

func distinct(keys []string) bool {
	return !slices.Contains(keys, "") && len(slices.Compact(slices.Sorted(slices.Values(keys)))) == len(keys)
}

// FormOf returns the form of a call that waits for a person's answer, or nil
// for any other call.
//
// Any running tool can ask too: it waits for a result, with a [runner.Wait] whose
// State has a [Form] under the key "form". That tool checks the answer itself.
func FormOf(call runner.DeferredCall) *Form {
	if call.Kind != snapshot.KindResult {
		return nil
	}
	if call.AskedByTool && call.Resumed == nil {
		return readForm(json.RawMessage(gjson.GetBytes(call.State, "form").Raw))
	}
	if call.Name != toolName {
		return nil
	}
	return readForm(call.Args)
}

// readForm returns nil for what is no form.
func readForm(raw json.RawMessage) *Form {
	normal, err := normalise(raw) // a snapshot may have been edited
	form := new(Form)
	if err != nil || json.Unmarshal(normal, form) != nil {
		return nil
	}
	return form
}
