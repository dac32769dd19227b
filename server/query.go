package server

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/spec"
)

// tenantParameter is taken by every route that has a principal, before its handler is called.
const tenantParameter = "tenant"

// A query reads a URL's parameters. It keeps the first mistake, so that a handler
// can read all that it takes and then call check once.
type query struct {
	values url.Values
	known  []string // the names that the handler has asked for
	err    error
}

func queryOf(r *http.Request) *query {
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		err = invalid("the query cannot be read: %v", err)
	}
	return &query{values: values, known: []string{tenantParameter}, err: err}
}

// reject notes that a parameter is not as expected.
func (q *query) reject(name, expected string) {
	if q.err == nil {
		q.err = invalid("the parameter %q must be %s", name, expected)
	}
}

// list returns a parameter that may be repeated.
func (q *query) list(name string) []string {
	q.known = append(q.known, name)
	return q.values[name]
}

func (q *query) text(name string) string {
	values := q.list(name)
	if len(values) > 1 {
		q.reject(name, "given once")
	}
	return q.values.Get(name)
}

// oneOf returns a parameter that is one of two or more choices, or absent.
func (q *query) oneOf(name string, choices ...string) string {
	given := q.text(name)
	if q.values.Has(name) && !slices.Contains(choices, given) {
		last := len(choices) - 1
		q.reject(name, strings.Join(choices[:last], ", ")+" or "+choices[last])
	}
	return given
}

// maxSearch bounds the text of a search, in characters.
const maxSearch = 200

func (q *query) search() string {
	given := q.text("q")
	if utf8.RuneCountInString(given) > maxSearch {
		q.reject("q", fmt.Sprintf("at most %d characters", maxSearch))
	}
	return given
}

func (q *query) flag(name string) bool {
	return q.oneOf(name, "true", "false") == "true"
}

func (q *query) number(name string, fallback, least, most int) int {
	given := q.text(name)
	if !q.values.Has(name) {
		return fallback
	}
	number, err := strconv.Atoi(given)
	plain := err == nil && given == strconv.Itoa(number) // no plus sign or leading zero
	if !plain || number < least || number > most {
		q.reject(name, fmt.Sprintf("a whole number from %d to %d", least, most))
	}
	return number
}

// durationPattern matches the durations that the API takes. They are fewer than
// a spec's, so that none that the API's description allows can overflow.
const durationPattern = `^(([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,3}|[0-9]{1,4}(\.[0-9]{1,9})?d|[0-9]{1,9}(\.[0-9]{1,9})?s?)$`

var durationRegexp = lazy.Regexp(durationPattern)

func (q *query) duration(name string) time.Duration {
	given := q.text(name)
	if !q.values.Has(name) {
		return 0
	}
	var duration spec.Duration
	err := duration.UnmarshalText([]byte(given))
	if err != nil || !durationRegexp().MatchString(given) {
		q.reject(name, "a duration such as 30s, 5m or 7d")
	}
	return time.Duration(duration)
}

func (q *query) time(name string) time.Time {
	moment, err := time.Parse(time.RFC3339, q.text(name))
	if err != nil && q.values.Has(name) {
		q.reject(name, "a time such as 2027-01-31T09:00:00Z")
	}
	return moment
}

// check returns the first mistake. A parameter that the handler did not ask for
// is one: a misspelt filter would otherwise select everything.
func (q *query) check() error {
	if q.err != nil {
		return q.err
	}
	for _, name := range slices.Sorted(maps.Keys(q.values)) {
		if !slices.Contains(q.known, name) {
			return invalid("unknown parameter %q%s", text.Line(name, 80), text.Hint(name, q.known))
		}
	}
	return nil
}
