package mcp_test

import (
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
)

func TestAStepGetsAResultWithNoNotes(t *testing.T) {
	plan := files(fake("plain", "")).Plan(t)
	const both = `"content":[{"type":"text","text":"One."}],"structuredContent":{"n":1}`
	for _, test := range []struct{ tool, result, want string }{
		{"reply", `"content":[]`, ""},
		{"reply", both, "One."},
		{"typed", both, `{"n":1}`},
		{"typed", `"content":[{"type":"text","text":"{\"n\":2}"}]`, `{"n":2}`},
		{"reply", `"structuredContent":{"n":9007199254740993}`, `{"n":9007199254740993}`},
		{"reply", `"content":[{"type":"text","text":"a"},{"type":"image","mimeType":"image/png","data":"AAAA"}]`, "a +image/png"},
		{"reply", `"content":[{"type":"resource","resource":{"uri":"x:a","text":"a"}},{"type":"resource_link","uri":"x:b"}]`, "a\nx:b"},
		{"reply", `"content":[{"type":"resource","resource":{"uri":"x:a","mimeType":"application/pdf","blob":"AAAA"}}]`, " +application/pdf"},
		{"reply", `"content":[{"type":"image","data":"?"}]`, "error: the call succeeded, but its image content cannot be read…"},
		{"reply", `"content":[{"type":"smell"}]`, `error: the call succeeded, but its result has content of the unknown type "smell"`},
		{"typed", both + `,"isError":true`, "error: One."},
		{"die", "", "unknown: the call got no reply…out of memory"},
	} {
		rig.Match(t, []string{rig.Step(t, plan, test.tool, `{"result":{`+test.result+"}}")}, test.want)
	}
}

func TestAnOutputSchemaIsWhatAToolReturns(t *testing.T) {
	listed := tools(t, files(fake("plain", "")).Plan(t))
	rig.Equal(t, string(listed["typed"].Returns), `{"type":"object","properties":{"n":{"type":"integer"}}}`)
	rig.Equal(t, string(listed["reply"].Returns), "")
}
