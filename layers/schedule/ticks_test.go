package schedule_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
)

func scheduleOf(t *testing.T, cron, zone string) runner.Schedule {
	layer := fmt.Sprintf("{type: schedule, config: {cron: %q, timezone: %s, prompt: Go.}}", cron, zone)
	return rig.Plan(t, rig.Spec([]string{layer})).Layer("schedule").Value.(runner.Scheduler).Schedule()
}

func TestTicks(t *testing.T) {
	const layout = "2006-01-02 15:04:05 -0700"
	for name, test := range map[string]struct {
		cron, zone string
		times      []string // the time to start from, and then the ticks
	}{
		"weekdays":                    {"0 9 * * mon-fri", "Asia/Kathmandu", []string{"2027-01-01 09:00:00 +0545", "2027-01-04 09:00:00 +0545"}},
		"Sunday as 7":                 {"0 9 * * 7", "UTC", []string{"2027-01-01 00:00:00 +0000", "2027-01-03 09:00:00 +0000", "2027-01-10 09:00:00 +0000"}},
		"a range to Sunday":           {"0 9 * * sat-sun", "UTC", []string{"2027-01-01 00:00:00 +0000", "2027-01-02 09:00:00 +0000", "2027-01-03 09:00:00 +0000", "2027-01-09 09:00:00 +0000"}},
		"a day or a weekday":          {"0 0 5 * sun", "UTC", []string{"2027-01-01 00:00:00 +0000", "2027-01-03 00:00:00 +0000", "2027-01-05 00:00:00 +0000"}},
		"a name":                      {"@monthly", "Europe/Berlin", []string{"2027-03-02 00:00:00 +0100", "2027-04-01 00:00:00 +0200"}},
		"a leap day":                  {"0 0 29 2 *", "Europe/Berlin", []string{"2028-02-29 00:00:00 +0100", "2032-02-29 00:00:00 +0100"}},
		"the last day of a leap year": {"0 12 * * *", "Europe/Berlin", []string{"2040-12-30 12:00:00 +0100", "2040-12-31 12:00:00 +0100", "2041-01-01 12:00:00 +0100"}},
		"an interval is aligned":      {"@every 5s", "UTC", []string{"2027-01-01 00:00:03 +0000", "2027-01-01 00:00:05 +0000", "2027-01-01 00:00:10 +0000"}},
		"an interval ignores clocks":  {"@every 1d", "Europe/Berlin", []string{"2027-03-27 12:00:00 +0100", "2027-03-28 01:00:00 +0100", "2027-03-29 02:00:00 +0200"}},

		"spring, a time in the gap":   {"30 2 * * *", "America/New_York", []string{"2027-03-13 02:30:00 -0500", "2027-03-14 03:00:00 -0400", "2027-03-15 02:30:00 -0400"}},
		"spring, several in the gap":  {"0,30 2,3 * * *", "Europe/Berlin", []string{"2027-03-28 00:00:00 +0100", "2027-03-28 03:00:00 +0200", "2027-03-28 03:30:00 +0200"}},
		"spring, an interval":         {"*/15 * * * *", "Europe/Berlin", []string{"2027-03-28 01:45:00 +0100", "2027-03-28 03:00:00 +0200", "2027-03-28 03:15:00 +0200"}},
		"spring, hourly":              {"30 * * * *", "Europe/Berlin", []string{"2027-03-28 01:30:00 +0100", "2027-03-28 03:30:00 +0200"}},
		"spring, no midnight":         {"@daily", "America/Santiago", []string{"2024-09-07 00:00:00 -0400", "2024-09-08 01:00:00 -0300", "2024-09-09 00:00:00 -0300"}},
		"spring, half an hour":        {"15 2 * * *", "Australia/Lord_Howe", []string{"2027-10-02 02:15:00 +1030", "2027-10-03 02:30:00 +1100", "2027-10-04 02:15:00 +1100"}},
		"spring, after half an hour":  {"45 2 * * *", "Australia/Lord_Howe", []string{"2027-10-02 02:45:00 +1030", "2027-10-03 02:45:00 +1100"}},
		"a whole day that is skipped": {"0 9 * * *", "Pacific/Apia", []string{"2011-12-29 09:00:00 -1000", "2011-12-31 00:00:00 +1400", "2011-12-31 09:00:00 +1400"}},

		"autumn, a fixed time":         {"30 1 * * *", "America/New_York", []string{"2027-11-06 01:30:00 -0400", "2027-11-07 01:30:00 -0400", "2027-11-08 01:30:00 -0500"}},
		"autumn, from the second pass": {"30 2 * * *", "Europe/Berlin", []string{"2027-10-31 02:10:00 +0100", "2027-11-01 02:30:00 +0100"}},
		"autumn, the hour's end":       {"0 3 * * *", "Europe/Berlin", []string{"2027-10-31 00:00:00 +0200", "2027-10-31 03:00:00 +0100"}},
		"autumn, an interval":          {"*/30 1-3 * * *", "Europe/Berlin", []string{"2027-10-31 02:00:00 +0200", "2027-10-31 02:30:00 +0200", "2027-10-31 02:00:00 +0100", "2027-10-31 02:30:00 +0100"}},
		"autumn, hourly":               {"@hourly", "Europe/London", []string{"2027-10-31 00:00:00 +0100", "2027-10-31 01:00:00 +0100", "2027-10-31 01:00:00 +0000", "2027-10-31 02:00:00 +0000"}},
		"autumn, half an hour":         {"45 1 * * *", "Australia/Lord_Howe", []string{"2027-04-03 01:45:00 +1100", "2027-04-04 01:45:00 +1100", "2027-04-05 01:45:00 +1030"}},
		"autumn, half an hour's pace":  {"*/15 * * * *", "Australia/Lord_Howe", []string{"2027-04-04 01:45:00 +1100", "2027-04-04 01:30:00 +1030", "2027-04-04 01:45:00 +1030", "2027-04-04 02:00:00 +1030"}},
	} {
		t.Run(name, func(t *testing.T) {
			next := scheduleOf(t, test.cron, test.zone).Next
			zone, err := time.LoadLocation(test.zone)
			rig.Must(t, err)
			tick, err := time.Parse(layout, test.times[0])
			rig.Must(t, err)

			var got []string
			for range test.times {
				got = append(got, tick.In(zone).Format(layout))
				tick = next(tick)
			}
			rig.Equal(t, got, test.times)
		})
	}
}

