package expression

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/compose/compose/internal/schema"
)

// export turns a result into a JSON value. It counts every string in it, since
// a value that holds one list many times is small only until it is stored.
func (e *evaluator) export(value any, depth int) (any, error) {
	if err := e.descend(depth); err != nil {
		return nil, err
	}
	if err := e.made(value); err != nil {
		return nil, err
	}

	switch value := value.(type) {
	case time.Time, time.Duration, *time.Location:
		return e.toText(value)
	case json.Number:
		return value, e.allocate(len(value))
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
	return e.toJSON(value, "")
}

// toJSON writes a value with sorted keys and normalized numbers, so that equal
// JSON values have the same text. With an indent it writes one member a line.
func (e *evaluator) toJSON(value any, indent string) (string, error) {
	w := &jsonWriter{evaluator: e, indent: indent}
	w.value(value, 0)
	return w.out.String(), w.err
}

// A jsonWriter writes nothing more after its first error.
type jsonWriter struct {
	evaluator *evaluator
	indent    string
	out       strings.Builder
	err       error
}

func (w *jsonWriter) write(s string) {
	if w.err == nil {
		w.err = w.evaluator.allocate(len(s))
	}
	if w.err == nil {
		w.out.WriteString(s)
	}
}

func (w *jsonWriter) value(value any, depth int) {
	if w.err == nil {
		w.err = w.evaluator.descend(depth)
	}
	if w.err != nil {
		return
	}

	switch value := value.(type) {
	case nil:
		w.write("null")
	case bool:
		w.write(fmt.Sprint(value))
	case json.Number:
		value, w.err = normalize(value)
		w.write(string(value))
	case string:
		quoted, _ := schema.Encode(value) // a string always encodes
		w.write(string(quoted))
	case []any:
		w.members("[", "]", len(value), depth, func(i int) {
			w.value(value[i], depth+1)
		})
	case map[string]any:
		keys := sortedKeys(value)
		w.members("{", "}", len(keys), depth, func(i int) {
			w.value(keys[i], depth)
			w.write(":")
			if w.indent != "" {
				w.write(" ")
			}
			w.value(value[keys[i]], depth+1)
		})
	case time.Time, time.Duration, *time.Location:
		written, _ := w.evaluator.toText(value) // it cannot fail for these
		w.value(written, depth)
	default:
		w.err = fmt.Errorf("a Go value of type %T is not JSON", value)
	}
}

func (w *jsonWriter) members(opening, closing string, n, depth int, member func(i int)) {
	w.write(opening)
	for i := 0; i < n && w.err == nil; i++ {
		if i > 0 {
			w.write(",")
		}
		w.newLine(depth + 1)
		member(i)
	}
	if n > 0 {
		w.newLine(depth)
	}
	w.write(closing)
}

func (w *jsonWriter) newLine(depth int) {
	if w.indent != "" {
		w.write("\n" + strings.Repeat(w.indent, depth))
	}
}
