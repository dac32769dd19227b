package sqlstore

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/session"
)

// placeAt returns the start of the place of a call that has waited since a time.
//
// A place is the primary key of a waiting call: that time, a hash of its session's
// name, and its index among the session's calls. Places therefore sort by age,
// and one index serves to order calls, to filter them by age and to page them.
func placeAt(since time.Time) string { return fmt.Sprintf("%016x", max(nanos(since), 0)) }

// label hashes one key and value of a call's context, so that a value of any
// length fits in an index.
func label(key, value string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q%q", key, value))
	return fmt.Sprintf("%x", sum[:16])
}

// putPending adds a waiting call, and a label for each value of its context.
func putPending(tx Tx, call *session.Pending, index int) error {
	data, err := schema.Encode(call)
	if err != nil {
		return err
	}
	place := fmt.Sprintf("%s%.16s%04x", placeAt(call.Since), label(call.Session, ""), index)
	_, err = tx.Exec(`INSERT INTO pending (place, session, spec, expires, data) VALUES ($1, $2, $3, $4, $5)`,
		place, call.Session, call.Spec, nanos(call.ExpiresAt), []byte(data))
	if err != nil {
		return err
	}
	for key, value := range call.Context {
		if _, err := tx.Exec(`INSERT INTO labels (label, place) VALUES ($1, $2)`, label(key, value), place); err != nil {
			return err
		}
	}
	return nil
}

// deletePending removes a session's waiting calls. The database removes their
// labels, by ON DELETE CASCADE.
func deletePending(tx Tx, name string) error {
	_, err := tx.Exec(`DELETE FROM pending WHERE session = $1`, name)
	return err
}

// Pending implements session.Store. It leaves out the calls of a session with an
// open run, because that run may be answering them.
func (s *Store) Pending(ctx context.Context, f session.PendingFilter) (calls []session.Pending, err error) {
	var q query
	from := "pending"
	order := "pending.place"
	for i, key := range slices.Sorted(maps.Keys(f.Context)) {
		if i == 0 && f.Session == "" {
			// Start from the first label's index, so that only calls with it are read.
			from = "labels AS lead CROSS JOIN pending"
			order = "lead.place"
			q.where(true, "lead.label = ? AND pending.place = lead.place", label(key, f.Context[key]))
		} else {
			q.where(true, "EXISTS (SELECT 1 FROM labels WHERE label = ? AND place = pending.place)", label(key, f.Context[key]))
		}
	}
	q.where(f.Session != "", "session = ?", f.Session)
	q.where(f.Spec != "", "spec = ?", f.Spec)
	q.where(f.After != "", order+" > ?", f.After)
	q.where(!f.SinceBefore.IsZero(), order+" < ?", placeAt(f.SinceBefore))
	q.where(!f.ExpiresBefore.IsZero(), "pending.place IN (SELECT place FROM pending WHERE expires > 0 AND expires < ?)", nanos(f.ExpiresBefore))
	q.where(true, "(SELECT open_run FROM sessions WHERE name = pending.session) = ''")
	err = s.DB.Read(ctx, func(tx Tx) error {
		return q.run(tx, "SELECT pending.place, data FROM "+from, order, f.Limit, func(row Row) error {
			var call session.Pending
			var data []byte
			err := row.Scan(&call.Cursor, &data)
			if err == nil {
				err = json.Unmarshal(data, &call)
			}
			calls = append(calls, call)
			return err
		})
	})
	return calls, err
}
