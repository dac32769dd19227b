package sqlite

import (
	"context"
	"fmt"
)

// Scrub implements [session.DeleteStore]. It empties the write-ahead log, and fails if a
// long read by another process prevents that.
func (s *Store) Scrub(ctx context.Context) error {
	if err := s.erase(ctx, true); err != nil {
		return err
	}
	if !s.erased.Load() {
		return fmt.Errorf("%s: a long read keeps deleted text in the write-ahead log; delete again once that has ended", s.db.path)
	}
	return nil
}
