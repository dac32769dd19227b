package sqlite

import (
	"context"
	"fmt"

	"github.com/compose/compose/internal/sqlitedb"
)

// Scrub implements [session.DeleteStore]. It reads the whole file for stray copies of rows, and
// empties the write-ahead log. It fails if a long read by another process prevents the latter.
func (s *Store) Scrub(ctx context.Context) error {
	if err := sqlitedb.WipeUnused(ctx, s.db.pool); err != nil {
		return fmt.Errorf("%s: erase what was deleted: %w", s.db.path, withAdvice(err))
	}
	s.db.long.Lock() // this store's own long read would keep the log in use
	defer s.db.long.Unlock()
	if err := s.erase(ctx, true); err != nil {
		return err
	}
	if !s.erased.Load() {
		return fmt.Errorf("%s: a long read keeps deleted text in the write-ahead log; delete again once that has ended", s.db.path)
	}
	return nil
}