func TestAYearHasOneTickADayAndAnEvenPace(t *testing.T) {
	for _, name := range []string{"America/New_York", "America/Havana", "America/Santiago", "Europe/Dublin", "Australia/Lord_Howe", "Antarctica/Troll", "Africa/Casablanca"} {
		t.Run(name, func(t *testing.T) {
			zone, err := time.LoadLocation(name)
			rig.Must(t, err)
			start := time.Date(2040, 1, 1, 0, 0, 0, 0, zone)

			for _, cron := range []string{"0 0 * * *", "30 0 * * *", "45 1 * * *", "0 2 * * *", "30 2 * * *", "30 23 * * *"} {
				next := scheduleOf(t, cron, name).Next
				tick := start.Add(-time.Second)
				for day := 1; day <= 366; day++ {
					tick = next(tick)
					if tick.In(zone).YearDay() != day {
						t.Fatalf("tick %d of %q is at %v", day, cron, tick.In(zone))
					}
				}
			}

			next := scheduleOf(t, "*/15 * * * *", name).Next
			for tick := start; tick.Year() <= 2040; tick = tick.Add(15 * time.Minute) {
				if got := next(tick); got.Sub(tick) != 15*time.Minute {
					t.Fatalf("after %v comes %v", tick, got.In(zone))
				}
			}
		})
	}
}
