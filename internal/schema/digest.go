package schema

import (
	"bytes"
	"encoding/json"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/text"
)

const maxDigestDepth = 64

// ForDigest returns someone else's compact schema without the patterns that RE2 refuses. The
// first release left those out, and stores hold digests of what remained.
func ForDigest(raw json.RawMessage) json.RawMessage {
	if !bytes.Contains(raw, []byte(`"pattern`)) {
		return raw
	}
	return appendForDigest(nil, gjson.ParseBytes(raw), "", 0)
}

// appendForDigest copies the part of a schema that is under a key.
func appendForDigest(out []byte, value gjson.Result, under string, depth int) []byte {
	if value.Type != gjson.JSON || depth == maxDigestDepth {
		return append(out, value.Raw...)
	}
	out = append(out, value.Raw[0])
	start := len(out)
	for key, item := range value.ForEach {
		if key.Str == "pattern" && item.Type == gjson.String && !text.IsRE2(item.Str) {
			continue
		}
		if len(out) > start {
			out = append(out, ',')
		}
		if value.IsObject() && under == "patternProperties" && !text.IsRE2(key.Str) {
			out = append(out, `"":true`...)
			continue
		}
		if value.IsObject() {
			out = append(out, key.Raw+":"...)
		}
		out = appendForDigest(out, item, key.Str, depth+1)
	}
	if value.IsArray() {
		return append(out, ']')
	}
	return append(out, '}')
}
