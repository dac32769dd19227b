package server

import (
	"testing"

	"github.com/compose/compose/internal/schema"
)

func TestTheDescriptionAllowsTheNullsThatAnswersMayHave(t *testing.T) {
	c := newSite(t, "").start()
	components := c.get("/openapi.json").want(200).at("components")
	described := must(schema.Compile([]byte(`{"$ref": "#/components/schemas/Answers", "components": ` + components + `}`)))

	waiting := c.run(`{"spec": "ship", "session": "s", "prompt": "Ship."}`)
	call := waiting.at("deferred_tool_calls.0.tool_call_id")
	answers := `{"calls": null, "errors": null, "approvals": {"` + call + `":
		{"approved": true, "message": null, "by": null, "args": null, "approver": null}}}`
	c.run(`{"session": "s", "deferred_tool_results": `+answers+`}`).want(200, "status", "succeeded")

	for given, isAllowed := range map[string]bool{
		answers: true,
		`{"errors": {"a": "No."}, "approvals": null}`: true,
		`{"approvals": {"a": {"approved": null}}}`:    false,
	} {
		err := described.Validate(must(schema.Decode([]byte(given))))
		if (err == nil) != isAllowed {
			t.Errorf("%s: the description says: %v", given, err)
		}
	}
}
