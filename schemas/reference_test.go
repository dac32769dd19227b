package schemas_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// layerPages names the page of docs/ that explains each type of layer.
var layerPages = map[string]string{
	"agent":      "agents.md",
	"ask-human":  "questions.md",
	"context":    "specs.md#substitution",
	"credential": "credentials.md",
	"files":      "workspace.md#file-tools",
	"flow":       "flows.md",
	"guardrail":  "guardrails.md",
	"history":    "history.md",
	"knowledge":  "knowledge.md",
	"mcp":        "mcp-tools.md",
	"memory":     "memory.md",
	"model":      "providers.md",
	"openapi":    "openapi.md",
	"output":     "output.md",
	"policy":     "policy.md",
	"prompt":     "specs.md#what-the-model-is-sent",
	"schedule":   "schedules.md",
	"shell":      "workspace.md#shell-tools",
	"skills":     "skills.md",
	"timer":      "timers.md",
	"tools":      "tools.md",
	"workspace":  "workspace.md",
}

func TestReferenceMatchesTheSchema(t *testing.T) {
	if *update { // the page is made from the new schema
		TestSchemasMatchTheCode(t)
	}
	root := gjson.Parse(readFile(t, "spec.json"))
	var page strings.Builder
	page.WriteString("# Reference\n\n<!-- Generated from the JSON Schema by `go test ./schemas -update`. -->\n\n" +
		"This page lists every key of a [spec](specs.md): first those of the file, and then those of each type of layer.\n" +
		"A layer's keys go under its `config`, and its slots under its `deps`. `compose schema` prints the same as a JSON Schema.\n\n" +
		"## The file\n")
	table(&page, root)
	for _, layer := range root.Get("properties.layers.items.allOf").Array() {
		name := layer.Get("if.properties.type.const").Str
		if layerPages[name] == "" {
			t.Errorf("layerPages has no page for the type %s", name)
		}
		fmt.Fprintf(&page, "\n## %s\n\n%s See [how to use it](%s).\n", name, layer.Get("then.description"), layerPages[name])
		if slots := layer.Get("then.properties.deps.properties"); len(slots.Map()) > 0 {
			page.WriteString("\n| slot | binds |\n|---|---|\n")
			slots.ForEach(func(name, slot gjson.Result) bool {
				fmt.Fprintf(&page, "| `%s` | %s |\n", name, cell(slot.Get("description").Str))
				return true
			})
		}
		table(&page, layer.Get("then.properties.config"))
		definitions(&page, root, name)
	}
	golden(t, "../docs/reference.md", []byte(page.String()))
}

// definitions adds a table for each part of a type's config that can hold itself.
func definitions(page *strings.Builder, root gjson.Result, layerType string) {
	for name, definition := range root.Get("$defs").ForEach {
		if part, ok := strings.CutPrefix(name.Str, layerType+"."); ok {
			fmt.Fprintf(page, "\n### A %s's %s\n", layerType, strings.ToLower(part))
			table(page, definition)
		}
	}
}

func table(page *strings.Builder, object gjson.Result) {
	if len(object.Get("properties").Map()) > 0 {
		page.WriteString("\n| key | value | meaning |\n|---|---|---|\n")
		rows(page, object, "")
	}
}

func rows(page *strings.Builder, object gjson.Result, prefix string) {
	object.Get("properties").ForEach(func(key, property gjson.Result) bool {
		value := kind(property) + bounds(property)
		if slices.ContainsFunc(object.Get("required").Array(), func(r gjson.Result) bool { return r.Str == key.Str }) {
			value += ", required"
		}
		if fallback := property.Get("default"); fallback.Exists() {
			value += fmt.Sprintf(", default `%s`", fallback)
		}
		fmt.Fprintf(page, "| `%s%s` | %s | %s |\n", prefix, key, value, cell(property.Get("description").Str))
		rows(page, property, prefix+key.Str+".")
		rows(page, property.Get("items"), prefix+key.Str+"[].")
		return true
	})
}

func kind(property gjson.Result) string {
	var choices []string
	for _, choice := range property.Get("anyOf.0.enum").Array() {
		choices = append(choices, "`"+choice.Str+"`")
	}
	if ref := property.Get("items.$ref").Str; ref != "" {
		return "list of " + strings.ToLower(ref[strings.LastIndex(ref, ".")+1:]) + "s"
	}
	types := property.Get("type").Array()
	if len(types) == 0 {
		return cmp.Or(strings.Join(choices, " or "), "any")
	}
	name := types[0].Str
	if len(types) == 2 && !property.Get("pattern").Exists() {
		name += "," + types[1].Str
	}
	return cmp.Or(map[string]string{
		"string": "text", "array": "list", "object": "mapping",
		"string,number": "duration", "array,string": "text or list", "object,boolean": "JSON Schema",
	}[name], name)
}

// bounds gives the range of a number, as in " from 1 to 100".
func bounds(property gjson.Result) string {
	var words string
	if least := property.Get("minimum"); least.Exists() {
		words += " from " + least.Raw
	}
	if most := property.Get("maximum"); most.Exists() {
		words += " to " + most.Raw
	}
	return words
}

func cell(text string) string {
	return strings.NewReplacer("|", `\|`, "<", "&lt;", "*", `\*`).Replace(text)
}
