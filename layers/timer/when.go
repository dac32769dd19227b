package timer

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/spec"
)

// maxYears is how far ahead a timer can be. A later time is taken for a mistake.
const maxYears = 10

// firesAt returns the time that a call of timer_set asks for. An empty argument counts
// as absent, since some models send every one.
func (args setArgs) firesAt(now time.Time) (time.Time, error) {
	after := strings.TrimSpace(args.After)
	at := strings.TrimSpace(args.At)
	var when time.Time
	var err error
	switch {
	case (after == "") == (at == ""):
		err = errors.New(`give exactly one of "after" and "at"`)
	case after != "":
		when, err = parseAfter(after, now)
	default:
		when, err = parseAt(at)
	}

	switch {
	case err != nil:
		return time.Time{}, err
	case !when.After(now):
		return time.Time{}, fmt.Errorf("%s is not in the future", format(when))
	case when.After(now.AddDate(maxYears, 0, 0)):
		return time.Time{}, fmt.Errorf("%s is more than %d years ahead", format(when), maxYears)
	}
	return when, nil
}

func parseAfter(after string, now time.Time) (time.Time, error) {
	var delay spec.Duration
	if delay.UnmarshalText([]byte(after)) != nil {
		return time.Time{}, fmt.Errorf("%q is not a duration of up to %d years; write 90s, 45m, 2h30m or 3d", text.Line(after, 50), maxYears)
	}
	return now.Add(time.Duration(delay)), nil
}

// parseAt refuses a time with no zone. To guess one would wake the model hours off.
func parseAt(at string) (time.Time, error) {
	written := strings.Replace(strings.ToUpper(at), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00"} {
		if when, err := time.Parse(layout, written); err == nil {
			return when, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a date and time with a zone; write 2030-01-31T09:00:00+01:00, or end it with Z for UTC", text.Line(at, 50))
}

func format(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// tellTime returns a sentence with the time, which a model has no other way to know.
func tellTime(now time.Time) string {
	return fmt.Sprintf("It is now %s, %s.", now.UTC().Weekday(), format(now))
}
