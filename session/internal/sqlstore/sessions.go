package sqlstore

import (
	"cmp"
	"context"
	"slices"

	"github.com/compose/compose/session"
)

// Begin implements session.Store. One transaction makes the run its session's
// open run, saves the adopted head if there is one, and adds the run. Of several
// openings that race for a session or for a key, one succeeds. The others change
// nothing and get session.ErrConflict.
func (s *Store) Begin(ctx context.Context, o *session.Opening) error {
	return s.DB.Write(ctx, func(tx Tx) error {
		if o.Schedule != nil {
			if err := putSchedule(tx, o.Schedule); err != nil {
				return err
			}
		}
		changed, err := s.setOpenRun(tx, o)
		if err == nil {
			err = refuseDeleted(tx, o.DeletionMarks...)
		}
		if err := expectOne(changed, err); err != nil {
			return err
		}
		if o.Adopt != nil {
			if err := s.putHead(tx, o.Adopt, o.Run.ID, o.Seen == nil); err != nil {
				return err
			}
		}
		if err := s.putDecisions(tx, o); err != nil {
			return err
		}
		return s.addRun(tx, o)
	})
}

// addRun adds an opening's run, and gives it its Number and Created.
func (s *Store) addRun(tx Tx, o *session.Opening) error {
	r := &o.Run
	var created int64
	added, err := scanOne(tx, `
		INSERT INTO compose.runs (id, session, spec, status, key, digest, spec_path, file, owner, request, created, lease, announce_at, tenant)
		VALUES ($1, $2, $3, $4, NULLIF($5, ''), $6, $7, $8, $9, $10, `+s.Now+`,
			CASE WHEN CAST($11 AS BIGINT) > 0 THEN `+s.Now+` + $11 ELSE 0 END, CASE WHEN $12 THEN 1 ELSE 0 END, $13)
		ON CONFLICT DO NOTHING RETURNING number, created`,
		[]any{r.ID, r.Session, r.Spec, string(r.Status), r.Key, r.Digest, r.SpecPath, r.File, r.Owner, r.Request, int64(o.Lease), r.Announce, r.Tenant},
		&r.Number, &created)
	if err == nil && !added {
		return session.ErrConflict
	}
	r.Created = TimeOf(created)
	return err
}

// setOpenRun makes the run its session's open one, and returns how many rows it
// changed. That is 0 if the session has an open run, is not as o.Seen expects, or
// is a tombstone for which o brings no head. A changed row stays locked until the
// transaction ends.
func (s *Store) setOpenRun(tx Tx, o *session.Opening) (int64, error) {
	if o.Seen == nil {
		return tx.Exec(`INSERT INTO compose.sessions (name, open_run) VALUES ($1, $2) ON CONFLICT DO NOTHING`, o.Run.Session, o.Run.ID)
	}
	return tx.Exec(`
		UPDATE compose.sessions SET open_run = $2
		WHERE name = $1 AND open_run = '' AND revision = $3 AND last_run = $4 AND (state IS NOT NULL OR $5)`,
		o.Run.Session, o.Run.ID, o.Seen.Revision, o.Seen.LastRun, o.Adopt != nil)
}

// clearOpenRun lets the session's next run begin, after one that has left it as it was.
func clearOpenRun(tx Tx, name, run string) error {
	if _, err := tx.Exec(`UPDATE compose.sessions SET open_run = '' WHERE name = $1`, name); err != nil {
		return err
	}
	_, err := tx.Exec(`DELETE FROM compose.decisions WHERE session = $1 AND run = $2`, name, run)
	return err
}

// expectOne takes the results of a conditional statement, and returns
// session.ErrConflict unless it changed exactly one row.
func expectOne(changed int64, err error) error {
	if err == nil && changed != 1 {
		return session.ErrConflict
	}
	return err
}

// putHead saves a session's state, messages and waiting calls, and sets its open
// run. The transaction must have begun the session's open run or locked it.
// If this transaction added the session, isNew skips deleting what it had before.
func (s *Store) putHead(tx Tx, head *session.Head, openRun string, isNew bool) error {
	_, err := tx.Exec(`
		UPDATE compose.sessions SET revision = $2, last_run = $3, open_run = $4, state = $5, touched = `+s.Now+`,
			unread = CASE WHEN undelivered > 0 THEN 1 ELSE 0 END
		WHERE name = $1`,
		head.Session, head.Revision, head.LastRun, openRun, head.State)
	if err != nil {
		return err
	}

	// The given parts replace the stored ones from the same message on.
	if !isNew && len(head.Parts) > 0 {
		_, err := tx.Exec(`DELETE FROM compose.parts WHERE session = $1 AND first >= $2`, head.Session, head.Parts[0].From)
		if err != nil {
			return err
		}
	}
	for _, part := range head.Parts {
		_, err := tx.Exec(`INSERT INTO compose.parts (session, first, messages) VALUES ($1, $2, $3)`, head.Session, part.From, part.Messages)
		if err != nil {
			return err
		}
	}

	if !isNew && !head.KeepsWaiting {
		if err := deletePending(tx, head.Session); err != nil {
			return err
		}
	}
	for i := range head.Waiting {
		if err := putPending(tx, &head.Waiting[i], i); err != nil {
			return err
		}
	}
	return nil
}

const headColumns = "revision, last_run, open_run, state, posted, undelivered"

// headFields returns where to scan headColumns.
func headFields(head *session.Head) []any {
	return []any{&head.Revision, &head.LastRun, &head.OpenRun, &head.State, &head.Posted, &head.Undelivered}
}

