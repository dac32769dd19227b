package schedule

import (
	"time"

	"github.com/robfig/cron/v3"
)

// An interval is the seconds between the ticks of "@every". They are counted from
// the start of 1970, so that every worker has the same ones whenever it started.
type interval int64

func (i interval) next(after time.Time) time.Time {
	passed := after.Unix() / int64(i)
	return time.Unix((passed+1)*int64(i), 0).UTC()
}

// A calendar has the ticks of a cron line in a time zone.
//
// The library drops a time that the clocks skip, and gives a repeated one twice.
// So it is asked only about what the clocks read, written as a time in UTC, and
// the changes of the clocks are dealt with here.
type calendar struct {
	times *cron.SpecSchedule
	zone  *time.Location

	// everyHour says that the line selects all hours. It then keeps its pace when
	// the clocks go forward, with no tick in place of those that they skip.
	everyHour bool
	// repeats says that the line is an interval, and not a fixed time. It then also
	// fires in the hour that is repeated when the clocks go back.
	repeats bool
}

// next goes through the zone's periods until one of them has a tick.
func (c *calendar) next(after time.Time) time.Time {
	current := c.periodAt(after)
	for {
		reading := c.times.Next(after.UTC().Add(current.offset))
		if reading.IsZero() {
			return time.Time{}
		}
		tick := reading.Add(-current.offset)

		if current.end.IsZero() || tick.Before(current.end) {
			if c.repeats || !c.isRepeated(tick, current) {
				return tick
			}
			after = tick
			continue
		}

		following := c.periodAt(current.end)
		skipped := following.offset - current.offset
		if !c.everyHour && tick.Before(current.end.Add(skipped)) {
			return current.end.UTC()
		}
		after = current.end.Add(-time.Nanosecond)
		current = following
	}
}

// isRepeated reports whether the clocks had the reading of a time once already,
// before they went back at the start of its period.
func (c *calendar) isRepeated(t time.Time, its period) bool {
	if its.start.IsZero() {
		return false
	}
	previous := c.periodAt(its.start.Add(-time.Second))
	repeated := previous.offset - its.offset
	return t.Before(its.start.Add(repeated))
}

// A period is a stretch of time in which a zone's clocks do not change.
type period struct {
	start, end time.Time     // zero if it has none
	offset     time.Duration // from UTC
}

func (c *calendar) periodAt(t time.Time) period {
	local := t.In(c.zone)
	_, seconds := local.Zone()
	start, end := local.ZoneBounds()
	// Where a zone is given by a yearly rule, the package time ends a period after
	// the year's 365th day. On the last day of a leap year that end has passed.
	if !end.IsZero() && !end.After(t) {
		end = end.Add(24 * time.Hour)
	}
	return period{start: start, end: end, offset: time.Duration(seconds) * time.Second}
}
