package httptool

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"

	"github.com/compose/compose/layers/internal/step"
)

// maxPickDepth is how far below a reply's root a field can be picked.
const maxPickDepth = 32

// A Pick lists the fields of a JSON reply that are kept, each as the keys that lead to
// it. A nil one keeps the whole reply.
type Pick [][]string

// ParsePick reads dotted paths.
func ParsePick(paths []string) (Pick, error) {
	if len(paths) == 0 {
		return nil, errors.New("this keeps no field; name some, or remove the key to keep all")
	}
	var pick Pick
	for _, path := range paths {
		keys := strings.Split(path, ".")
		isJSONPath := keys[0] == "$" || strings.ContainsAny(path, "[]")
		if isJSONPath || slices.Contains(keys, "") {
			return nil, fmt.Errorf("%q is not a path; write keys with dots between them, as in items.id, which also goes through a list", path)
		}
		if len(keys) > maxPickDepth {
			return nil, fmt.Errorf("a path has at most %d keys", maxPickDepth)
		}
		pick = append(pick, keys)
	}
	return pick, nil
}

// trim returns a reply's body with only the picked fields. A body that is no JSON object
// or list has no fields, and stays as it is. One that is meant as such and cannot be
// read is an error, since it may hold what is not to be shown.
func (p Pick) trim(resp *http.Response, data []byte) ([]byte, error) {
	if p == nil {
		return data, nil
	}
	if len(data) > step.MaxResult {
		return nil, fmt.Errorf("the reply is larger than %d MiB, so its fields cannot be picked", step.MaxResult>>20)
	}
	content, _ := step.Decode(data, replyEncoding(resp, data))
	content = strings.TrimSpace(content)
	isValid := json.Valid([]byte(content))
	hasFields := strings.HasPrefix(content, "{") || strings.HasPrefix(content, "[")
	isMeantAsJSON := hasFields || len(data) > 0 && strings.HasSuffix(replyType(resp, data), "json")
	switch {
	case isValid && hasFields:
		resp.Header.Set("Content-Type", "application/json; charset=utf-8") // so that it is not decoded twice
		return pretty.Ugly(p.appendPicked(nil, gjson.Parse(content), 1)), nil
	case !isValid && isMeantAsJSON:
		return nil, errors.New("the reply is not valid JSON, so its fields cannot be picked")
	}
	return data, nil
}

// appendPicked appends an object or a list with only the picked fields. They keep their
// order, and numbers their digits.
func (p Pick) appendPicked(out []byte, container gjson.Result, depth int) []byte {
	isList := container.IsArray()
	opening, closing := byte('{'), byte('}')
	if isList {
		opening, closing = '[', ']'
	}
	out = append(out, opening)
	start := len(out)
	for key, value := range container.ForEach {
		below := p.below(key, isList)
		isWhole := slices.ContainsFunc(below, func(rest []string) bool { return len(rest) == 0 })
		// A null on the way says that there is nothing to pick. Any other single value
		// there is one that was not asked for.
		isOnTheWay := len(below) > 0 && (value.Type == gjson.Null || value.Type == gjson.JSON && depth < maxPickDepth)
		if !isWhole && !isOnTheWay {
			continue
		}

		if len(out) > start {
			out = append(out, ',')
		}
		if !isList {
			out = append(out, key.Raw+":"...)
		}
		if isWhole || value.Type == gjson.Null {
			out = append(out, value.Raw...)
		} else {
			out = below.appendPicked(out, value, depth+1)
		}
	}
	return append(out, closing)
}

// below returns what is left of the paths that go through one member of an object, or
// one item of a list. A path passes through a list unless its next key is "*" or an index.
func (p Pick) below(key gjson.Result, isList bool) Pick {
	name := key.String()
	var below Pick
	for _, path := range p {
		if path[0] == name || path[0] == "*" {
			below = append(below, path[1:])
		} else if isList && !isIndex(path[0]) {
			below = append(below, path)
		}
	}
	return below
}

func isIndex(key string) bool {
	_, err := strconv.ParseUint(key, 10, 31)
	return err == nil
}
