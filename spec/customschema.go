package spec

import (
	"encoding"
	"encoding/json"
	"errors"
	"math/big"
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/shopspring/decimal"
)

// decimalPattern allows no exponent: arithmetic on "1e999999999" would never end.
const decimalPattern = `^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)$`

// customSchema returns the schema of a type that encoding/json does not read by
// its plain Go form, or nil for a type that it does.
func customSchema(t reflect.Type) *jsonschema.Schema {
	switch t {
	case reflect.TypeFor[decimal.Decimal]():
		return &jsonschema.Schema{Types: []string{"number", "string"}, Pattern: decimalPattern}
	case reflect.TypeFor[decimal.NullDecimal]():
		return &jsonschema.Schema{Types: []string{"null", "number", "string"}, Pattern: decimalPattern}
	case reflect.TypeFor[big.Int]():
		return &jsonschema.Schema{Type: "integer"}
	}
	methods := reflect.PointerTo(t)
	switch {
	case methods.Implements(reflect.TypeFor[json.Unmarshaler]()):
		return unmarshalerSchema(t)
	case methods.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return &jsonschema.Schema{Type: "string"}
	case isBytes(t):
		return &jsonschema.Schema{Types: []string{"null", "string"}, ContentEncoding: "base64"}
	}
	return nil
}

func isBytes(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem() == reflect.TypeFor[byte]()
}

// unmarshalerSchema is customSchema for a type with an UnmarshalJSON method. Many
// such methods only check the plain form or fill in defaults, and that form tells
// a model far more than "any value" does. Only trying the method can show which
// kind it is.
func unmarshalerSchema(t reflect.Type) (s *jsonschema.Schema) {
	anyValue := &jsonschema.Schema{}
	defer func() {
		// The type's methods may not expect a zero value.
		if recover() != nil {
			s = anyValue
		}
	}()
	zero, err := json.Marshal(reflect.New(t).Interface())
	writesString := err == nil && zero[0] == '"'
	switch {
	case writesString:
		return &jsonschema.Schema{Type: "string"}
	case isBytes(t): // it keeps the JSON text, as json.RawMessage does
		return anyValue
	case err == nil && !isPlainForm(t, zero):
		return anyValue
	case !readsPlainForm(t):
		return anyValue
	}
	return nil
}

// isPlainForm reports whether a type would write this kind of JSON value if it had
// no methods.
func isPlainForm(t reflect.Type, written []byte) bool {
	switch written[0] {
	case '{':
		return t.Kind() == reflect.Struct || t.Kind() == reflect.Map
	case '[':
		return t.Kind() == reflect.Slice || t.Kind() == reflect.Array
	case 'n':
		return t.Kind() == reflect.Slice || t.Kind() == reflect.Map
	case 't', 'f':
		return t.Kind() == reflect.Bool
	}
	zero := reflect.Zero(t)
	return zero.CanInt() || zero.CanUint() || zero.CanFloat()
}

// readsPlainForm reports whether a type's UnmarshalJSON takes the kind of JSON
// value that the type would take without it.
func readsPlainForm(t reflect.Type) bool {
	read := func(sample string) error {
		return json.Unmarshal([]byte(sample), reflect.New(t).Interface())
	}
	// An empty object or list may be refused for what it lacks, which says nothing
	// against its kind.
	takesKindOf := func(sample string) bool {
		_, wrongKind := errors.AsType[*json.UnmarshalTypeError](read(sample))
		return !wrongKind
	}
	switch t.Kind() {
	case reflect.Struct:
		return len(jsonFields(t)) > 0 && takesKindOf("{}")
	case reflect.Map:
		return takesKindOf("{}")
	case reflect.Slice, reflect.Array:
		return takesKindOf("[]")
	case reflect.String:
		return takesKindOf(`""`)
	case reflect.Bool:
		return read("true") == nil
	}
	return read("0") == nil || read("1") == nil
}
