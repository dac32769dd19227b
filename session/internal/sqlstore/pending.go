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

// placeOf returns the primary key of a waiting call: the time since which it waits, a
// hash of its session's name, and its index among the session's calls. Places therefore
// sort by age, and one index serves to order calls, to filter them by age and to page them.
//
// A call that is added by itself has the index -1, and a hash of its id in place of that.
func placeOf(call *session.Pending, index int) string {
	if index < 0 {
		return fmt.Sprintf("%s%.16s%.16s", placeAt(call.Since), label(call.Session, ""), label(call.ID, ""))
	}
	return fmt.Sprintf("%s%.16s%06x", placeAt(call.Since), label(call.Session, ""), index)
}

// placeAt returns the start of the place of a call that has waited since a time.
func placeAt(since time.Time) string { return fmt.Sprintf("%016x", max(Nanos(since), 0)) }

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
	place := placeOf(call, index)
	answerable := 0
	if call.Kind.TakesAnswer() {
		answerable = 1
	}
	_, err = tx.Exec(`INSERT INTO compose.pending (place, session, spec, call, answerable, expires, body, tenant) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
		place, call.Session, call.Spec, call.ID, answerable, expiryOf(call), []byte(data), call.Tenant)
	if err != nil {
		return err
	}
	for key, value := range call.Context {
		_, err := tx.Exec(`INSERT INTO compose.labels (label, place, needs_answer) VALUES ($1, $2, $3)`, label(key, value), place, answerable)
		if err != nil {
			return err
		}
	}
	return nil
}

// expiryOf returns when a call's wait ends, or 0 for never. A time before 1970 has come too.
func expiryOf(call *session.Pending) int64 {
	if call.ExpiresAt.IsZero() {
		return 0
	}
	return max(Nanos(call.ExpiresAt), 1)
}

// deletePending removes a session's waiting calls. The database removes their
// labels, by ON DELETE CASCADE.
func deletePending(tx Tx, name string) error {
	_, err := tx.Exec(`DELETE FROM compose.pending WHERE session = $1`, name)
	return err
}

// editPending removes some of a session's waiting calls, and adds or replaces others.
func editPending(tx Tx, name string, ended []string, waiting []session.Pending) error {
	const remove = `DELETE FROM compose.pending WHERE session = $1 AND call = $2`
	for _, id := range ended {
		if _, err := tx.Exec(remove, name, id); err != nil {
			return err
		}
	}
	for i := range waiting {
		if _, err := tx.Exec(remove, name, waiting[i].ID); err != nil {
			return err
		}
		if err := putPending(tx, &waiting[i], -1); err != nil {
			return err
		}
	}
	return nil
}

// Pending implements session.Store.
func (s *Store) Pending(ctx context.Context, f session.PendingFilter) ([]session.Pending, error) {
	return s.PendingIn(ctx, session.Scope{}, f)
}

// PendingIn implements session.TenantStore.
func (s *Store) PendingIn(ctx context.Context, scope session.Scope, f session.PendingFilter) (calls []session.Pending, err error) {
	var q query
	q.within(scope)
	from := "compose.pending"
	order := "pending.place"
	for i, key := range slices.Sorted(maps.Keys(f.Context)) {
		if i == 0 && f.Session == "" {
			// Start from the first label's index, so that only calls with it are read.
			from = "compose.labels AS lead CROSS JOIN compose.pending"
			order = "lead.place"
			q.where(true, "lead.label = ? AND pending.place = lead.place", label(key, f.Context[key]))
			q.where(!f.All, "lead.needs_answer = 1")
		} else {
			q.where(true, "EXISTS (SELECT 1 FROM compose.labels WHERE label = ? AND place = pending.place)", label(key, f.Context[key]))
		}
	}
	q.where(f.Session != "", "session = ?", f.Session)
	q.where(f.Spec != "", "spec = ?", f.Spec)
	q.where(f.After != "", order+" > ?", f.After)
	q.where(!f.SinceBefore.IsZero(), order+" < ?", placeAt(f.SinceBefore))
	q.where(!f.ExpiresBefore.IsZero(), "pending.place IN (SELECT place FROM compose.pending WHERE expires > 0 AND expires < ?)", Nanos(f.ExpiresBefore))
	q.where(f.Call != "", "call = ?", f.Call)
	q.where(!f.All, "answerable = 1")
	q.where(f.DuringRuns, "NOT EXISTS (SELECT 1 FROM compose.decisions WHERE decisions.session = pending.session AND decisions.call = pending.call)")
	const hasNoOpenRun = "(SELECT open_run FROM compose.sessions WHERE name = pending.session) = ''"
	q.where(f.DuringRuns, "(in_doubt = 0 OR "+hasNoOpenRun+")")
	q.where(!f.DuringRuns, hasNoOpenRun)

	columns := "pending.place, body, (SELECT COALESCE(NULLIF(open_run, ''), last_run) FROM compose.sessions WHERE name = pending.session)"
	scan := scanPending
	if f.OnlyIDs {
		columns = "pending.place, call"
		scan = scanPendingID
	}
	err = s.DB.Read(ctx, func(tx Tx) error {
		return q.run(tx, "SELECT "+columns+" FROM "+from, order, f.Limit, func(row Row) error {
			call, err := scan(row)
			calls = append(calls, call)
			return err
		})
	})
	return calls, err
}

func scanPendingID(row Row) (session.Pending, error) {
	var call session.Pending
	err := row.Scan(&call.Cursor, &call.ID)
	return call, err
}

func scanPending(row Row) (session.Pending, error) {
	var call session.Pending
	var data []byte
	var lastRun string
	if err := row.Scan(&call.Cursor, &data, &lastRun); err != nil {
		return call, err
	}
	err := json.Unmarshal(data, &call)
	if call.Step != "" { // an earlier run may have written its row
		call.RunID = lastRun
	}
	return call, err
}
