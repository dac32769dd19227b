package server

import (
	"bytes"
	_ "embed" // for the description
	"encoding/json"
	"maps"
	"net/http"
	"sync"

	"gopkg.in/yaml.v3"

	"github.com/compose/compose/schemas"
)

//go:embed openapi.yaml
var openAPISource []byte

// publishedSchemas has the components that come from the package schemas, by their names there.
var publishedSchemas = map[string]string{"result": "Result", "event": "Event", "answers": "Answers", "snapshot": "Snapshot"}

// openAPI returns the API's description, which its callers share.
var openAPI = sync.OnceValues(func() (map[string]any, error) {
	var document map[string]any
	if err := yaml.Unmarshal(openAPISource, &document); err != nil {
		return nil, err
	}
	components := document["components"].(map[string]any)["schemas"].(map[string]any)
	components["Duration"].(map[string]any)["pattern"] = durationPattern
	for file, name := range publishedSchemas {
		if err := addComponent(components, name, schemas.Get(file)); err != nil {
			return nil, err
		}
	}
	return document, nil
})

// addComponent adds a JSON Schema under a name, and each of its definitions as NAME.PART.
func addComponent(components map[string]any, name string, source []byte) error {
	source = bytes.ReplaceAll(source, []byte(`"#/$defs/`), []byte(`"#/components/schemas/`+name+"."))
	var schema map[string]any
	if err := json.Unmarshal(source, &schema); err != nil {
		return err
	}
	definitions, _ := schema["$defs"].(map[string]any)
	for part, definition := range definitions {
		components[name+"."+part] = definition
	}
	delete(schema, "$defs")
	delete(schema, "$schema")
	components[name] = schema
	return nil
}

func getOpenAPI(w http.ResponseWriter, r *http.Request) error {
	document, err := openAPI()
	if err != nil {
		return err
	}
	if prefix := prefixOf(r); prefix != "" {
		document = maps.Clone(document)
		document["servers"] = []map[string]string{{"url": prefix}}
	}
	body, err := json.MarshalIndent(document, "", "  ")
	if err != nil {
		return err
	}
	return send(w, http.StatusOK, "application/json", body)
}
