package sqlstore

import (
	"context"
	"encoding/json"

	"github.com/compose/compose/session"
)

// Write implements session.Store. All the commits share one transaction, so after
// an error none of them is applied. A commit that is lost is not an error: it
// writes nothing, its reply says so, and the others are applied.
func (s *Store) Write(ctx context.Context, commits ...session.Commit) ([]session.Reply, error) {
	replies := make([]session.Reply, len(commits))
	err := s.DB.Write(ctx, func(tx Tx) error {
		for i := range commits {
			reply, err := s.applyCommit(tx, &commits[i])
			if err != nil {
				return err
			}
			replies[i] = reply
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return replies, nil
}

// A lockedRun is what a commit needs to know of its run's row.
type lockedRun struct {
	number   int64 // the key by which events and files refer to the run
	session  string
	status   string
	cancel   bool
	steering string // JSON strings, each followed by a comma
	posted   int    // of its session
}

// lockRun locks a run's row, so that its fence cannot change until the transaction
// ends. It reports false if the run is unknown, has another fence or has ended.
func (s *Store) lockRun(tx Tx, id string, fence int) (lockedRun, bool, error) {
	var run lockedRun
	var ended int64
	// With "ended = 0" as a condition, PostgreSQL would walk the index of open runs.
	found, err := scanOne(tx, `
		SELECT number, ended, session, status, cancel, steering, (SELECT posted FROM compose.sessions WHERE name = runs.session)
		FROM compose.runs WHERE id = $1 AND fence = $2`+s.Lock,
		[]any{id, fence}, &run.number, &ended, &run.session, &run.status, &run.cancel, &run.steering, &run.posted)
	return run, found && ended == 0, err
}

// applyCommit checks a commit's fence, appends its events and files, and takes its
// step. The reply passes on what Signal has recorded for the run's owner.
func (s *Store) applyCommit(tx Tx, c *session.Commit) (session.Reply, error) {
	run, found, err := s.lockRun(tx, c.Run, c.Fence)
	if err != nil {
		return session.Reply{}, err
	}
	if !found {
		return session.Reply{Lost: true}, nil
	}
	reply := session.Reply{Cancel: run.cancel, Posted: run.posted}

	// A run with events has started, and can no longer be removed.
	if c.Step == session.Discard || c.Step == session.Forget {
		started, err := scanOne(tx, `SELECT seq FROM compose.events WHERE run = $1 LIMIT 1`, []any{run.number}, new(int))
		if err != nil {
			return reply, err
		}
		if started {
			reply.Lost = true
			return reply, nil
		}
	}

	reply.Steering, err = ParseSteering(run.steering)
	if err != nil {
		return reply, err
	}
	if err := putEventsAndFiles(tx, run.number, c); err != nil {
		return reply, err
	}
	// A queued run starts with its first event, and no longer needs its request.
	if len(c.Events) > 0 && run.status == string(session.Queued) {
		if _, err := tx.Exec(`UPDATE compose.runs SET status = 'running', request = NULL WHERE number = $1`, run.number); err != nil {
			return reply, err
		}
	}
	if err := applyMail(tx, run.session, &c.Mail); err != nil {
		return reply, err
	}
	return reply, s.applyStep(tx, run, c)
}

// putEventsAndFiles stores a commit's events and files. An event whose seq is
// taken fails the transaction; a file replaces an earlier one of its name.
func putEventsAndFiles(tx Tx, run int64, c *session.Commit) error {
	for _, e := range c.Events {
		_, err := tx.Exec(`INSERT INTO compose.events (run, seq, time, type, path, data) VALUES ($1, $2, $3, $4, $5, $6)`,
			run, e.Seq, Nanos(e.Time), string(e.Type), EncodePath(e.Path), e.Data)
		if err != nil {
			return err
		}
	}
	for name, data := range c.Files {
		_, err := tx.Exec(`INSERT INTO compose.files (run, name, data) VALUES ($1, $2, $3) ON CONFLICT (run, name) DO UPDATE SET data = excluded.data`, run, name, data)
		if err != nil {
			return err
		}
	}
	return nil
}

// applyStep makes the change to the run and its session that c.Step asks for.
func (s *Store) applyStep(tx Tx, run lockedRun, c *session.Commit) error {
	switch c.Step {
	case session.Keep:
		if c.Lease == 0 && c.Owner == "" && c.File == "" {
			return nil // the usual commit only appends events
		}
		return s.updateRun(tx, run, c, c.Fence)
	case session.TakeOver:
		return s.updateRun(tx, run, c, c.Fence+1)
	case session.Release:
		_, err := tx.Exec(`UPDATE compose.runs SET fence = fence + 1, lease = 0 WHERE number = $1`, run.number)
		return err
	case session.End:
		return s.endRun(tx, run, c)
	case session.Discard, session.Forget:
		return removeRun(tx, run, c)
	}
	return nil
}

// removeRun removes a run that never started. For the step Forget it also removes the
// session, unless someone has been told that a message for it is stored.
func removeRun(tx Tx, run lockedRun, c *session.Commit) error {
	if _, err := tx.Exec(`DELETE FROM compose.runs WHERE number = $1`, run.number); err != nil {
		return err
	}
	if err := clearOpenRun(tx, run.session, c.Run); err != nil || c.Step == session.Discard {
		return err
	}
	removed, err := tx.Exec(`DELETE FROM compose.sessions WHERE name = $1 AND posted = 0`, run.session)
	if err != nil || removed == 0 {
		return err
	}
	return deleteContents(tx, run.session)
}

// updateRun sets a run's fence, and its lease, owner and file where c has them.
func (s *Store) updateRun(tx Tx, run lockedRun, c *session.Commit, fence int) error {
	_, err := tx.Exec(`
			UPDATE compose.runs SET fence = $2, lease = CASE WHEN CAST($3 AS BIGINT) > 0 THEN `+s.Now+` + $3 ELSE lease END,
				owner = COALESCE(NULLIF($4, ''), owner), file = COALESCE(NULLIF($5, ''), file)
			WHERE number = $1`, run.number, fence, int64(c.Lease), c.Owner, c.File)
	return err
}

// endRun records a run's outcome, saves the head that it leaves, if any, and lets
// the session's next run begin. As these share a transaction, whoever sees the run
// as suspended also finds its waiting calls, and can answer them.
func (s *Store) endRun(tx Tx, run lockedRun, c *session.Commit) error {
	usage, err := json.Marshal(c.Usage)
	if err != nil {
		return err
	}
	_, err = tx.Exec(`UPDATE compose.runs SET fence = fence + 1, lease = 0, owner = '', steering = '', status = $2, usage = $3, ended = `+s.Now+` WHERE number = $1`,
		run.number, string(c.Status), usage)
	if err != nil {
		return err
	}
	if c.Head == nil {
		return clearOpenRun(tx, run.session, c.Run)
	}
	return s.putHead(tx, c.Head, "", false)
}

// maxSteering limits a run's steering messages: once they total this many bytes,
// Signal refuses more. There is a limit because every commit reads all of them.
const maxSteering = 1 << 20

// Signal implements session.Store. It locks the run's row, as a commit does. So a
// cancellation or a steering message is either in the reply to the run's next
// commit, or refused with session.ErrConflict because the run has ended.
func (s *Store) Signal(ctx context.Context, run string, signal session.Signal) error {
	return s.DB.Write(ctx, func(tx Tx) error {
		var ended, steeringBytes int64
		found, err := scanOne(tx, `SELECT ended, octet_length(steering) FROM compose.runs WHERE id = $1`+s.Lock, []any{run}, &ended, &steeringBytes)
		switch {
		case err != nil:
			return err
		case !found:
			return session.ErrNotFound
		case ended != 0 && (signal.Cancel || signal.Steer != ""):
			return session.ErrConflict
		case signal.Steer != "" && steeringBytes >= maxSteering:
			return session.ErrFull
		}
		var message []byte
		if signal.Steer != "" {
			message, _ = json.Marshal(signal.Steer) // strings always encode
			message = append(message, ',')
		}
		_, err = tx.Exec(`
			UPDATE compose.runs SET cancel = (cancel OR $2), cancelled_by = CASE WHEN $2 AND NOT cancel THEN $7 ELSE cancelled_by END,
				 steering = steering || $3, file = CASE WHEN $4 THEN '' ELSE file END,
				announce_at = CASE WHEN $5 THEN 0 WHEN announce_at > 0 AND CAST($6 AS BIGINT) > 0 THEN `+s.Now+` + $6 ELSE announce_at END
			WHERE id = $1`,
			run, signal.Cancel, string(message), signal.Copied, signal.Announced, int64(signal.Postpone), signal.By)
		return err
	})
}
