package sqlite

import (
	"context"
	"fmt"
	"time"

	"github.com/compose/compose/internal/sqlitedb"
	"github.com/compose/compose/session"
)

// eraseWait is how long Prune waits for other connections to finish with the
// write-ahead log, before it gives up on emptying it.
const eraseWait = 2 * time.Second

// Prune implements [session.Store]. The text of the pruned sessions is
// overwritten in the file and removed from its write-ahead log. If a long read
// by another process prevents that, the next Prune does it.
func (s *Store) Prune(ctx context.Context, f session.PruneFilter, limit int) ([]session.Head, error) {
	heads, err := s.store.Prune(ctx, f, limit)
	if err != nil {
		return nil, err
	}
	if len(heads) == 0 && s.erased.Load() {
		return nil, nil
	}
	erased, err := sqlitedb.EmptyLog(ctx, s.db.pool, eraseWait)
	s.erased.Store(erased)
	if err != nil {
		return heads, fmt.Errorf("%s: erase what was pruned: %w", s.db.path, withAdvice(err))
	}
	return heads, nil
}
