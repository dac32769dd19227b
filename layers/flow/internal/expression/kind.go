package expression

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// A kind is a set of the sorts of value that an expression can have. Dates,
// durations and time zones exist only inside one, and leave it as strings.
type kind uint

const (
	stringKind   kind = 1 << iota // string
	numberKind                    // json.Number
	boolKind                      // bool
	listKind                      // []any
	objectKind                    // map[string]any
	dateKind                      // time.Time
	durationKind                  // time.Duration
	zoneKind                      // *time.Location
	nullKind                      // nil

	anyKind     = nullKind<<1 - 1
	timeKinds   = dateKind | durationKind | zoneKind
	orderedKind = stringKind | numberKind | dateKind | durationKind
)

var kindNames = []string{"a string", "a number", "a boolean", "a list", "an object", "a date", "a duration", "a time zone", "null"}

func (k kind) String() string {
	switch k {
	case anyKind:
		return "any value"
	case 0:
		return "no JSON value"
	}
	var names []string
	for i, name := range kindNames {
		if k&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, " or ")
}

func kindOf(value any) kind {
	switch value.(type) {
	case nil:
		return nullKind
	case string:
		return stringKind
	case json.Number:
		return numberKind
	case bool:
		return boolKind
	case []any:
		return listKind
	case map[string]any:
		return objectKind
	case time.Time:
		return dateKind
	case time.Duration:
		return durationKind
	case *time.Location:
		return zoneKind
	}
	return 0
}

// maxShown is the length of the longest string or number that a message shows.
const maxShown = 60

// show writes a value for a message. What is long is described and never cut,
// since half of a secret could not be masked later.
func show(value any) string {
	switch value := value.(type) {
	case string:
		if len(value) > maxShown {
			return fmt.Sprintf("a string of %d bytes", len(value))
		}
		return fmt.Sprintf("%q", value)
	case json.Number:
		if len(value) <= maxShown {
			return string(value)
		}
	case bool:
		return fmt.Sprint(value)
	}
	return kindOf(value).String()
}

// wrongKind is the error for a value that is not what its place needs.
func wrongKind(what string, want, got kind) error {
	return &typeError{fmt.Sprintf("%s must be %s, not %s", what, want, got)}
}

// A typeError is a wrong type or a missing key: a mistake that the checker finds
// beforehand if it knows the types.
type typeError struct{ message string }

func (e *typeError) Error() string { return e.message }

func typeErrorf(format string, args ...any) error {
	return &typeError{fmt.Sprintf(format, args...)}
}
