package server

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/spec"
)

// readBody decodes a request's JSON into the struct that v points to.
func readBody(r *http.Request, v any) error {
	// curl -d calls anything a form, and the token already keeps other sites' forms out.
	if media, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); strings.HasPrefix(media, "multipart/") {
		return refuse(http.StatusUnsupportedMediaType, "", "the body must be JSON, with any file in base64")
	}
	data, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, maxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return err
	} else if err != nil {
		return invalid("the body did not arrive whole: %v", err)
	}
	body, err := text.Decode(data)
	if err != nil {
		return invalid("the body is not text: %v", err)
	}
	decoder := json.NewDecoder(strings.NewReader(body))
	decoder.UseNumber()
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(v); err == nil && strings.TrimSpace(body[decoder.InputOffset():]) != "" {
		err = errors.New("there is more after the JSON object")
	}
	if err == nil {
		return nil
	}
	return invalid("the body cannot be read: %s", explainJSON(err, reflect.TypeOf(v).Elem()))
}

func explainJSON(err error, body reflect.Type) string {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return "it is not JSON, at byte " + strconv.FormatInt(syntax.Offset, 10) + ": " + syntax.Error()
	} else if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return strconv.Quote(wrong.Field) + " cannot be a JSON " + wrong.Value
	} else if ok || errors.Is(err, io.EOF) {
		return "expected a JSON object"
	} else if _, ok := errors.AsType[base64.CorruptInputError](err); ok {
		return `an attachment's "data" is not in base64`
	}
	quoted, unknown := strings.CutPrefix(err.Error(), "json: unknown field ")
	if !unknown {
		return strings.TrimPrefix(err.Error(), "json: ")
	}
	var keys []string
	for field := range body.Fields() {
		keys = append(keys, field.Tag.Get("json"))
	}
	return "unknown key " + text.Line(quoted, 80) + text.Hint(strings.Trim(quoted, `"`), keys)
}

func isNull(raw json.RawMessage) bool { return len(raw) == 0 || bytes.Equal(raw, []byte("null")) }

// A query reads a URL's parameters, and keeps the first mistake.
type query struct {
	values url.Values
	known  []string
	err    error
}

func queryOf(r *http.Request) *query {
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		err = invalid("the query cannot be read: %v", err)
	}
	return &query{values: values, err: err}
}

func (q *query) wrong(name, expected string) {
	if q.err == nil {
		q.err = invalid("the parameter %q must be %s", name, expected)
	}
}

func (q *query) text(name string) string {
	if q.known = append(q.known, name); len(q.values[name]) > 1 {
		q.wrong(name, "given once")
	}
	return q.values.Get(name)
}

func (q *query) list(name string) []string {
	q.known = append(q.known, name)
	return q.values[name]
}

func (q *query) number(name string, fallback, least, most int) int {
	given := q.text(name)
	if !q.values.Has(name) {
		return fallback
	}
	number, err := strconv.Atoi(given)
	if err != nil || given != strconv.Itoa(number) || number < least || number > most {
		q.wrong(name, "a whole number from "+strconv.Itoa(least)+" to "+strconv.Itoa(most))
	}
	return number
}

// durationPattern is as much of a spec's durations as the API's description can promise.
const durationPattern = `^(([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,3}|[0-9]{1,4}(\.[0-9]{1,9})?d|[0-9]{1,9}(\.[0-9]{1,9})?s?)$`

var isDuration = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(durationPattern) })

func (q *query) duration(name string) time.Duration {
	var d spec.Duration
	if given := q.text(name); q.values.Has(name) && (!isDuration().MatchString(given) || d.UnmarshalText([]byte(given)) != nil) {
		q.wrong(name, "a duration such as 30s, 5m or 7d")
	}
	return time.Duration(d)
}

// done refuses a parameter that nobody asked for: a misspelt filter would
// otherwise select everything.
func (q *query) done() error {
	for _, name := range slices.Sorted(maps.Keys(q.values)) {
		if q.err == nil && !slices.Contains(q.known, name) {
			return invalid("unknown parameter %q%s", text.Line(name, 80), text.Hint(name, q.known))
		}
	}
	return q.err
}