// selectHead gives a session's row, and then its parts unless $2 is its last run. The
// row stands as the part -1. Being one statement, it reads them at the same revision.
const selectHead = `
	SELECT -1, state, revision, last_run, open_run, posted, undelivered FROM compose.sessions WHERE name = $1
	UNION ALL
	SELECT first, messages, 0, '', '', 0, 0 FROM compose.parts
	WHERE session = (SELECT name FROM compose.sessions WHERE name = $1 AND (last_run <> $2 OR last_run = ''))`

// Head implements session.Store.
func (s *Store) Head(ctx context.Context, name, known string) (*session.Head, error) {
	var head *session.Head
	var parts []session.Part
	err := s.DB.Lookup(ctx, func(tx Tx) error {
		return tx.Query(selectHead, []any{name, known}, func(row Row) error {
			var part session.Part
			own := session.Head{Session: name}
			err := row.Scan(&part.From, &part.Messages, &own.Revision, &own.LastRun, &own.OpenRun, &own.Posted, &own.Undelivered)
			if part.From >= 0 {
				parts = append(parts, part)
				return err
			}
			own.State = part.Messages
			head = &own
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	if head == nil {
		return nil, session.ErrNotFound
	}
	slices.SortFunc(parts, func(a, b session.Part) int { return cmp.Compare(a.From, b.From) })
	head.Parts = parts
	return head, nil
}

// Prune implements session.Store. One transaction locks the sessions that it
// selects and makes tombstones of all of them, so no run can begin on a session
// between its selection and the deletion of its contents.
func (s *Store) Prune(ctx context.Context, f session.PruneFilter, limit int) ([]session.Head, error) {
	return s.PruneIn(ctx, "", f, limit)
}

// PruneIn implements session.TenantStore. With no tenant it is Prune.
func (s *Store) PruneIn(ctx context.Context, tenant string, f session.PruneFilter, limit int) ([]session.Head, error) {
	var heads []session.Head
	err := s.DB.Write(ctx, func(tx Tx) error {
		var err error
		heads, err = s.selectPrunable(tx, tenant, f, limit)
		if err != nil {
			return err
		}
		names := make([]string, len(heads))
		for i, head := range heads {
			names[i] = head.Session
		}
		if err := keepUsage(tx, names...); err != nil {
			return err
		}
		for _, head := range heads {
			if err := makeTombstone(tx, head); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return heads, nil
}

// selectPrunable locks and returns up to limit sessions that f selects, the oldest first.
func (s *Store) selectPrunable(tx Tx, tenant string, f session.PruneFilter, limit int) ([]session.Head, error) {
	idle := `open_run = '' AND unread = 0 AND NOT EXISTS (SELECT 1 FROM compose.pending WHERE pending.session = sessions.name)`
	// Messages that no run could take protect a session too, unless it has finished.
	idle += ` AND (undelivered = 0 OR NOT EXISTS (SELECT 1 FROM compose.runs WHERE id = last_run AND status <> 'succeeded'))`
	if f.Waiting {
		// Waiting calls do not protect a session, nor does an old run whose lease has ended.
		idle = `(open_run = '' OR EXISTS (SELECT 1 FROM compose.runs
				WHERE id = open_run AND status = 'running' AND lease <= ` + s.Now + ` AND created <= ` + s.Now + ` - $1))`
	}
	// A run whose end has yet to be announced always protects its session.
	idle += ` AND NOT EXISTS (SELECT 1 FROM compose.runs WHERE runs.session = sessions.name AND announce_at > 0 AND ended > 0)`

	var heads []session.Head
	err := tx.Query(`
			SELECT name, revision, last_run, open_run, state FROM compose.sessions
			WHERE state IS NOT NULL AND touched <= `+s.Now+` - $1 AND substr(name, 1, length($3)) = $3 AND `+idle+` ORDER BY touched LIMIT $2`+s.Lock,
		[]any{int64(f.OlderThan), limit, session.StoredName(tenant, "")}, func(row Row) error {
			var head session.Head
			err := row.Scan(&head.Session, &head.Revision, &head.LastRun, &head.OpenRun, &head.State)
			heads = append(heads, head)
			return err
		})
	return heads, err
}

// makeTombstone reduces a session to its name, revision and last run. Those stay
// so that an older copy of the session is still recognised as out of date. Its mark
// stays for a later Delete.
func makeTombstone(tx Tx, head session.Head) error {
	if head.OpenRun != "" {
		// The interrupted run may have called tools. Counting it as the last run
		// keeps a copy from before it from being continued, and calling them again.
		head.Revision++
		head.LastRun = head.OpenRun
	}
	if err := deleteContents(tx, head.Session); err != nil {
		return err
	}
	_, err := tx.Exec(`
		UPDATE compose.sessions SET revision = $2, last_run = $3, open_run = '', state = NULL, undelivered = 0, unread = 0, spec = '', mark = $4
		WHERE name = $1`,
		head.Session, head.Revision, head.LastRun, session.DeletionMarkOf(&head))
	return err
}

// deleteContents removes all of a session but its own row.
func deleteContents(tx Tx, name string) error {
	if err := deletePending(tx, name); err != nil {
		return err
	}
	return execAll(tx, []string{
		`DELETE FROM compose.events WHERE run IN (SELECT number FROM compose.runs WHERE session = $1)`,
		`DELETE FROM compose.files WHERE run IN (SELECT number FROM compose.runs WHERE session = $1)`,
		`DELETE FROM compose.runs WHERE session = $1`,
		`DELETE FROM compose.parts WHERE session = $1`,
		`DELETE FROM compose.mail WHERE session = $1`,
		`DELETE FROM compose.mail_keys WHERE session = $1`,
		`DELETE FROM compose.decisions WHERE session = $1`,
	}, name)
}
