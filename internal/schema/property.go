package schema

import (
	"net/url"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/lazy"
)

var (
	localRef       = lazy.Regexp(`"\$ref"\s*:\s*"#[/"]`)
	pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")
)

// AsProperty returns a schema with its references to its own parts
// pointing to where those are, once it is the property of that name.
func AsProperty(name string, raw []byte) string {
	if len(raw) == 0 {
		return "{}"
	}
	if gjson.GetBytes(raw, "$id").Exists() { // references start there, wherever it stands
		return string(raw)
	}
	home := `"$ref":"#/properties/` + url.PathEscape(pointerEscaper.Replace(name))
	return localRef().ReplaceAllStringFunc(string(raw), func(ref string) string {
		return home + ref[len(ref)-1:]
	})
}
