package schedule

import (
	"strings"
	"testing"
	"time"
)

func FuzzTicks(f *testing.F) {
	var zones []*time.Location
	for name := range strings.FieldsSeq("UTC Europe/Berlin America/Santiago Australia/Lord_Howe Pacific/Apia Africa/Casablanca Antarctica/Troll") {
		zone, err := time.LoadLocation(name)
		if err != nil {
			f.Fatal(err)
		}
		zones = append(zones, zone)
	}
	f.Add("30 2 * * *", uint8(1), uint16(17252))
	f.Add("*/20 1-3 * mar,oct sat-sun", uint8(3), uint16(17441))
	f.Add("0 0 29 2 7", uint8(2), uint16(22280))
	f.Add("@daily", uint8(4), uint16(11684))
	f.Add("@every 1h30m", uint8(0), uint16(0))
	f.Fuzz(func(t *testing.T, line string, choice uint8, day uint16) {
		zone := zones[int(choice)%len(zones)]
		next, err := parse(line, zone)
		if err != nil {
			return
		}
		nextReading, _ := parse(line, time.UTC)

		last := time.Date(1980, 1, 1+int(day)%40_000, 0, 0, 0, 0, time.UTC)
		for range 4 {
			tick := next(last)
			if tick.IsZero() && last.Year() > 2090 { // 2100 has no leap day
				return
			}
			if !tick.After(last) {
				t.Fatalf("the tick after %v is %v", last, tick)
			}
			// Workers start at different times, and must agree.
			if other := next(tick.Add(-time.Nanosecond)); !other.Equal(tick) {
				t.Fatalf("the tick after %v is %v, but just before that it is %v", last, tick, other)
			}

			_, offset := tick.In(zone).Zone()
			reading := tick.Add(time.Duration(offset) * time.Second)
			change, _ := tick.In(zone).ZoneBounds()
			isSelected := nextReading(reading.Add(-time.Second)).Equal(reading)
			if !isSelected && !tick.Equal(change) && !strings.HasPrefix(line, "@every") {
				t.Fatalf("the line does not select %v", tick.In(zone))
			}
			last = tick
		}
	})
}
