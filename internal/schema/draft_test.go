package schema

import (
	"fmt"
	"strings"
	"testing"
)

func TestALargeSchemaMeansWhatASmallOneDoes(t *testing.T) {
	outcome := func(keywords, description string) string {
		s, err := Compile(fmt.Appendf(nil, `{"description": %q, %s}`, description, keywords))
		if err != nil {
			return err.Error()
		}
		return fmt.Sprint(s.Validate([]any{"a", true}))
	}
	for _, keywords := range []string{
		`"items": {"type": "string", "format": "date"}`,
		`"items": [{"type": "number"}]`,
		`"prefixItems": [{"type": "number"}]`,
		`"contains": {}, "unevaluatedItems": false`,
		`"$ref": "#/$defs/list", "maxItems": 1, "$defs": {"list": {"type": "array"}}`,
		`"items": {"$dynamicRef": "#item"}, "$defs": {"item": {"$dynamicAnchor": "item", "type": "number"}}`,
	} {
		small := outcome(keywords, "")
		if large := outcome(keywords, strings.Repeat("x", largeSchema)); large != small {
			t.Errorf("%s: a small schema gives %q, and a large one %q", keywords, small, large)
		}
	}
}

func BenchmarkCompileAWideObject(b *testing.B) {
	for _, width := range []int{1000, 8000} {
		properties := make([]string, width)
		for i := range properties {
			properties[i] = fmt.Sprintf(`"p%d": {"type": "string"}`, i)
		}
		raw := []byte(`{"properties": {` + strings.Join(properties, ",") + `}}`)
		b.Run(fmt.Sprint(width), func(b *testing.B) {
			for b.Loop() {
				if _, err := Compile(raw); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
