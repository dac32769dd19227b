package sqlstore

import (
	"context"
	"encoding/json"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

// Runs implements session.Store. Whether a run is held, and whether its
// announcement is due, go by the database's clock.
func (s *Store) Runs(ctx context.Context, f session.RunFilter) ([]session.Run, error) {
	return s.RunsIn(ctx, session.Scope{}, f)
}

// RunsIn implements session.TenantStore.
func (s *Store) RunsIn(ctx context.Context, scope session.Scope, f session.RunFilter) (runs []session.Run, err error) {
	var q query
	q.within(scope)
	q.where(f.ID != "", "id = ?", f.ID)
	q.where(f.Session != "", "session = ?", f.Session)
	q.where(f.Spec != "", "spec = ?", f.Spec)
	q.where(f.Key != "", "key = ?", f.Key)
	q.where(f.Status != "", "status = ?", string(f.Status))
	q.where(f.Open || f.Status == session.Queued || f.Status == runner.Running, "ended = 0")
	q.where(f.Due, "announce_at > 0 AND ended > 0 AND announce_at <= "+s.Now)
	q.where(f.Before > 0, "number < ?", f.Before)
	request := "NULL" // a request can be large, so it is read only for a run that is asked for by id
	if f.ID != "" && !f.OmitRequest {
		request = "request"
	}
	selection := `
		SELECT number, id, session, tenant, cancelled_by, spec, status, created, ended, usage, lease > ` + s.Now + `,
			(SELECT COALESCE(MAX(seq), 0) FROM compose.events WHERE run = runs.number),
			COALESCE(key, ''), digest, spec_path, file, owner, fence, announce_at > 0, ` + request + `
		FROM compose.runs`
	read := s.DB.Read
	if f.ID != "" || f.Key != "" { // a session's runs need a plan for that very session
		read = s.DB.Lookup
	}
	err = read(ctx, func(tx Tx) error {
		return q.run(tx, selection, "number DESC", f.Limit, func(row Row) error {
			var r session.Run
			var created, ended int64
			var usage []byte
			err := row.Scan(&r.Number, &r.ID, &r.Session, &r.Tenant, &r.CancelledBy, &r.Spec, (*string)(&r.Status), &created, &ended, &usage, &r.Held,
				&r.Events, &r.Key, &r.Digest, &r.SpecPath, &r.File, &r.Owner, &r.Fence, &r.Announce, &r.Request)
			r.Created = TimeOf(created)
			r.Ended = TimeOf(ended)
			if err == nil && len(usage) > 0 {
				err = json.Unmarshal(usage, &r.Usage)
			}
			runs = append(runs, r)
			return err
		})
	})
	return runs, err
}

// Events implements session.Store.
func (s *Store) Events(ctx context.Context, run string, after, limit int) ([]session.Record, error) {
	return s.SelectEvents(ctx, run, session.EventFilter{After: after, Limit: limit})
}

// SelectEvents implements session.EventStore. It reads only as many events
// as it has measured, so a commit in between cannot take it past f.MaxBytes.
func (s *Store) SelectEvents(ctx context.Context, run string, f session.EventFilter) ([]session.Record, error) {
	var records []session.Record
	read := s.DB.Read
	if f.Limit > 0 {
		read = s.DB.Lookup
	}
	err := read(ctx, func(tx Tx) error {
		limit := f.Limit
		if f.MaxBytes > 0 {
			count, err := countFitting(tx, run, f)
			if err != nil || count == 0 {
				return err
			}
			limit = count
		}
		return eventQuery(run, f).run(tx, `SELECT seq, time, type, path, data FROM compose.events`, "seq", limit, func(row Row) error {
			record, err := scanEvent(row)
			records = append(records, record)
			return err
		})
	})
	return records, err
}

func eventQuery(run string, f session.EventFilter) *query {
	q := new(query)
	q.where(true, "run = (SELECT number FROM compose.runs WHERE id = ?) AND seq > ?", run, f.After)
	q.where(f.Type != "", "type = ?", string(f.Type))
	return q
}

// countFitting returns how many of the selected events fit in f.MaxBytes. The
// first always counts, however large, so that a reader makes progress. Both
// databases know the length of a value without reading it.
func countFitting(tx Tx, run string, f session.EventFilter) (int, error) {
	var count int
	var total int64
	err := eventQuery(run, f).run(tx, `SELECT length(data) FROM compose.events`, "seq", f.Limit, func(row Row) error {
		var size int64
		if err := row.Scan(&size); err != nil {
			return err
		}
		total += size
		if count == 0 || total <= int64(f.MaxBytes) {
			count++
		}
		return nil
	})
	return count, err
}

func scanEvent(row Row) (session.Record, error) {
	var record session.Record
	var at int64
	var path []byte
	err := row.Scan(&record.Seq, &at, (*string)(&record.Type), &path, &record.Data)
	record.Time = TimeOf(at)
	if err == nil && len(path) > 0 {
		err = json.Unmarshal(path, &record.Path)
	}
	return record, err
}

// File implements session.Store.
func (s *Store) File(ctx context.Context, run, name string) (data []byte, err error) {
	err = s.DB.Read(ctx, func(tx Tx) error {
		found, err := scanOne(tx, `SELECT data FROM compose.files WHERE run = (SELECT number FROM compose.runs WHERE id = $1) AND name = $2`, []any{run, name}, &data)
		if err == nil && !found {
			return session.ErrNotFound
		}
		return err
	})
	return data, err
}
