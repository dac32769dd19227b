package sqlstore

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/session"
)

// Delete implements session.DeleteStore. It locks the schedules, the open run and the session
// in that order, as Begin and Write do. So a claim or a takeover comes wholly before it, and
// is then a conflict here, or wholly after it.
func (s *Store) Delete(ctx context.Context, d session.Deletion) (*session.Head, error) {
	head := &session.Head{Session: d.Session}
	err := s.DB.Write(ctx, func(tx Tx) error {
		if err := removeFromSchedules(tx, d.Session); err != nil {
			return err
		}
		mark, err := s.lockToDelete(tx, d, head)
		if err != nil {
			return err
		}
		if err := keepUsage(tx, d.Session); err != nil {
			return err
		}
		if err := deleteContents(tx, d.Session); err != nil {
			return err
		}
		if err := removeFromMemories(tx, d.Session); err != nil {
			return err
		}
		if _, err := tx.Exec(`DELETE FROM compose.sessions WHERE name = $1`, d.Session); err != nil {
			return err
		}
		_, err = tx.Exec(`INSERT INTO compose.deleted (mark) VALUES ($1) ON CONFLICT DO NOTHING`, mark)
		return err
	})
	if err != nil {
		return nil, err
	}
	return head, nil
}

// lockToDelete reads a session into head, checks that it is as d expects, and returns the mark to keep.
func (s *Store) lockToDelete(tx Tx, d session.Deletion, head *session.Head) (string, error) {
	if d.OpenRun != "" {
		_, found, err := s.lockRun(tx, d.OpenRun, d.Fence)
		if err != nil || !found {
			return "", cmp.Or(err, session.ErrConflict)
		}
	}
	var kept string
	found, err := scanOne(tx, `SELECT `+headColumns+`, mark FROM compose.sessions WHERE name = $1`+s.Lock, []any{d.Session}, append(headFields(head), &kept)...)
	switch {
	case err != nil:
		return "", err
	case !found:
		return "", session.ErrNotFound
	case head.OpenRun != d.OpenRun || session.DeletionMarkOf(head) != d.Mark:
		return "", session.ErrConflict
	case len(head.State) == 0 && kept != "":
		return kept, nil
	}
	return d.Mark, nil
}

// CheckDeletionMarks implements session.DeleteStore.
func (s *Store) CheckDeletionMarks(ctx context.Context, marks []string) error {
	return s.DB.Read(ctx, func(tx Tx) error { return refuseDeleted(tx, marks...) })
}

// refuseDeleted returns session.ErrDeleted if any of the marks is a deleted session's. A write calls it
// after the statement that locks the session, and so sees a deletion which that has waited for.
func refuseDeleted(tx Tx, marks ...string) error {
	for _, mark := range marks {
		found, err := scanOne(tx, `SELECT 1 FROM compose.deleted WHERE mark = $1`, []any{mark}, new(int))
		if err != nil || found {
			return cmp.Or(err, session.ErrDeleted)
		}
	}
	return nil
}

// removeFromSchedules raises the version, so that a worker which has read the name cannot
// write it back. The reason for a skipped tick has a name in quotes.
func removeFromSchedules(tx Tx, name string) error {
	const reasonHasName = `replace(skip_reason, $2, '') <> skip_reason`
	_, err := tx.Exec(`
		UPDATE compose.schedules SET version = version + 1,
			last_run = CASE WHEN last_session = $1 THEN '' ELSE last_run END,
			last_session = CASE WHEN last_session = $1 THEN '' ELSE last_session END,
			skip_reason = CASE WHEN `+reasonHasName+` THEN 'the reason was deleted with its session' ELSE skip_reason END
		WHERE last_session = $1 OR `+reasonHasName, name, strconv.Quote(name))
	return err
}

// removeFromMemories leaves the memories that a session has saved with no source. They have
// its own name, and their keys have its tenant.
func removeFromMemories(tx Tx, stored string) error {
	tenant, name := session.SplitStoredName(stored)
	_, err := tx.Exec(`UPDATE compose.memories SET session = '', run = '' WHERE session = $1 AND tenant = $2`, name, tenant)
	return err
}

// memoryLabels returns the stored form of a memory's context. Each label has a space on both sides.
func memoryLabels(values map[string]string) string {
	var labels []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		labels = append(labels, label(key, values[key]))
	}
	return " " + strings.Join(labels, " ") + " "
}

// DeleteMemories implements session.DeleteStore.
func (s *Store) DeleteMemories(ctx context.Context, tenant, key, value string) (int, error) {
	return s.deleteMemories(ctx, `DELETE FROM compose.memories WHERE tenant = $1 AND labels LIKE $2`, tenant, "% "+label(key, value)+" %")
}

// Scrub implements session.DeleteStore. It does nothing: only a database's own package knows its files.
func (s *Store) Scrub(context.Context) error { return nil }

// Contexts implements session.DeleteStore.
func (s *Store) Contexts(ctx context.Context, each func(session.RunContext)) error {
	const selection = `
		SELECT id, session, status, COALESCE((SELECT data FROM compose.events WHERE run = runs.number AND seq = 1), request) FROM compose.runs`
	return s.DB.ReadLong(ctx, func(tx Tx) error {
		return tx.Query(selection, nil, func(row Row) error {
			var run session.RunContext
			var status string
			var data []byte
			if err := row.Scan(&run.Run, &run.Session, &status, &data); err != nil {
				return err
			}
			run.Queued = status == string(session.Queued)
			run.Context = []byte(gjson.GetBytes(data, "context").Raw)
			if run.Queued || len(data) > 0 {
				each(run)
			}
			return ctx.Err()
		})
	})
}
