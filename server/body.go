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
	"strings"

	"github.com/compose/compose/internal/text"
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

	decoder := json.NewDecoder(strings.NewReader(body))
	decoder.UseNumber()
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(v); err != nil {
		return invalid("the body cannot be read: %s", explainJSON(err, reflect.TypeOf(v).Elem()))
	}
	if strings.TrimSpace(body[decoder.InputOffset():]) != "" {
		return invalid("the body cannot be read: there is more after the JSON object")
	}
	return nil
}

// explainJSON words an error of the JSON decoder for a client, who knows no Go types.
func explainJSON(err error, body reflect.Type) string {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Sprintf("it is not JSON, at byte %d: %v", syntax.Offset, syntax)
	}
	mismatch, isMismatch := errors.AsType[*json.UnmarshalTypeError](err)
	if isMismatch && mismatch.Field != "" {
		return fmt.Sprintf("%q cannot be a JSON %s", mismatch.Field, mismatch.Value)
	}
	if isMismatch || errors.Is(err, io.EOF) {
		return "expected a JSON object"
	}
	if _, ok := errors.AsType[base64.CorruptInputError](err); ok {
		return `an attachment's "data" is not in base64`
	}

	quotedKey, isUnknownKey := strings.CutPrefix(err.Error(), "json: unknown field ")
	if !isUnknownKey {
		return strings.TrimPrefix(err.Error(), "json: ")
	}
	var keys []string
	for field := range body.Fields() {
		keys = append(keys, field.Tag.Get("json"))
	}
	return "unknown key " + text.Line(quotedKey, 80) + text.Hint(strings.Trim(quotedKey, `"`), keys)
}

func isNull(raw json.RawMessage) bool { return len(raw) == 0 || bytes.Equal(raw, []byte("null")) }
