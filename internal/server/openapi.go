package server

import (
	"bytes"
	_ "embed" // for the description
	"encoding/json"
	"net/http"
	"sync"

	"gopkg.in/yaml.v3"

	"github.com/compose/compose/schemas"
)

//go:embed openapi.yaml
var openAPISource []byte

// openAPI is the description, with the published schemas among its components.
var openAPI = sync.OnceValues(func() ([]byte, error) {
	var document map[string]any
	if err := yaml.Unmarshal(openAPISource, &document); err != nil {
		return nil, err
	}
	components := document["components"].(map[string]any)["schemas"].(map[string]any)
	components["Duration"].(map[string]any)["pattern"] = durationPattern
	for file, name := range map[string]string{"result": "Result", "event": "Event", "answers": "Answers", "snapshot": "Snapshot"} {
		var published map[string]any
		text := bytes.ReplaceAll(schemas.Get(file), []byte(`"#/$defs/`), []byte(`"#/components/schemas/`+name+"."))
		if err := json.Unmarshal(text, &published); err != nil {
			return nil, err
		}
		parts, _ := published["$defs"].(map[string]any)
		for part, definition := range parts {
			components[name+"."+part] = definition
		}
		delete(published, "$defs")
		delete(published, "$schema")
		components[name] = published
	}
	return json.MarshalIndent(document, "", "  ")
})

func getOpenAPI(w http.ResponseWriter, _ *http.Request) error {
	document, err := openAPI()
	if err != nil {
		return err
	}
	return send(w, http.StatusOK, "application/json", document)
}
