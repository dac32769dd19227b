package tools

import (
	"encoding"
	"encoding/json"
	"reflect"
	"strings"

	"github.com/compose/compose/runner"
)

// maxFillDepth ends a cycle through fields that encoding/json does not write.
const maxFillDepth = 200

// withEmptyForNil returns a copy of a function's result in which each nil slice or
// map is an empty one, so that its JSON is [] or {} and not null.
func withEmptyForNil(out any) any {
	if _, isRaw := out.(runner.ToolResult); !isRaw {
		fill(reflect.ValueOf(&out).Elem(), 0)
	}
	return out
}

// fill replaces the nil slices and maps in v. It copies all that v refers to before
// it changes that, since the function may share its result with other calls.
func fill(v reflect.Value, depth int) {
	t := v.Type()
	writesItself := implements[json.Marshaler](t) || implements[encoding.TextMarshaler](t)
	isUnexported := !v.CanSet() && v.Kind() != reflect.Struct // an embedded struct may have exported fields
	if writesItself || isUnexported || depth > maxFillDepth {
		return
	}
	switch v.Kind() {
	case reflect.Interface:
		if !v.IsNil() {
			v.Set(filledCopy(v.Elem(), depth))
		}
	case reflect.Pointer:
		if !v.IsNil() {
			v.Set(filledCopy(v.Elem(), depth).Addr())
		}
	case reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.MakeSlice(t, 0, v.Len()), v))
		if t.Elem().Kind() == reflect.Uint8 { // bytes may be many, and hold nothing to fill
			return
		}
		fallthrough
	case reflect.Array:
		for i := range v.Len() {
			fill(v.Index(i), depth+1)
		}
	case reflect.Map:
		copied := reflect.MakeMapWithSize(t, v.Len())
		for key, value := range v.Seq2() {
			copied.SetMapIndex(key, filledCopy(value, depth))
		}
		v.Set(copied)
	case reflect.Struct:
		for field, value := range v.Fields() {
			tag := field.Tag.Get("json")
			isLeftOut := tag == "-" || strings.Contains(tag, ",omitzero") && value.IsZero()
			if !isLeftOut && (field.IsExported() || field.Anonymous) {
				fill(value, depth+1)
			}
		}
	}
}

func filledCopy(v reflect.Value, depth int) reflect.Value {
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	fill(copied, depth+1)
	return copied
}
