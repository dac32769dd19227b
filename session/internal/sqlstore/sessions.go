package sqlstore

import (
	"context"

	"github.com/compose/compose/session"
)

// Begin implements session.Store.
func (s *Store) Begin(ctx context.Context, o *session.Opening) error {
	return s.DB.Write(ctx, func(tx Tx) error {
		if err := expectOne(s.occupy(tx, o)); err != nil {
			return err
		}
		if o.Adopt != nil {
			if err := s.putHead(tx, o.Adopt, o.Run.ID, o.Seen == nil); err != nil {
				return err
			}
		}
		r := &o.Run
		return expectOne(tx.Exec(`
			INSERT INTO runs (id, session, spec, status, key, digest, spec_path, file, owner, request, created, lease, announce)
			VALUES ($1, $2, $3, $4, NULLIF($5, ''), $6, $7, $8, $9, $10, `+s.Now+`,
				CASE WHEN CAST($11 AS BIGINT) > 0 THEN `+s.Now+` + $11 ELSE 0 END, CASE WHEN $12 THEN 1 ELSE 0 END)
			ON CONFLICT DO NOTHING`,
			r.ID, r.Session, r.Spec, string(r.Status), r.Key, r.Digest, r.SpecPath, r.File, r.Owner, r.Request, int64(o.Lease), r.Announce))
	})
}

// occupy makes the run its session's open one, if the session is as expected.
func (s *Store) occupy(tx Tx, o *session.Opening) (int64, error) {
	if o.Seen == nil {
		return tx.Exec(`INSERT INTO sessions (name, open_run) VALUES ($1, $2) ON CONFLICT DO NOTHING`, o.Run.Session, o.Run.ID)
	}
	return tx.Exec(`
		UPDATE sessions SET open_run = $2
		WHERE name = $1 AND open_run = '' AND revision = $3 AND last_run = $4 AND (state IS NOT NULL OR $5)`,
		o.Run.Session, o.Run.ID, o.Seen.Revision, o.Seen.LastRun, o.Adopt != nil)
}

func expectOne(changed int64, err error) error {
	if err == nil && changed != 1 {
		return session.ErrConflict
	}
	return err
}

// putHead writes a session whose row is locked. A fresh one has nothing to replace.
func (s *Store) putHead(tx Tx, head *session.Head, openRun string, fresh bool) error {
	_, err := tx.Exec(`UPDATE sessions SET revision = $2, last_run = $3, open_run = $4, state = $5, touched = `+s.Now+` WHERE name = $1`,
		head.Session, head.Revision, head.LastRun, openRun, head.State)
	if err == nil && !fresh && len(head.Parts) > 0 {
		_, err = tx.Exec(`DELETE FROM parts WHERE session = $1 AND first >= $2`, head.Session, head.Parts[0].From)
	}
	for i := 0; i < len(head.Parts) && err == nil; i++ {
		_, err = tx.Exec(`INSERT INTO parts (session, first, messages) VALUES ($1, $2, $3)`, head.Session, head.Parts[i].From, head.Parts[i].Messages)
	}
	if err == nil && !fresh {
		err = deletePending(tx, head.Session)
	}
	for i := 0; i < len(head.Waiting) && err == nil; i++ {
		err = putPending(tx, &head.Waiting[i], i)
	}
	return err
}

// Head implements session.Store.
func (s *Store) Head(ctx context.Context, name, known string) (*session.Head, error) {
	head := &session.Head{Session: name}
	err := s.DB.Read(ctx, func(tx Tx) error {
		found, err := scanOne(tx, `SELECT revision, last_run, open_run, state FROM sessions WHERE name = $1`, []any{name},
			&head.Revision, &head.LastRun, &head.OpenRun, &head.State)
		switch {
		case err != nil:
			return err
		case !found:
			return session.ErrNotFound
		case known != "" && known == head.LastRun:
			return nil
		}
		return tx.Query(`SELECT first, messages FROM parts WHERE session = $1 ORDER BY first`, []any{name}, func(row Row) error {
			var part session.Part
			err := row.Scan(&part.From, &part.Messages)
			head.Parts = append(head.Parts, part)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	return head, nil
}

// Prune implements session.Store.
func (s *Store) Prune(ctx context.Context, f session.PruneFilter, limit int) ([]session.Head, error) {
	var heads []session.Head
	err := s.DB.Write(ctx, func(tx Tx) error {
		heads = nil
		idle := `open_run = '' AND NOT EXISTS (SELECT 1 FROM pending WHERE pending.session = sessions.name)`
		if f.Waiting {
			idle = `(open_run = '' OR EXISTS (SELECT 1 FROM runs
				WHERE id = open_run AND status = 'running' AND lease <= ` + s.Now + ` AND created <= ` + s.Now + ` - $1))`
		}
		idle += ` AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.session = sessions.name AND announce > 0 AND ended > 0)`
		err := tx.Query(`
			SELECT name, revision, last_run, open_run, state FROM sessions
			WHERE state IS NOT NULL AND touched <= `+s.Now+` - $1 AND `+idle+` ORDER BY touched LIMIT $2`+s.Lock,
			[]any{int64(f.OlderThan), limit}, func(row Row) error {
				var head session.Head
				err := row.Scan(&head.Session, &head.Revision, &head.LastRun, &head.OpenRun, &head.State)
				heads = append(heads, head)
				return err
			})
		for i := 0; i < len(heads) && err == nil; i++ {
			err = bury(tx, heads[i])
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return heads, nil
}

func bury(tx Tx, head session.Head) error {
	if head.OpenRun != "" { // it may have done something, so the head must not be continued again
		head.Revision, head.LastRun = head.Revision+1, head.OpenRun
	}
	if err := deleteContents(tx, head.Session); err != nil {
		return err
	}
	_, err := tx.Exec(`UPDATE sessions SET revision = $2, last_run = $3, open_run = '', state = NULL WHERE name = $1`,
		head.Session, head.Revision, head.LastRun)
	return err
}

// deleteContents removes all of a session but its own row.
func deleteContents(tx Tx, name string) error {
	if err := deletePending(tx, name); err != nil {
		return err
	}
	return execAll(tx, []string{
		`DELETE FROM events WHERE run IN (SELECT number FROM runs WHERE session = $1)`,
		`DELETE FROM files WHERE run IN (SELECT number FROM runs WHERE session = $1)`,
		`DELETE FROM runs WHERE session = $1`,
		`DELETE FROM parts WHERE session = $1`,
	}, name)
}
