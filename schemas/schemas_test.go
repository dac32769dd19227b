package schemas_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/jsonschema-go/jsonschema"
	"github.com/shopspring/decimal"
	"github.com/tidwall/gjson"

	"github.com/compose/compose/layers"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/schemas"
	"github.com/compose/compose/snapshot"
)

var update = flag.Bool("update", false, "rewrite the schemas and the reference from the code")

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func golden(t *testing.T, path string, want []byte) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, want, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(string(want), readFile(t, path)); diff != "" {
		t.Errorf("%s is out of step with the code; run: go test ./schemas -update\n%s", path, diff)
	}
}

func TestSchemasMatchTheCode(t *testing.T) {
	generated := map[string]any{
		"spec":     layers.Builtin().Schema(),
		"answers":  titled(answersSchema(t), "answers"),
		"result":   titled(describe(t, reflect.TypeFor[runner.Result]()), "result"),
		"event":    titled(eventSchema(t), "event"),
		"snapshot": titled(snapshotSchema(t), "snapshot"),
	}
	for _, name := range schemas.Names() {
		if name == "test" { // its types are the command's own, and are held there
			continue
		}
		data, err := json.MarshalIndent(generated[name], "", "  ")
		if err != nil {
			t.Fatal(err)
		}
		golden(t, name+".json", append(data, '\n'))
	}
}

func TestEveryKeyOfASpecIsDescribed(t *testing.T) {
	var visit func(node gjson.Result, path string)
	visit = func(node gjson.Result, path string) {
		node.ForEach(func(key, value gjson.Result) bool {
			isKey := strings.HasSuffix(path, "/properties") && !strings.HasSuffix(path, "/then/properties") && !strings.Contains(path, "/if/")
			if isKey && value.Get("description").Str == "" {
				t.Errorf("%s/%s has no doc tag", path, key)
			}
			if value.Type == gjson.JSON {
				visit(value, path+"/"+key.String())
			}
			return true
		})
	}
	visit(gjson.ParseBytes(schemas.Get("spec")), "")
}

func titled(s *jsonschema.Schema, name string) *jsonschema.Schema {
	s.Schema, s.Title = "https://json-schema.org/draft/2020-12/schema", "compose "+name
	return s
}

func enum(values ...any) *jsonschema.Schema { return &jsonschema.Schema{Enum: values} }

// describe leaves objects open, since later releases may add fields.
func describe(t *testing.T, of reflect.Type) *jsonschema.Schema {
	t.Helper()
	s, err := jsonschema.ForType(of, &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[json.RawMessage]():                   {Description: "Any JSON value."},
		reflect.TypeFor[[]byte]():                            {Types: []string{"string", "null"}, ContentEncoding: "base64"},
		reflect.TypeFor[decimal.Decimal]():                   {Type: "string", Description: "A decimal number."},
		reflect.TypeFor[runner.EventData]():                  {Type: "object"},
		reflect.TypeFor[snapshot.Status]():                   enum("new", "queued", "running", "succeeded", "suspended", "failed", "cancelled"),
		reflect.TypeFor[snapshot.Kind]():                     enum("result", "approval", "uncertain", "time", "signal"),
		reflect.TypeFor[snapshot.Lifecycle]():                enum("suspended", "closed"),
		reflect.TypeFor[map[string]*snapshot.Conversation](): {Type: "object", AdditionalProperties: &jsonschema.Schema{Ref: "#/$defs/conversation"}},
		reflect.TypeFor[[]*snapshot.Step]():                  {Type: "array", Items: &jsonschema.Schema{Ref: "#/$defs/step"}},
		reflect.TypeFor[snapshot.StepStatus]():               enum("running", "succeeded", "skipped", "failed", "continued"),
		reflect.TypeFor[runner.Approval](): {Types: []string{"boolean", "object"}, Required: []string{"approved"}, Properties: map[string]*jsonschema.Schema{
			"approved": {Type: "boolean"}, "message": {Type: "string"}, "by": {Type: "string"}, "args": {Type: "object"}, "approver": {Type: "object"},
		}},
	}})
	if err != nil {
		t.Fatal(err)
	}
	var open func(*jsonschema.Schema)
	open = func(s *jsonschema.Schema) {
		if s == nil {
			return
		}
		if len(s.Properties) > 0 || s.AdditionalProperties != nil && s.AdditionalProperties.Not != nil {
			s.AdditionalProperties = nil
		}
		open(s.Items)
		for _, property := range s.Properties {
			open(property)
		}
	}
	if of != reflect.TypeFor[runner.Answers]() {
		open(s)
	}
	return s
}

// answersSchema lets each optional key be null, which counts as leaving it out.
func answersSchema(t *testing.T) *jsonschema.Schema {
	s := describe(t, reflect.TypeFor[runner.Answers]())
	for _, object := range []*jsonschema.Schema{s, s.Properties["approvals"].AdditionalProperties} {
		for key, property := range object.Properties {
			if !slices.Contains(object.Required, key) {
				property.Types = []string{property.Type, "null"}
				property.Type = ""
			}
		}
	}
	return s
}

func snapshotSchema(t *testing.T) *jsonschema.Schema {
	s := describe(t, reflect.TypeFor[snapshot.Snapshot]())
	s.Defs = map[string]*jsonschema.Schema{"conversation": describe(t, reflect.TypeFor[snapshot.Conversation]())}
	s.Defs["step"] = describe(t, reflect.TypeFor[snapshot.Step]())
	return s
}

func eventSchema(t *testing.T) *jsonschema.Schema {
	s := describe(t, reflect.TypeFor[runner.Event]())
	s.Defs = map[string]*jsonschema.Schema{}
	for _, name := range strings.Fields(`run_started run_recovered model_started text_delta reasoning_delta model_retried
		model_finished tool_started tool_finished tool_deferred retrieved compacted steered layer_changed warning
		tool_progress flow_outlined step_started step_finished tool_answered wait_ended wait_cancelled wait_extended prompted
		message_delivered message_dropped idle_started idle_ended allowance_used model_postponed tool_had_no_effect
		run_succeeded run_suspended run_failed run_cancelled`) {
		data, err := runner.ParseEventData(runner.EventType(name), []byte("{}"))
		if err != nil {
			t.Fatal(err)
		}
		of := reflect.TypeOf(data).Elem()
		s.Defs[of.Name()] = describe(t, of)
		s.AllOf = append(s.AllOf, &jsonschema.Schema{
			If:   &jsonschema.Schema{Properties: map[string]*jsonschema.Schema{"type": enum(name)}},
			Then: &jsonschema.Schema{Properties: map[string]*jsonschema.Schema{"data": {Ref: "#/$defs/" + of.Name()}}},
		})
	}
	return s
}

func Example() {
	fmt.Println(gjson.GetBytes(schemas.Get("spec"), "title"))
	// Output: compose spec
}
