// Package schedule is the layer type "schedule": runs that start at set times.
//
// The layer only says when its ticks are. A worker that is given the spec starts
// the runs; see [runner.Scheduler]. So the layer does nothing in a spec that is run
// in any other way, as a sub-agent included.
package schedule

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // for a machine that has no files of time zones

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/ids"
	"github.com/compose/compose/runner"
)

// Config is a schedule layer's config.
type Config struct {
	Cron     string                     `json:"cron" required:"true" mistaken:"every,interval,at,when,schedule" doc:"When runs start: five fields (minute, hour, day of the month, month, day of the week), a name such as @daily, or an interval such as @every 5m."`
	Timezone string                     `json:"timezone,omitempty" default:"UTC" mistaken:"tz,zone" doc:"The time zone of the cron line, such as Europe/Berlin."`
	Prompt   string                     `json:"prompt,omitempty" prose:"true" doc:"The prompt of each run. Default: the spec's own. A flow needs none."`
	Inputs   map[string]json.RawMessage `json:"inputs,omitempty" doc:"Values for the spec's inputs."`
	Session  string                     `json:"session,omitempty" doc:"The session that every run continues. Default: a new one for each."`
	Missed   string                     `json:"missed,omitempty" enum:"skip,once" default:"skip" doc:"What becomes of the ticks that pass while no worker runs: they are skipped, or one run makes up for them all."`
}

// Type returns the layer type.
func Type() compositor.Type {
	return compositor.Define(compositor.Type{
		Name: "schedule", Doc: "Has a worker start a run at set times.", Check: check,
	}, build)
}

type layer struct {
	schedule runner.Schedule
	zone     *time.Location

	// These are for check, which sees the whole plan.
	source     *compositor.Build
	config     *Config
	inSubAgent bool
}

func build(b *compositor.Build, config *Config) (*layer, error) {
	l := &layer{source: b, config: config, zone: loadZone(b, config)}
	l.schedule = runner.Schedule{
		Cron:          strings.Join(strings.Fields(config.Cron), " "),
		Timezone:      l.zone.String(),
		Prompt:        config.Prompt,
		Inputs:        map[string]any{},
		Session:       config.Session,
		RunMissedOnce: config.Missed == "once",
	}
	for name, value := range config.Inputs {
		l.schedule.Inputs[name] = value
	}

	var err error
	l.schedule.Next, err = parse(l.schedule.Cron, l.zone)
	if err != nil {
		b.Errorf(&config.Cron, "%v", err)
		l.schedule.Next = never // the plan may yet be used, if the line rests on an unset variable
	}
	if config.Session != "" && !ids.IsName(config.Session) {
		b.Errorf(&config.Session, "a session's name is text of at most %d bytes, not blank and with no control character", ids.MaxName)
	}
	return l, nil
}

func never(time.Time) time.Time { return time.Time{} }

// loadZone returns the config's time zone, or UTC after reporting a mistake.
func loadZone(b *compositor.Build, config *Config) *time.Location {
	const hint = "write a name from the IANA database, such as Europe/Berlin or America/New_York"
	if config.Timezone == "Local" || config.Timezone == "localtime" {
		b.Errorf(&config.Timezone, "the local time zone may differ from one worker to the next; %s", hint)
		return time.UTC
	}
	zone, err := time.LoadLocation(config.Timezone)
	if err != nil {
		b.Errorf(&config.Timezone, "unknown time zone %q; %s", config.Timezone, hint)
		return time.UTC
	}
	return zone
}

// Schedule implements [runner.Scheduler].
func (l *layer) Schedule() runner.Schedule { return l.schedule }

// Explain lists the next three ticks.
func (l *layer) Explain() compositor.Explanation {
	if l.inSubAgent {
		return compositor.Explanation{Notes: []string{"has no effect in a sub-agent"}}
	}
	session := "a new session"
	if l.schedule.Session != "" {
		session = fmt.Sprintf("the session %q", l.schedule.Session)
	}
	missed := "missed ticks are skipped"
	if l.schedule.RunMissedOnce {
		missed = "one run makes up for missed ticks"
	}
	notes := []string{fmt.Sprintf("a worker starts a run at %q (%s), in %s; %s", l.schedule.Cron, l.zone, session, missed)}

	tick := time.Now()
	for _, label := range []string{"next", "then", "then"} {
		tick = l.schedule.Next(tick)
		if tick.IsZero() {
			break
		}
		notes = append(notes, label+" "+tick.In(l.zone).Format("Mon 2006-01-02 15:04:05 MST"))
	}
	return compositor.Explanation{Notes: notes}
}
