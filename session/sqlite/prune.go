package sqlite

import (
	"context"
	"fmt"
	"time"

	"github.com/compose/compose/internal/sqlitedb"
	"github.com/compose/compose/session"
)

// eraseWait is how long erase waits for other connections to finish with the
// write-ahead log, before it gives up on emptying it.
const eraseWait = 2 * time.Second

// Prune implements [session.Store]. The text of the pruned sessions is
// overwritten in the file and removed from its write-ahead log. If a long read
// by another process prevents that, the next Prune does it.
func (s *Store) Prune(ctx context.Context, f session.PruneFilter, limit int) ([]session.Head, error) {
	return s.PruneIn(ctx, "", f, limit)
}

// PruneIn implements [session.TenantStore], and erases as Prune does.
func (s *Store) PruneIn(ctx context.Context, tenant string, f session.PruneFilter, limit int) ([]session.Head, error) {
	heads, err := s.store.PruneIn(ctx, tenant, f, limit)
	if err != nil {
		return nil, err
	}
	return heads, s.erase(ctx, len(heads) > 0)
}

// erase empties the write-ahead log, which has the old versions of deleted rows.
// It does nothing if the caller has deleted none and the log is known to hold none.
func (s *Store) erase(ctx context.Context, deleted bool) error {
	if !deleted && s.erased.Load() {
		return nil
	}
	erased, err := sqlitedb.EmptyLog(ctx, s.db.pool, eraseWait)
	s.erased.Store(erased)
	if err != nil {
		return fmt.Errorf("%s: erase what was deleted: %w", s.db.path, withAdvice(err))
	}
	return nil
}
