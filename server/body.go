package server

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/internal/yamltree"
)

// readBody decodes a request's JSON into the struct that v points to.
func readBody(r *http.Request, v any) error {
	// Any other type is read as JSON. curl -d calls everything a form, and the token
	// already keeps other sites' forms out.
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if strings.HasPrefix(mediaType, "multipart/") {
		return refuse(http.StatusUnsupportedMediaType, "", "the body must be JSON, with any file in base64")
	}

	data, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, maxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return err
	}
	if err != nil {
		return invalid("the body did not arrive whole: %v", err)
	}
	body, err := text.Decode(data)
	if err != nil {
		return invalid("the body is not text: %v", err)
	}
	if strings.TrimSpace(body) == "" {
		return invalid("the body cannot be read: expected a JSON object")
	}

	// A json.Decoder could refuse unknown keys, but it would copy a large body into
	// a buffer that doubles as it fills.
	bodyType := reflect.TypeOf(v).Elem()
	unknown := firstUnknownKey(body, bodyType)
	if err := json.Unmarshal([]byte(body), v); err != nil {
		return invalid("the body cannot be read: %s", explainJSON(err, bodyType))
	}
	if unknown != "" {
		return invalid("the body cannot be read: %s", explainUnknownKey(unknown, bodyType))
	}
	return nil
}

// keysOf returns the keys of a struct in JSON.
func keysOf(body reflect.Type) []string {
	var keys []string
	for field := range body.Fields() {
		keys = append(keys, field.Tag.Get("json"))
	}
	return keys
}

// firstUnknownKey returns, in quotes, the first key of an object that the struct has
// no field for, or "". It ignores case, as encoding/json does.
func firstUnknownKey(object string, body reflect.Type) string {
	known := keysOf(body)
	for key := range gjson.Parse(object).ForEach {
		matches := func(name string) bool { return strings.EqualFold(name, key.Str) }
		if key.Type == gjson.String && !slices.ContainsFunc(known, matches) {
			return strconv.Quote(text.Head(key.Str, 100))
		}
	}
	return ""
}

func explainUnknownKey(quotedKey string, body reflect.Type) string {
	return "unknown key " + text.Line(quotedKey, 80) + text.Hint(strings.Trim(quotedKey, `"`), keysOf(body))
}

// explainJSON words an error of the JSON decoder for a client, who knows no Go types.
func explainJSON(err error, body reflect.Type) string {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		if strings.HasSuffix(syntax.Error(), "after top-level value") {
			return "there is more after the JSON object"
		}
		return fmt.Sprintf("it is not JSON, at byte %d: %v", syntax.Offset, syntax)
	}
	mismatch, isMismatch := errors.AsType[*json.UnmarshalTypeError](err)
	if isMismatch && mismatch.Field != "" {
		return fmt.Sprintf("%q cannot be a JSON %s", mismatch.Field, mismatch.Value)
	}
	if isMismatch {
		return "expected a JSON object"
	}
	if _, ok := errors.AsType[base64.CorruptInputError](err); ok {
		return `an attachment's "data" is not in base64`
	}

	quotedKey, isUnknownKey := strings.CutPrefix(err.Error(), "json: unknown field ")
	if !isUnknownKey {
		return strings.TrimPrefix(err.Error(), "json: ")
	}
	return explainUnknownKey(quotedKey, body)
}

func isNull(raw json.RawMessage) bool { return len(raw) == 0 || bytes.Equal(raw, []byte("null")) }

// counted is a field of a body that is refused if it holds too many JSON values.
// Each costs far more memory when it is decoded than it does as text.
type counted[T any] struct{ value T }

func (c *counted[T]) UnmarshalJSON(data []byte) error {
	if err := yamltree.CheckValues(data, yamltree.AllLevels); err != nil {
		return err
	}
	*c = counted[T]{} // a key that is repeated must not add to the first
	return schema.UnmarshalStrict(data, &c.value)
}
