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
	// RunMissedOnce asks for one run in place of the ticks that no worker was there for.
	RunMissedOnce bool
}
