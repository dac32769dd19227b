package sqlstore

import (
	"context"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

// SaveMemory implements [runner.MemoryStore].
//
// A key has no row to lock. Instead, saves that overlap try to take the same next
// number. One gets it, and the others look at the key again.
func (s *Store) SaveMemory(ctx context.Context, key string, m runner.Memory, limit int) error {
	tenant, _ := session.SplitStoredName(key)
	isFull := false
	err := s.DB.Write(ctx, func(tx Tx) error {
		for {
			var count, withID int
			var last int64
			_, err := scanOne(tx, `SELECT count(*), count(*) FILTER (WHERE id = $2), COALESCE(max(number), 0) FROM compose.memories WHERE key = $1`,
				[]any{key, m.ID}, &count, &withID, &last)
			if err != nil || withID > 0 {
				return err
			}
			if count >= limit {
				isFull = true
				return nil
			}
			added, err := tx.Exec(`INSERT INTO compose.memories (key, number, id, saved, session, run, body, tenant, labels)
				VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING`,
				key, last+1, m.ID, Nanos(m.Saved), m.Session, m.RunID, []byte(m.Text), tenant, memoryLabels(m.Context))
			if err != nil || added > 0 {
				return err
			}
		}
	})
	if err == nil && isFull {
		return runner.ErrMemoryFull
	}
	return err
}

// Memories implements [runner.MemoryStore].
func (s *Store) Memories(ctx context.Context, key string) ([]runner.Memory, error) {
	var memories []runner.Memory
	err := s.DB.Read(ctx, func(tx Tx) error {
		return tx.Query(`SELECT id, saved, session, run, body FROM compose.memories WHERE key = $1 ORDER BY number`, []any{key}, func(row Row) error {
			var m runner.Memory
			var saved int64
			var body []byte
			if err := row.Scan(&m.ID, &saved, &m.Session, &m.RunID, &body); err != nil {
				return err
			}
			m.Saved = TimeOf(saved)
			m.Text = string(body)
			memories = append(memories, m)
			return nil
		})
	})
	return memories, err
}

// ForgetMemory implements [runner.MemoryStore].
func (s *Store) ForgetMemory(ctx context.Context, key, id string) (bool, error) {
	count, err := s.deleteMemories(ctx, `DELETE FROM compose.memories WHERE key = $1 AND id = $2`, key, id)
	return count > 0, err
}

// ClearMemories implements [runner.MemoryStore].
func (s *Store) ClearMemories(ctx context.Context, key string) (int, error) {
	return s.deleteMemories(ctx, `DELETE FROM compose.memories WHERE key = $1`, key)
}

func (s *Store) deleteMemories(ctx context.Context, statement string, args ...any) (int, error) {
	var count int64
	err := s.DB.Write(ctx, func(tx Tx) error {
		var err error
		count, err = tx.Exec(statement, args...)
		return err
	})
	if err != nil {
		return 0, err
	}
	return int(count), nil
}
