package sqlstore

import (
	"context"
	"time"

	"github.com/compose/compose/session"
)

// scheduleColumns is in the order in which schedules are scanned and saved.
const scheduleColumns = `spec, layer, version, cron, timezone, through, next_tick, last_tick, last_run, last_session, skipped_tick, skip_reason`

// Schedules implements session.ScheduleStore.
func (s *Store) Schedules(ctx context.Context) ([]session.ScheduleState, time.Time, error) {
	var all []session.ScheduleState
	var now int64
	err := s.DB.Read(ctx, func(tx Tx) error {
		err := tx.Query(`SELECT `+scheduleColumns+` FROM compose.schedules ORDER BY spec, layer`, nil, func(row Row) error {
			schedule, err := scanSchedule(row)
			all = append(all, schedule)
			return err
		})
		if err != nil {
			return err
		}
		// The time comes last, so that no schedule is ahead of it.
		_, err = scanOne(tx, `SELECT `+s.Now, nil, &now)
		return err
	})
	if err != nil {
		return nil, time.Time{}, err
	}
	return all, TimeOf(now), nil
}

func scanSchedule(row Row) (session.ScheduleState, error) {
	var s session.ScheduleState
	var through, next, last, skipped int64
	err := row.Scan(&s.Spec, &s.Layer, &s.Version, &s.Cron, &s.Timezone, &through, &next,
		&last, &s.LastRun, &s.LastSession, &skipped, &s.SkipReason)
	s.HandledUntil = TimeOf(through)
	s.Next = TimeOf(next)
	s.LastTick = TimeOf(last)
	s.SkippedTick = TimeOf(skipped)
	return s, err
}

// SaveSchedule implements session.ScheduleStore.
func (s *Store) SaveSchedule(ctx context.Context, schedule session.ScheduleState) error {
	return s.DB.Write(ctx, func(tx Tx) error { return putSchedule(tx, &schedule) })
}

// putSchedule saves a schedule if the store has its previous version. The row stays
// locked until the transaction ends, so of several that race for a tick one succeeds.
func putSchedule(tx Tx, s *session.ScheduleState) error {
	statement := `
		UPDATE compose.schedules SET version = $3, cron = $4, timezone = $5, through = $6, next_tick = $7,
			last_tick = $8, last_run = $9, last_session = $10, skipped_tick = $11, skip_reason = $12
		WHERE spec = $1 AND layer = $2 AND version + 1 = $3`
	if s.Version == 1 {
		statement = `
			INSERT INTO compose.schedules (` + scheduleColumns + `)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)
			ON CONFLICT DO NOTHING`
	}
	return expectOne(tx.Exec(statement, s.Spec, s.Layer, s.Version, s.Cron, s.Timezone, Nanos(s.HandledUntil), Nanos(s.Next),
		Nanos(s.LastTick), s.LastRun, s.LastSession, Nanos(s.SkippedTick), s.SkipReason))
}
