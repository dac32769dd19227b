package sqlstore

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/compose/compose/session"
)

// Write implements session.Store.
func (s *Store) Write(ctx context.Context, commits ...session.Commit) ([]session.Reply, error) {
	replies := make([]session.Reply, len(commits))
	err := s.DB.Write(ctx, func(tx Tx) (err error) {
		for i := 0; i < len(commits) && err == nil; i++ {
			err = s.commit(tx, &commits[i], &replies[i])
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return replies, nil
}

func (s *Store) commit(tx Tx, c *session.Commit, reply *session.Reply) error {
	var number, ended int64
	var name, status, steering string
	// With "ended = 0" as a condition, PostgreSQL would walk the index of open runs.
	found, err := scanOne(tx, `SELECT number, ended, session, status, cancel, steering FROM runs WHERE id = $1 AND fence = $2`+s.Lock,
		[]any{c.Run, c.Fence}, &number, &ended, &name, &status, &reply.Cancel, &steering)
	if ended != 0 {
		found, reply.Cancel = false, false
	}
	if found && err == nil && (c.Step == session.Discard || c.Step == session.Forget) {
		var started bool
		started, err = scanOne(tx, `SELECT seq FROM events WHERE run = $1 LIMIT 1`, []any{number}, new(int))
		found = !started
	}
	if reply.Lost = !found; err != nil || reply.Lost {
		return err
	}
	if steering != "" {
		if err := json.Unmarshal([]byte("["+strings.TrimSuffix(steering, ",")+"]"), &reply.Steering); err != nil {
			return err
		}
	}
	if err := appendTo(tx, number, c); err != nil {
		return err
	}
	if len(c.Events) > 0 && status == string(session.Queued) {
		if _, err := tx.Exec(`UPDATE runs SET status = 'running', request = NULL WHERE number = $1`, number); err != nil {
			return err
		}
	}
	return s.step(tx, number, name, c)
}

func appendTo(tx Tx, run int64, c *session.Commit) error {
	for _, e := range c.Events {
		var path []byte
		if len(e.Path) > 0 {
			path, _ = json.Marshal(e.Path) // strings always encode
		}
		_, err := tx.Exec(`INSERT INTO events (run, seq, time, type, path, data) VALUES ($1, $2, $3, $4, $5, $6)`,
			run, e.Seq, nanos(e.Time), string(e.Type), path, e.Data)
		if err != nil {
			return err
		}
	}
	for name, data := range c.Files {
		_, err := tx.Exec(`INSERT INTO files (run, name, data) VALUES ($1, $2, $3) ON CONFLICT (run, name) DO UPDATE SET data = excluded.data`, run, name, data)
		if err != nil {
			return err
		}
	}
	return nil
}

// step changes the run's own row, which the usual commit has no need to.
func (s *Store) step(tx Tx, run int64, name string, c *session.Commit) (err error) {
	switch c.Step {
	case session.Keep, session.TakeOver:
		fence := c.Fence
		if c.Step == session.TakeOver {
			fence++
		} else if c.Lease == 0 && c.Owner == "" && c.File == "" {
			return nil
		}
		_, err = tx.Exec(`
			UPDATE runs SET fence = $2, lease = CASE WHEN CAST($3 AS BIGINT) > 0 THEN `+s.Now+` + $3 ELSE lease END,
				owner = COALESCE(NULLIF($4, ''), owner), file = COALESCE(NULLIF($5, ''), file)
			WHERE number = $1`, run, fence, int64(c.Lease), c.Owner, c.File)
	case session.Release:
		_, err = tx.Exec(`UPDATE runs SET fence = fence + 1, lease = 0 WHERE number = $1`, run)
	case session.End:
		err = s.end(tx, run, name, c)
	case session.Discard:
		if _, err = tx.Exec(`DELETE FROM runs WHERE number = $1`, run); err == nil {
			err = vacate(tx, name)
		}
	case session.Forget:
		if err = deleteContents(tx, name); err == nil {
			_, err = tx.Exec(`DELETE FROM sessions WHERE name = $1`, name)
		}
	}
	return err
}

func (s *Store) end(tx Tx, run int64, name string, c *session.Commit) error {
	usage, err := json.Marshal(c.Usage)
	if err != nil {
		return err
	}
	_, err = tx.Exec(`UPDATE runs SET fence = fence + 1, lease = 0, owner = '', steering = '', status = $2, usage = $3, ended = `+s.Now+` WHERE number = $1`,
		run, string(c.Status), usage)
	if err != nil {
		return err
	} else if c.Head == nil {
		return vacate(tx, name)
	}
	return s.putHead(tx, c.Head, "", false)
}

func vacate(tx Tx, name string) error {
	_, err := tx.Exec(`UPDATE sessions SET open_run = '' WHERE name = $1`, name)
	return err
}

// maxSteering is the size in bytes from which a run takes no more steering. Every
// commit of the run reads all of it.
const maxSteering = 1 << 20

// Signal implements session.Store.
func (s *Store) Signal(ctx context.Context, run string, signal session.Signal) error {
	return s.DB.Write(ctx, func(tx Tx) error {
		var ended, steered int64
		found, err := scanOne(tx, `SELECT ended, octet_length(steering) FROM runs WHERE id = $1`+s.Lock, []any{run}, &ended, &steered)
		switch {
		case err != nil:
			return err
		case !found:
			return session.ErrNotFound
		case ended != 0 && (signal.Cancel || signal.Steer != ""):
			return session.ErrConflict
		case signal.Steer != "" && steered >= maxSteering:
			return session.ErrFull
		}
		var message []byte
		if signal.Steer != "" {
			message, _ = json.Marshal(signal.Steer) // strings always encode
			message = append(message, ',')
		}
		_, err = tx.Exec(`
			UPDATE runs SET cancel = (cancel OR $2), steering = steering || $3, file = CASE WHEN $4 THEN '' ELSE file END,
				announce = CASE WHEN $5 THEN 0 WHEN announce > 0 AND CAST($6 AS BIGINT) > 0 THEN `+s.Now+` + $6 ELSE announce END
			WHERE id = $1`,
			run, signal.Cancel, string(message), signal.Copied, signal.Announced, int64(signal.Postpone))
		return err
	})
}
