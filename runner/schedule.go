package runner

import "time"

// A Scheduler is a layer's value that has a worker start runs of its spec at set
// times, which are called ticks. It takes no part in a run.
type Scheduler interface {
	// Schedule is called on a resolved plan, outside any run, and concurrently.
	// The caller does not change what it returns.
	Schedule() Schedule
}

// A Schedule says when runs start, and with what.
type Schedule struct {
	// Cron and Timezone describe the ticks. If either changes, the schedule
	// counts as edited.
	Cron, Timezone string
	// Next returns the first tick after a time, or the zero time if there is none.
	// Ticks are whole seconds, and are the same in every process. It is called
	// concurrently.
	Next func(after time.Time) time.Time

	Prompt string
	Inputs map[string]any
	// Session is the session that every tick continues. If it is empty, each tick
	// starts a new one.
	Session string
	// CatchUp asks for one run in place of the ticks that no worker was there for.
	CatchUp bool
}

// TickName returns the key of a tick's run, such as "report:daily:20270131T090000Z".
// It is also the name of the run's session, unless the schedule names one.
func TickName(spec, layer string, tick time.Time) string {
	return spec + ":" + layer + ":" + tick.UTC().Format("20060102T150405Z")
}
