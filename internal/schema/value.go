package schema

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// Validation turns numbers into exact fractions, which takes for ever on
// 1e9999999, and recurses once for each level.
const (
	maxNumberSize = 400
	maxDepth      = 100
)

// Decode reads one JSON value, with its numbers as [json.Number].
func Decode(raw []byte) (any, error) {
	if !json.Valid(raw) {
		return nil, fmt.Errorf("not valid JSON: %w", json.Unmarshal(raw, new(json.RawMessage)))
	}
	return decode(gjson.ParseBytes(raw), 0)
}

func decode(r gjson.Result, depth int) (v any, err error) {
	switch {
	case depth > maxDepth:
		return nil, fmt.Errorf("the value is nested more than %d levels deep", maxDepth)
	case r.Type == gjson.Number:
		if err := checkNumber(r.Raw); err != nil {
			return nil, err
		}
		return json.Number(r.Raw), nil
	case r.IsObject():
		object := map[string]any{}
		r.ForEach(func(key, value gjson.Result) bool {
			object[key.Str], err = decode(value, depth+1)
			return err == nil
		})
		return object, err
	case r.IsArray():
		array := []any{}
		r.ForEach(func(_, value gjson.Result) bool {
			v, err = decode(value, depth+1)
			array = append(array, v)
			return err == nil
		})
		return array, err
	}
	return r.Value(), nil
}

// checkNumber refuses a decimal numeral that is too costly to compute with.
func checkNumber(numeral string) error {
	var exponent int
	var err error
	i := strings.IndexAny(numeral, "eE")
	if i >= 0 {
		exponent, err = strconv.Atoi(strings.TrimLeft(numeral[i+1:], "+-"))
	}
	if err != nil || exponent > maxNumberSize || len(numeral) > maxNumberSize {
		return fmt.Errorf("the number %.20s is out of range: its length or its exponent passes %d", numeral, maxNumberSize)
	}
	return nil
}

// Unmarshal is [json.Unmarshal] with numbers of no fixed type as [json.Number].
func Unmarshal(raw []byte, v any) error {
	// A decoder copies its input into a growing buffer, and its options would not
	// reach a type that reads itself.
	if _, ok := v.(json.Unmarshaler); ok {
		return json.Unmarshal(raw, v)
	}
	return decoder(raw).Decode(v)
}

// UnmarshalStrict is [Unmarshal] that refuses unknown keys.
func UnmarshalStrict(raw []byte, v any) error {
	d := decoder(raw)
	d.DisallowUnknownFields()
	return d.Decode(v)
}

func decoder(raw []byte) *json.Decoder {
	d := json.NewDecoder(bytes.NewReader(raw))
	d.UseNumber()
	return d
}

// Encode writes v as compact JSON, leaving <, > and & as they are.
func Encode(v any) (json.RawMessage, error) {
	var out bytes.Buffer
	err := encodeLine(&out, v)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}

func encodeLine(w io.Writer, v any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

// EncodesAs reports whether [Encode] gives raw for v. It keeps no copy of either.
func EncodesAs(v any, raw []byte) bool {
	c := comparison{want: raw}
	return encodeLine(&c, v) == nil && c.equal
}

// A comparison takes the one line that an encoder writes for a value.
type comparison struct {
	want  []byte
	equal bool
}

func (c *comparison) Write(line []byte) (int, error) {
	c.equal = bytes.Equal(bytes.TrimSuffix(line, []byte("\n")), c.want)
	return len(line), nil
}

// Text is a JSON value as it reads inside other text: a string is itself, null
// is nothing and the rest is JSON.
func Text(v any) string {
	switch v := v.(type) {
	case nil:
		return ""
	case string:
		return v
	}
	raw, _ := Encode(v) // a decoded value always encodes
	return string(raw)
}
