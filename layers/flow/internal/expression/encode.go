package expression

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/compose/compose/internal/schema"
)

// indent is what the function toJSON puts before a line, once for each level.
const indent = "  "

// export turns a result into a JSON value with normalized numbers. It counts all
// that is in it, since a value that holds one list many times is small only until
// it is written.
func (e *evaluator) export(value any, depth int) (any, error) {
	if err := cmp.Or(e.descend(depth), e.made(value), e.allocateEach(depth, len(indent))); err != nil {
		return nil, err
	}

	switch value := value.(type) {
	case time.Time, time.Duration, *time.Location:
		return e.toText(value)
	case json.Number:
		number, err := normalize(value)
		return number, cmp.Or(err, e.allocate(len(number)))
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			exported, err := e.export(item, depth+1)
			if err != nil {
				return nil, err
			}
			list[i] = exported
		}
		return list, nil
	case map[string]any:
		object := make(map[string]any, len(value))
		for _, key := range sortedKeys(value) {
			if err := e.made(key); err != nil {
				return nil, err
			}
			exported, err := e.export(value[key], depth+1)
			if err != nil {
				return nil, err
			}
			object[key] = exported
		}
		return object, nil
	}
	return value, nil
}

// toText returns a string as it is, and any other JSON value as compact JSON.
func (e *evaluator) toText(value any) (string, error) {
	switch value := value.(type) {
	case string:
		return value, nil
	case time.Time:
		return value.Format(time.RFC3339Nano), nil
	case time.Duration:
		return value.String(), nil
	case *time.Location:
		return value.String(), nil
	}
	return e.toJSON(value)
}

// toJSON writes a value with sorted keys and normalized numbers, so that equal
// JSON values have the same text.
func (e *evaluator) toJSON(value any) (string, error) {
	exported, err := e.export(value, 0)
	if err != nil {
		return "", err
	}
	raw, err := schema.Encode(exported)
	return string(raw), err
}
