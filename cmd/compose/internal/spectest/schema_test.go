package spectest_test

import (
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"testing"

	"github.com/compose/compose/cmd/compose/internal/spectest"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/spec"
)

var update = flag.Bool("update", false, "rewrite the schema of test files from the code")

// root is the top of the checkout.
const root = "../../../../"

func TestThePublishedSchemaMatchesTheCode(t *testing.T) {
	const path = root + "schemas/test.json"
	schema := spec.ConfigSchema(reflect.TypeFor[spectest.File]())
	schema["$schema"] = "https://json-schema.org/draft/2020-12/schema"
	schema["title"] = "compose test"
	data, err := json.MarshalIndent(schema, "", "  ")
	rig.Must(t, err)
	data = append(data, '\n')
	if *update {
		rig.Must(t, os.WriteFile(path, data, 0o644))
	}
	rig.Equal(t, rig.Read(path), string(data))
}
