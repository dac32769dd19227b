package walk

import (
	"encoding/json"
	"fmt"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/layers/flow/internal/expression"
)

// maxValue is the size in bytes of the largest value that a step may have.
const maxValue = 64 << 20

// evaluate returns an expression's value, as it will be recorded.
func (w *walk) evaluate(e *expression.Value, in *scope) (json.RawMessage, error) {
	value, err := e.Eval(in.variables)
	if err != nil {
		return nil, err
	}
	return w.encode(value)
}

// encode returns the JSON of a value that is fit for the record: it can be read
// back, and it holds no secret.
func (w *walk) encode(value any) (json.RawMessage, error) {
	raw, err := schema.Encode(value)
	if err != nil {
		return nil, err
	}
	if len(raw) > maxValue {
		return nil, fmt.Errorf("its value is larger than %d MiB", maxValue>>20)
	}
	if _, isText := value.(string); !isText { // only numbers and nesting have limits
		if _, err := schema.Decode(raw); err != nil {
			return nil, fmt.Errorf("its value cannot be kept: %w", err)
		}
	}
	return raw, w.log.CheckSecrets(raw)
}

// encodeChecked returns the JSON of a value that was decoded from JSON.
func encodeChecked(value any) json.RawMessage {
	raw, _ := schema.Encode(value) // a decoded value always encodes
	return raw
}

// decodeRecorded reads what encode has passed. A missing value is null.
func decodeRecorded(raw json.RawMessage) any {
	value, _ := schema.Decode(raw)
	return value
}

// holds evaluates a condition. A missing one holds.
func (w *walk) holds(condition *expression.Value, in *scope) (bool, error) {
	if condition == nil {
		return true, nil
	}
	value, err := condition.Eval(in.variables)
	if err != nil {
		return false, err
	}
	truth, ok := value.(bool)
	if !ok {
		return false, wrongType(value, "true or false")
	}
	return truth, nil
}

// wrongType names only the type of a value, which may be a secret.
func wrongType(value any, want string) error {
	got := "a number"
	switch value.(type) {
	case nil:
		got = "null"
	case bool:
		got = "true or false"
	case string:
		got = "text"
	case []any:
		got = "a list"
	case map[string]any:
		got = "an object"
	}
	return fmt.Errorf("it must be %s, and is %s", want, got)
}

// withKey says which key of a step an error is from.
func withKey(key string, err error) error { return fmt.Errorf("%s: %w", key, err) }
