package sqlstore

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/compose/compose/session"
)

// Post implements session.MailboxStore. It locks the session's row, as Begin and a run's end do.
// So a message is either counted by the end of the open run, or comes after that end.
func (s *Store) Post(ctx context.Context, p *session.Posting) (*session.Head, error) {
	head := &session.Head{Session: p.Session}
	err := s.DB.Write(ctx, func(tx Tx) error {
		found, err := scanOne(tx, `SELECT revision, last_run, open_run, posted, undelivered FROM compose.sessions WHERE name = $1 AND state IS NOT NULL`+s.Lock,
			[]any{p.Session}, &head.Revision, &head.LastRun, &head.OpenRun, &head.Posted, &head.Undelivered)
		if err == nil {
			err = refuseDeleted(tx, p.DeletionMark)
		}
		switch {
		case err != nil:
			return err
		case !found:
			return session.ErrNotFound
		case p.Run != "" && p.Run != head.OpenRun:
			return session.ErrConflict
		}
		if p.Key != "" {
			const addKey = `INSERT INTO compose.mail_keys (session, key, digest) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`
			if err := expectOne(tx.Exec(addKey, p.Session, p.Key, p.Digest)); err != nil {
				return err
			}
		}

		// The time is taken with the lock held; see Sync.
		var now int64
		if _, err := scanOne(tx, `SELECT `+s.Now, nil, &now); err != nil {
			return err
		}
		for i := range p.Messages {
			head.Posted++
			head.Undelivered++
			if err := s.putMessage(tx, head, &p.Messages[i], now); err != nil {
				return err
			}
		}
		_, err = tx.Exec(`UPDATE compose.sessions SET posted = $2, undelivered = $3, unread = 1, spec = $4, touched = $5 WHERE name = $1`,
			p.Session, head.Posted, head.Undelivered, p.Spec, now)
		return err
	})
	if err != nil {
		return nil, err
	}
	return head, nil
}

// putMessage adds a message as the latest that head counts.
func (s *Store) putMessage(tx Tx, head *session.Head, message *session.StoredMessage, now int64) error {
	size := 0
	var err error
	if message.Decision != nil {
		err = s.claimCall(tx, head.Session, message, now)
	} else {
		size = max(len(message.Body), 1)
		err = checkRoom(tx, head.Session, size)
	}
	if err != nil {
		return err
	}
	_, err = tx.Exec(`INSERT INTO compose.mail (session, number, arrived, size, body) VALUES ($1, $2, $3, $4, $5)`,
		head.Session, head.Posted, now, size, message.Body)
	return err
}

func checkRoom(tx Tx, name string, size int) error {
	var count, total int
	_, err := scanOne(tx, `SELECT count(*), CAST(COALESCE(sum(size), 0) AS BIGINT) FROM compose.mail WHERE session = $1 AND size > 0`, []any{name}, &count, &total)
	if err == nil && (count >= session.MaxMailboxMessages || total+size > session.MaxMailboxBytes) {
		return session.ErrFull
	}
	return err
}

// claimCall stores the decision of an answer, if its call is still in the wait that it is for.
func (s *Store) claimCall(tx Tx, name string, message *session.StoredMessage, now int64) error {
	var place string
	var expires int64
	found, err := scanOne(tx, `SELECT place, expires FROM compose.pending WHERE session = $1 AND call = $2`, []any{name, message.Decision.Call}, &place, &expires)
	if err != nil {
		return err
	}
	if !found || !strings.HasPrefix(place, placeAt(message.Since)) || expires > 0 && expires <= now {
		return session.ErrConflict
	}
	return expectOne(s.putDecision(tx, name, "", message.Decision))
}

// putDecision returns 0 if the call has one already.
func (s *Store) putDecision(tx Tx, name, run string, d *session.Decision) (int64, error) {
	return tx.Exec(`INSERT INTO compose.decisions (session, call, run, decided, verdict, author) VALUES ($1, $2, $3, `+s.Now+`, $4, $5) ON CONFLICT DO NOTHING`,
		name, d.Call, run, string(d.Kind), d.By)
}

// putDecisions stores those of an opening.
func (s *Store) putDecisions(tx Tx, o *session.Opening) error {
	if o.Adopt != nil && o.Seen != nil { // the calls of the adopted head have gone on elsewhere
		if _, err := tx.Exec(`DELETE FROM compose.decisions WHERE session = $1`, o.Run.Session); err != nil {
			return err
		}
	}
	for i := range o.Decisions {
		added, err := s.putDecision(tx, o.Run.Session, o.Run.ID, &o.Decisions[i])
		if err != nil {
			return err
		}
		if added == 0 && o.Decisions[i].Kind != session.DecisionAbandoned {
			return session.ErrAnswered
		}
	}
	return nil
}

