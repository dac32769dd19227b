package schema

import (
	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/compose/compose/internal/lazy"
)

// largeSchema is the size from which the choice of a draft is worth a search.
const largeSchema = 8 << 10

// differsByDraft finds the keywords that 2019-09 and 2020-12 read differently.
var differsByDraft = lazy.Regexp(`"(\$dynamic|\$recursive|\$anchor|prefixItems|additionalItems|unevaluatedItems|items"\s*:\s*\[)`)

// draftOf returns the draft of a schema that names none, which is 2020-12. But the library
// takes quadratic time for that draft, since each subschema searches all others for dynamic
// anchors. So a large schema is compiled as 2019-09 if it means the same there.
func draftOf(raw []byte) *jsonschema.Draft {
	if len(raw) >= largeSchema && !differsByDraft().Match(raw) {
		return jsonschema.Draft2019
	}
	return jsonschema.Draft2020
}
