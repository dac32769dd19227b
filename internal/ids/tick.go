package ids

import "time"

// TickName returns the key of a tick's run, such as "report:daily:20270131T090000Z".
// It is also the name of the run's session, unless the schedule names one.
func TickName(spec, layer string, tick time.Time) string {
	return spec + ":" + layer + ":" + tick.UTC().Format("20060102T150405Z")
}