// IsEmptyMail reports whether a commit leaves its session's mailbox and waiting calls alone.
func IsEmptyMail(change *session.MailChange) bool {
	return len(change.Delivered)+len(change.Ended)+len(change.Waiting)+len(change.Reopened) == 0
}

// applyMail makes a commit's change to a session's mailbox and to its waiting calls.
func applyMail(tx Tx, name string, change *session.MailChange) error {
	if IsEmptyMail(change) {
		return nil
	}
	// This comes first, since it also takes the lock that Post does.
	if _, err := tx.Exec(`UPDATE compose.sessions SET undelivered = undelivered - $2 WHERE name = $1`, name, len(change.Delivered)); err != nil {
		return err
	}
	for _, id := range change.Delivered {
		removed, err := tx.Exec(`DELETE FROM compose.mail WHERE session = $1 AND number = $2`, name, id)
		if err != nil {
			return err
		}
		if removed != 1 {
			return fmt.Errorf("the message %d of the session %q is not there to be delivered", id, name)
		}
	}
	for _, id := range change.Reopened {
		if _, err := tx.Exec(`DELETE FROM compose.decisions WHERE session = $1 AND call = $2`, name, id); err != nil {
			return err
		}
	}
	return editPending(tx, name, change.Ended, change.Waiting)
}

// Messages implements session.MailboxStore.
func (s *Store) Messages(ctx context.Context, name string, after int) (messages []session.StoredMessage, err error) {
	err = s.DB.Read(ctx, func(tx Tx) error {
		return tx.Query(`SELECT number, arrived, body FROM compose.mail WHERE session = $1 AND number > $2 ORDER BY number`, []any{name, after}, func(row Row) error {
			var message session.StoredMessage
			var arrived int64
			err := row.Scan(&message.ID, &arrived, &message.Body)
			message.Arrived = TimeOf(arrived)
			messages = append(messages, message)
			return err
		})
	})
	return messages, err
}

// Sync implements session.MailboxStore. It waits for the lock that a Post under way holds, and
// any later Post reads the clock only after this has.
func (s *Store) Sync(ctx context.Context, name string) (*session.Head, time.Time, error) {
	head := &session.Head{Session: name}
	var now int64
	err := s.DB.Write(ctx, func(tx Tx) error {
		found, err := scanOne(tx, `SELECT `+headColumns+`, `+s.Now+` FROM compose.sessions WHERE name = $1`+s.Lock, []any{name}, append(headFields(head), &now)...)
		if err == nil && !found {
			return session.ErrNotFound
		}
		return err
	})
	if err != nil {
		return nil, time.Time{}, err
	}
	return head, TimeOf(now), nil
}

// KeyDigest implements session.MailboxStore.
func (s *Store) KeyDigest(ctx context.Context, name, key string) (digest string, err error) {
	err = s.DB.Read(ctx, func(tx Tx) error {
		_, err := scanOne(tx, `SELECT digest FROM compose.mail_keys WHERE session = $1 AND key = $2`, []any{name, key}, &digest)
		return err
	})
	return digest, err
}

// Decision implements session.MailboxStore.
func (s *Store) Decision(ctx context.Context, name, call string) (decision *session.Decision, err error) {
	err = s.DB.Read(ctx, func(tx Tx) error {
		return tx.Query(`SELECT verdict, author, decided FROM compose.decisions WHERE session = $1 AND call = $2`, []any{name, call}, func(row Row) error {
			decision = &session.Decision{Call: call}
			var decided int64
			err := row.Scan((*string)(&decision.Kind), &decision.By, &decided)
			decision.At = TimeOf(decided)
			return err
		})
	})
	return decision, err
}

// Unread implements session.MailboxStore.
func (s *Store) Unread(ctx context.Context, f session.UnreadFilter) (sessions []session.UnreadSession, err error) {
	var q query
	q.where(true, "unread = 1 AND open_run = ''")
	q.where(f.Session != "", "name = ?", f.Session)
	q.where(f.Spec != "", "spec = ?", f.Spec)
	q.where(f.After != "", "name > ?", f.After)
	err = s.DB.Read(ctx, func(tx Tx) error {
		return q.run(tx, `SELECT name, spec, last_run FROM compose.sessions`, "name", f.Limit, func(row Row) error {
			var unread session.UnreadSession
			err := row.Scan(&unread.Session, &unread.Spec, &unread.LastRun)
			sessions = append(sessions, unread)
			return err
		})
	})
	return sessions, err
}

// MarkRead implements session.MailboxStore.
func (s *Store) MarkRead(ctx context.Context, seen *session.Head) error {
	return s.DB.Write(ctx, func(tx Tx) error {
		_, err := tx.Exec(`UPDATE compose.sessions SET unread = 0 WHERE name = $1 AND unread = 1 AND open_run = '' AND revision = $2 AND posted = $3 AND last_run = $4`,
			seen.Session, seen.Revision, seen.Posted, seen.LastRun)
		return err
	})
}
