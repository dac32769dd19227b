package wire

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/text"
)

// isUnportable reports whether a keyword is one that a host may refuse with this value,
// or fail to make a grammar of: a pattern that is not RE2, or an empty enum.
func isUnportable(keyword string, v gjson.Result) bool {
	switch keyword {
	case "pattern":
		return v.Type == gjson.String && !text.IsRE2(v.Str)
	case "patternProperties":
		return slices.ContainsFunc(v.Get("@keys").Array(), func(key gjson.Result) bool { return !text.IsRE2(key.Str) })
	case "enum":
		return v.IsArray() && !v.Get("0").Exists()
	}
	return false
}

// describeUnportable writes a description that states the unportable keywords of a
// schema, if it has any. It returns the keywords that must then be left out.
func (w *jsonWriter) describeUnportable(schema gjson.Result) []string {
	var moved, kept []string
	for key, v := range schema.ForEach {
		if isUnportable(key.Str, v) {
			moved = append(moved, key.Str)
		} else {
			kept = append(kept, key.Str)
		}
	}
	if moved == nil {
		return nil
	}
	if slices.Contains(moved, "patternProperties") { // alone, it would rule out the keys that match
		moved = append(moved, "additionalProperties")
		kept = slices.DeleteFunc(kept, func(key string) bool { return key == "additionalProperties" })
	}
	w.describe(schema, schema.Get("description").Str, kept)
	return append(moved, "description")
}
