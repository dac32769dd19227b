package schedule

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/spec"
)

// named has the lines that the usual names stand for.
var named = map[string]string{
	"@hourly":   "0 * * * *",
	"@daily":    "0 0 * * *",
	"@midnight": "0 0 * * *",
	"@weekly":   "0 0 * * 0",
	"@monthly":  "0 0 1 * *",
	"@yearly":   "0 0 1 1 *",
	"@annually": "0 0 1 1 *",
}

// The positions of a cron line's fields.
const (
	minuteField  = 0
	weekdayField = 4
)

// fieldRules describes each field of a cron line, for errors.
var fieldRules = []struct{ name, values string }{
	{"minute", "0 to 59"},
	{"hour", "0 to 23"},
	{"day of the month", "1 to 31"},
	{"month", "1 to 12 or jan to dec"},
	{"day of the week", "0 to 7 or sun to sat"},
}

// parse returns the function that gives a line's first tick after a time.
func parse(line string, zone *time.Location) (func(time.Time) time.Time, error) {
	if length, ok := strings.CutPrefix(line, "@every"); ok {
		every, err := parseInterval(length)
		return every.next, err
	}
	if strings.HasPrefix(line, "@") {
		fields, ok := named[line]
		if !ok {
			return nil, fmt.Errorf("unknown name %q%s", line, text.Hint(line, slices.Sorted(maps.Keys(named))))
		}
		line = fields
	}
	c, err := parseCalendar(line, zone)
	return c.next, err
}

func parseInterval(written string) (interval, error) {
	var parsed spec.Duration
	err := parsed.UnmarshalText([]byte(written))
	length := time.Duration(parsed)
	if err != nil || length < time.Second || length%time.Second != 0 {
		return 0, errors.New(`an interval is a whole number of seconds, and at least one; write it as in "@every 30s", "@every 1h30m" or "@every 2d"`)
	}
	return interval(length / time.Second), nil
}

func parseCalendar(line string, zone *time.Location) (*calendar, error) {
	if strings.HasPrefix(line, "TZ=") || strings.HasPrefix(line, "CRON_TZ=") {
		return nil, errors.New("give the time zone under the key timezone, and not in the cron line")
	}
	fields := strings.Fields(line)
	if len(fields) != len(fieldRules) {
		return nil, fmt.Errorf(`a cron line has five fields (minute, hour, day of the month, month, day of the week), and this has %d; write it as in "0 9 * * mon-fri" or "@every 30s"`, len(fields))
	}
	for i, field := range fields {
		if !isValidField(i, field) {
			rule := fieldRules[i]
			return nil, fmt.Errorf("the %s cannot be %q; write *, a value from %s, a range a-b, a step */n, or a list of those", rule.name, field, rule.values)
		}
	}
	times, err := parseFields(fields)
	if err != nil {
		return nil, err
	}
	// The library looks five years ahead, which from 2000 takes in a leap day.
	if times.Next(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return nil, errors.New("this line never fires, since none of its months has such a day; the third field is the day, and the fourth the month")
	}

	const allHours = 1<<24 - 1
	c := &calendar{times: times, zone: zone, everyHour: times.Hour&allHours == allHours}
	c.repeats = c.everyHour || strings.ContainsAny(fields[minuteField], "*/")
	return c, nil
}

// isValidField tries one field by itself, since the library's errors name none.
func isValidField(position int, field string) bool {
	for item := range strings.SplitSeq(field, ",") {
		// The library would pass over an empty item, and read *-5 as *.
		if item == "" || strings.HasPrefix(item, "*-") || strings.HasPrefix(item, "?-") {
			return false
		}
	}
	alone := []string{"*", "*", "*", "*", "*"}
	alone[position] = field
	_, err := parseFields(alone)
	return err == nil
}

// parseFields returns the times that five fields select, on a clock that never changes.
func parseFields(fields []string) (*cron.SpecSchedule, error) {
	fields = slices.Clone(fields)
	fields[weekdayField] = withSundayAsZero(fields[weekdayField])
	parser := cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow)
	parsed, err := parser.Parse(strings.Join(fields, " "))
	if err != nil {
		return nil, err
	}
	times := parsed.(*cron.SpecSchedule) // this parser makes no other kind
	times.Location = time.UTC
	return times, nil
}

var rangeToSunday = lazy.Regexp(`(?i)^(.+)-(7|sun)$`)

// withSundayAsZero rewrites the days of the week for the library, which knows
// Sunday only as the first of them. A crontab may also have it as the last.
func withSundayAsZero(field string) string {
	items := strings.Split(field, ",")
	for i, item := range items {
		if item == "7" {
			items[i] = "0"
		} else if !strings.EqualFold(item, "sun-sun") {
			items[i] = rangeToSunday().ReplaceAllString(item, "$1-6,0")
		}
	}
	return strings.Join(items, ",")
}
