package sqlstore

import (
	"context"
	"encoding/json"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

// Runs implements session.Store.
func (s *Store) Runs(ctx context.Context, f session.RunFilter) (runs []session.Run, err error) {
	var q query
	q.where(f.ID != "", "id = ?", f.ID)
	q.where(f.Session != "", "session = ?", f.Session)
	q.where(f.Spec != "", "spec = ?", f.Spec)
	q.where(f.Key != "", "key = ?", f.Key)
	q.where(f.Status != "", "status = ?", string(f.Status))
	q.where(f.Open || f.Status == session.Queued || f.Status == runner.Running, "ended = 0")
	q.where(f.Due, "announce > 0 AND ended > 0 AND announce <= "+s.Now)
	q.where(f.Before > 0, "number < ?", f.Before)
	request := "NULL" // it can be large
	if f.ID != "" {
		request = "request"
	}
	selection := `
		SELECT number, id, session, spec, status, created, ended, usage, lease > ` + s.Now + `,
			(SELECT COALESCE(MAX(seq), 0) FROM events WHERE run = runs.number),
			COALESCE(key, ''), digest, spec_path, file, owner, fence, announce > 0, ` + request + `
		FROM runs`
	err = s.DB.Read(ctx, func(tx Tx) error {
		return q.run(tx, selection, "number DESC", f.Limit, func(row Row) error {
			var r session.Run
			var created, ended int64
			var usage []byte
			err := row.Scan(&r.Number, &r.ID, &r.Session, &r.Spec, (*string)(&r.Status), &created, &ended, &usage, &r.Held,
				&r.Events, &r.Key, &r.Digest, &r.SpecPath, &r.File, &r.Owner, &r.Fence, &r.Announce, &r.Request)
			if r.Created, r.Ended = timeOf(created), timeOf(ended); err == nil && len(usage) > 0 {
				err = json.Unmarshal(usage, &r.Usage)
			}
			runs = append(runs, r)
			return err
		})
	})
	return runs, err
}

// Events implements session.Store.
func (s *Store) Events(ctx context.Context, run string, after, limit int) (records []session.Record, err error) {
	var q query
	q.where(true, "run = (SELECT number FROM runs WHERE id = ?) AND seq > ?", run, after)
	err = s.DB.Read(ctx, func(tx Tx) error {
		return q.run(tx, `SELECT seq, time, type, path, data FROM events`, "seq", limit, func(row Row) error {
			var r session.Record
			var at int64
			var path []byte
			err := row.Scan(&r.Seq, &at, (*string)(&r.Type), &path, &r.Data)
			if r.Time = timeOf(at); err == nil && len(path) > 0 {
				err = json.Unmarshal(path, &r.Path)
			}
			records = append(records, r)
			return err
		})
	})
	return records, err
}

// File implements session.Store.
func (s *Store) File(ctx context.Context, run, name string) (data []byte, err error) {
	err = s.DB.Read(ctx, func(tx Tx) error {
		found, err := scanOne(tx, `SELECT data FROM files WHERE run = (SELECT number FROM runs WHERE id = $1) AND name = $2`, []any{run, name}, &data)
		if err == nil && !found {
			return session.ErrNotFound
		}
		return err
	})
	return data, err
}
