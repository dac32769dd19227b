package expression

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

var dateFunctions = map[string]*function{
	"date":     {params: []kind{stringKind, stringKind, stringKind}, optional: 2, result: always(dateType), run: parseDate},
	"duration": {params: []kind{stringKind}, result: always(durationType), run: parseDuration},
	"timezone": {params: []kind{stringKind}, result: always(zoneType), run: func(e *evaluator, args []any) (any, error) {
		return e.loadZone(args[0].(string))
	}},
}

// methods are functions whose first argument stands before the dot.
var methods = map[string]*function{
	"Year":      datePart(time.Time.Year),
	"Month":     datePart(time.Time.Month),
	"Day":       datePart(time.Time.Day),
	"Hour":      datePart(time.Time.Hour),
	"Minute":    datePart(time.Time.Minute),
	"Second":    datePart(time.Time.Second),
	"Weekday":   datePart(time.Time.Weekday),
	"YearDay":   datePart(time.Time.YearDay),
	"Unix":      datePart(time.Time.Unix),
	"UnixMilli": datePart(time.Time.UnixMilli),

	"Before": dateMethod(dateKind, Bool, time.Time.Before),
	"After":  dateMethod(dateKind, Bool, time.Time.After),
	"Equal":  dateMethod(dateKind, Bool, time.Time.Equal),
	"Add":    dateMethod(durationKind, dateType, time.Time.Add),
	"Sub":    dateMethod(dateKind, durationType, time.Time.Sub),
	"In":     dateMethod(zoneKind, dateType, time.Time.In),
	"Format": dateMethod(stringKind, String, time.Time.Format),
	"UTC": {params: []kind{dateKind}, result: always(dateType), run: func(_ *evaluator, args []any) (any, error) {
		return args[0].(time.Time).UTC(), nil
	}},
	"AddDate": {params: []kind{dateKind, numberKind, numberKind, numberKind}, result: always(dateType), run: addDate},
	"String":  {params: []kind{timeKinds}, result: always(String), run: toString},

	"Hours":        durationIn(time.Hour),
	"Minutes":      durationIn(time.Minute),
	"Seconds":      durationIn(time.Second),
	"Milliseconds": durationIn(time.Millisecond),
}

var dateLayouts = []string{
	time.DateOnly, time.TimeOnly, time.DateTime, time.RFC3339, "2006-01-02T15:04:05", time.RFC822, time.RFC850, time.RFC1123,
}

func parseDate(e *evaluator, args []any) (any, error) {
	layouts := dateLayouts
	if len(args) > 1 {
		layouts = []string{args[1].(string)}
	}
	zone := time.UTC
	if len(args) > 2 {
		var err error
		zone, err = e.loadZone(args[2].(string))
		if err != nil {
			return nil, err
		}
	}
	for _, layout := range layouts {
		// Unlike time.Parse, this never consults the machine's time zone.
		if date, err := time.ParseInLocation(layout, args[0].(string), zone); err == nil {
			return date, nil
		}
	}
	return nil, fmt.Errorf("cannot read %s as a date", show(args[0]))
}

func parseDuration(_ *evaluator, args []any) (any, error) {
	duration, err := time.ParseDuration(args[0].(string))
	if err != nil {
		return nil, fmt.Errorf("cannot read %s as a duration, such as \"1h30m\"", show(args[0]))
	}
	return duration, nil
}

func (e *evaluator) loadZone(name string) (*time.Location, error) {
	const steps = 32 // a zone is read from a file
	if err := e.spend(steps); err != nil {
		return nil, err
	}
	if name == "Local" || name == "localtime" {
		return nil, errors.New("the machine's time zone cannot be read; name one, such as \"Europe/Zurich\"")
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("%s is not a known time zone", show(name))
	}
	return zone, nil
}

func datePart[N ~int | ~int64](part func(time.Time) N) *function {
	return &function{params: []kind{dateKind}, result: always(Number), run: func(_ *evaluator, args []any) (any, error) {
		return fromInt(part(args[0].(time.Time))), nil
	}}
}

func dateMethod[A, R any](param kind, result *Type, method func(time.Time, A) R) *function {
	return &function{params: []kind{dateKind, param}, result: always(result), run: func(_ *evaluator, args []any) (any, error) {
		return method(args[0].(time.Time), args[1].(A)), nil
	}}
}

func durationIn(unit time.Duration) *function {
	return &function{params: []kind{durationKind}, result: always(Number), run: func(_ *evaluator, args []any) (any, error) {
		return arithmetic(divide).apply(nanoseconds(args[0]), nanoseconds(unit))
	}}
}

func addDate(_ *evaluator, args []any) (any, error) {
	var amounts [3]int
	for i := range amounts {
		amount, err := toInt(args[i+1].(json.Number))
		if err != nil {
			return nil, err
		}
		amounts[i] = amount
	}
	return args[0].(time.Time).AddDate(amounts[0], amounts[1], amounts[2]), nil
}

func addToDate(_ *evaluator, a, b any) (any, error) {
	return a.(time.Time).Add(b.(time.Duration)), nil
}

func subtractFromDate(_ *evaluator, a, b any) (any, error) {
	return a.(time.Time).Add(-b.(time.Duration)), nil
}

func subtractDates(_ *evaluator, a, b any) (any, error) {
	return a.(time.Time).Sub(b.(time.Time)), nil
}

// onDurations computes a duration from durations and plain numbers.
func onDurations(operation arithmetic) func(e *evaluator, a, b any) (any, error) {
	return func(_ *evaluator, a, b any) (any, error) {
		result, err := operation.apply(nanoseconds(a), nanoseconds(b))
		if err != nil {
			return nil, err
		}
		exact, err := toDecimal(result)
		if err != nil {
			return nil, err
		}
		whole := exact.Round(0).BigInt()
		if !whole.IsInt64() {
			return nil, errors.New("a duration is at most 292 years")
		}
		return time.Duration(whole.Int64()), nil
	}
}

// nanoseconds returns a duration as a number, and a number as it is.
func nanoseconds(value any) json.Number {
	if duration, ok := value.(time.Duration); ok {
		return fromInt(duration)
	}
	return value.(json.Number)
}
