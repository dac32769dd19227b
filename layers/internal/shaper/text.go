package shaper

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/internal/schema"
)

// fences capture what may be the JSON of an answer. The greedy ones run to the
// last fence, so that an answer with two blocks yields no valid JSON.
var fences = []func() *regexp.Regexp{
	lazy.Regexp("(?s)```[A-Za-z0-9]*\\s(.*)```"),
	lazy.Regexp(`(?s)~~~[A-Za-z0-9]*\s(.*)~~~`),
	lazy.Regexp("(?s)(?:```+|~~~+)[A-Za-z0-9]*\\s(.*)"), // never closed
	lazy.Regexp("(?s)^```+(?i:json)?(.*)"),              // with no break after it
}

// findJSON returns the one JSON value that an answer is, or has in a code fence.
func findJSON(answer string) (string, bool) {
	answer = strings.TrimSpace(strings.TrimPrefix(answer, "\ufeff"))
	if value, ok := wholeJSON(answer); ok {
		return value, true
	}
	for _, fence := range fences {
		match := fence().FindStringSubmatch(answer)
		if match == nil {
			continue
		}
		if value, ok := wholeJSON(match[1]); ok {
			return value, true
		}
	}
	return "", false
}

// wholeJSON reports whether a text is JSON, apart from what is left of a closing fence.
func wholeJSON(text string) (string, bool) {
	text = strings.TrimSpace(strings.TrimRight(text, "`~"))
	return text, json.Valid([]byte(text))
}

// appendInOrder encodes a checked value with its keys in the order in which the
// model wrote them. The model's own text will not do: it may have been repaired,
// or name a key twice.
func appendInOrder(out []byte, value any, written gjson.Result) []byte {
	if written.Type == gjson.String && schema.KindOf(value) != "string" {
		written = gjson.Parse(strings.TrimSpace(written.Str))
	}
	switch value := value.(type) {
	case map[string]any:
		return appendObject(out, value, written)
	case []any:
		items := written.Array()
		out = append(out, '[')
		for i, item := range value {
			if i > 0 {
				out = append(out, ',')
			}
			out = appendInOrder(out, item, items[i])
		}
		return append(out, ']')
	}
	encoded, _ := schema.Encode(value) // a decoded value always encodes
	return append(out, encoded...)
}

func appendObject(out []byte, object map[string]any, written gjson.Result) []byte {
	var keys []string
	members := map[string]gjson.Result{}
	for key, member := range written.ForEach {
		_, kept := object[key.Str]
		_, repeated := members[key.Str]
		if kept && !repeated {
			keys = append(keys, key.Str)
		}
		members[key.Str] = member // the last one counts, as in decoding
	}
	out = append(out, '{')
	for i, key := range keys {
		if i > 0 {
			out = append(out, ',')
		}
		name, _ := schema.Encode(key)
		out = append(out, name...)
		out = append(out, ':')
		out = appendInOrder(out, object[key], members[key])
	}
	return append(out, '}')
}
