package wire

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestWhatAHostMayRefuseMovesToTheDescription(t *testing.T) {
	for property, want := range map[string]string{
		`{"type":"string","pattern":"^a"}`:                                    `{"type":"string","pattern":"^a"}`,
		`{"type":"string","pattern":"^(?!a)","description":"A name."}`:        `{"description":"A name. (pattern: \"^(?!a)\")","type":"string"}`,
		`{"type":"string","enum":[]}`:                                         `{"description":"(enum: [])","type":"string"}`,
		`{"patternProperties":{"^(?!a)":{}},"additionalProperties":false}`:    `{"description":"(patternProperties: {\"^(?!a)\":{}}, additionalProperties: false)"}`,
		`{"properties":{"pattern":{"const":"(?!"},"enum":{"type":"string"}}}`: `{"properties":{"pattern":{"const":"(?!"},"enum":{"type":"string"}}}`,
	} {
		got := toolSchema([]byte(`{"properties":{"v":`+property+`}}`), Set{}, nil)
		if diff := cmp.Diff(`{"type":"object","properties":{"v":`+want+`}}`, string(got)); diff != "" {
			t.Error(diff)
		}
	}
}
