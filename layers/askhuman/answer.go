package askhuman

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/internal/yamltree"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

// An Answer is a person's reply to a [Form].
//
// A bare string is the short form. It picks the action of that name, or else
// fills the form's one field (or its one required field), or else is the message.
type Answer struct {
	// Status is submitted (the default), cancelled, timeout or unavailable.
	Status  string         `json:"status,omitempty"`
	Action  string         `json:"action,omitempty"` // may be left out if the form has one
	Values  map[string]any `json:"values,omitempty"` // by field; a file is an [llm.Attachment]
	Message string         `json:"message,omitempty"`
}

var statuses = []string{"submitted", "cancelled", "timeout", "unavailable"}

// accept checks an answer against its form. Files reach the model as attachments.
func accept(args, raw json.RawMessage) (runner.ToolResult, error) {
	var form Form
	if err := json.Unmarshal(args, &form); err != nil {
		return runner.ToolResult{}, fmt.Errorf("its form cannot be read: %w", err)
	}
	answer, err := form.DecodeAnswer(raw)
	if err != nil {
		return runner.ToolResult{}, err
	}
	var result runner.ToolResult
	if answer.Status == "submitted" {
		result.Attachments, err = form.check(answer)
		if err != nil {
			return result, err
		}
	} else {
		// Values that were not submitted are not checked, so the model must not get them.
		answer.Action = ""
		answer.Values = nil
	}
	result.Content = schema.Text(answer)
	return result, nil
}

// DecodeAnswer decodes an answer in its long or its short form, and fills in its status. It
// checks neither the action nor the values.
func (f *Form) DecodeAnswer(raw json.RawMessage) (*Answer, error) {
	if err := yamltree.CheckValues(raw, yamltree.AllLevels); err != nil {
		return nil, err
	}
	answer, err := f.decodeAnswer(raw)
	if err != nil {
		return nil, err
	}
	answer.Status = cmp.Or(answer.Status, "submitted")
	if !slices.Contains(statuses, answer.Status) {
		return nil, fmt.Errorf("unknown status %q%s", answer.Status, text.Hint(answer.Status, statuses))
	}
	return answer, nil
}

func (f *Form) decodeAnswer(raw json.RawMessage) (*Answer, error) {
	answer := &Answer{Values: map[string]any{}}
	if bytes.HasPrefix(raw, []byte("{")) {
		return answer, decode(raw, answer)
	}
	value, err := schema.Decode(raw)
	short := strings.TrimSpace(schema.Text(value))
	if err != nil || raw[0] == '[' || short == "" {
		return nil, errors.New("expected some text, or {status, action, values, message}")
	}
	fields := f.Fields
	if len(fields) > 1 {
		fields = slices.DeleteFunc(slices.Clone(fields), func(f Field) bool { return !f.Required })
	}
	picked := slices.IndexFunc(f.Actions, func(a Action) bool { return strings.EqualFold(short, a.ID) || strings.EqualFold(short, a.Label) })
	switch {
	case picked >= 0 && len(f.Actions) > 1:
		answer.Action = f.Actions[picked].ID
	case len(fields) == 1 && (fields[0].Type == Paragraph || fields[0].Type == Select):
		answer.Values[fields[0].Name] = short
	default:
		answer.Message = short
	}
	return answer, nil
}

func decode(raw []byte, v any) error {
	if err := schema.UnmarshalStrict(raw, v); err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

// check completes a submitted answer, and takes its files out.
func (f *Form) check(answer *Answer) (files []llm.Attachment, _ error) {
	var errs []error
	if answer.Action == "" && len(f.Actions) == 1 {
		answer.Action = f.Actions[0].ID
	}
	if !slices.Contains(f.actionIDs(), answer.Action) {
		errs = append(errs, fmt.Errorf("the action must be one of: %s", strings.Join(f.actionIDs(), ", ")))
	}
	for _, name := range slices.Sorted(maps.Keys(answer.Values)) {
		if !slices.Contains(f.fieldNames(), name) {
			errs = append(errs, fmt.Errorf("the form has no field %q%s", name, text.Hint(name, f.fieldNames())))
		}
	}
	values := map[string]any{}
	for _, field := range f.Fields {
		value, attached, err := field.check(answer.Values[field.Name])
		if err == nil && value == nil && field.Required {
			err = errors.New("is required")
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("the field %q %w", field.Name, err))
		} else if value != nil {
			values[field.Name] = value
			files = append(files, attached...)
		}
	}
	answer.Values = values
	return files, errors.Join(errs...)
}

// check returns a field's value as the model sees it, or nil if it is empty.
func (f *Field) check(value any) (any, []llm.Attachment, error) {
	if f.Type == File || f.Type == FileList {
		return f.checkFiles(value)
	}
	switch value.(type) {
	case []any, map[string]any:
		return nil, nil, errors.New("takes text")
	}
	given := schema.Text(value)
	isBlank := strings.TrimSpace(given) == ""
	if isBlank && value != nil && f.Type == Paragraph && f.Default != "" && !f.Required {
		return "", nil, nil // the person has cleared it
	}
	if isBlank {
		given = f.Default
	}
	switch {
	case given == "":
		return nil, nil, nil
	case f.Type == Paragraph || slices.Contains(f.optionValues(), given):
		return given, nil, nil
	}
	for _, o := range f.Options {
		if strings.EqualFold(given, o.Value) || strings.EqualFold(given, o.Label) {
			return o.Value, nil, nil
		}
	}
	return nil, nil, fmt.Errorf("must be one of: %s", strings.Join(f.optionValues(), ", "))
}

func (f *Field) checkFiles(value any) (any, []llm.Attachment, error) {
	list, isList := value.([]any)
	if !isList && value != nil {
		list = []any{value}
	}
	if len(list) == 0 {
		return nil, nil, nil
	}
	var files []llm.Attachment
	if err := decode([]byte(schema.Text(list)), &files); err != nil || f.Type == File && len(files) > 1 {
		return nil, nil, errors.New("takes a file as {name, media_type, data}, with its data in base64")
	}
	var names []string
	size := 0
	for _, file := range files {
		size += len(file.Data)
		if file.Name == "" || file.MediaType == "" || size > runner.MaxMessageSize {
			return nil, nil, fmt.Errorf("takes files with a name and a media_type, of at most %d MiB in all", runner.MaxMessageSize>>20)
		}
		names = append(names, file.Name)
	}
	if f.Type == File {
		return names[0], files, nil
	}
	return names, files, nil
}
