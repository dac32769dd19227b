// Package sqlite keeps sessions in one file, which the processes of a machine
// can share. Each commit is synced, so it survives a loss of power.
package sqlite

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/compose/compose/internal/optional"
	"github.com/compose/compose/internal/sqlitedb"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/internal/sqlstore"
)

// migrations/N.sql takes the tables from version N-1 to N.
//
//go:embed migrations
var migrations embed.FS

const (
	version       = 2
	applicationID = 0x636d7073 // "cmps"
	// pageSize is small, since a commit writes whole pages and a row may waste half of one.
	pageSize = 1024
)

// store is embedded under this name so that the field is not exported.
type store interface {
	session.Store
	session.ScheduleStore
	session.TenantStore
	session.DeleteStore
	session.UsageStore
}

// A Store is a [session.Store] in a SQLite file.
type Store struct {
	store
	db *database
	// erased is set once the write-ahead log is known to hold nothing that was deleted.
	erased atomic.Bool
}

// Open opens the store at path, making it and its folder, private to the user,
// if need be. A file that is damaged, is another program's or is from a newer
// version is refused, and left as it is.
func Open(ctx context.Context, path string) (*Store, error) {
	db, err := open(context.WithoutCancel(ctx), path)
	if err != nil {
		return nil, runner.Errorf(runner.CodeStoreError, "%w", withAdvice(err))
	}
	now := "(CAST(unixepoch('subsec') * 1000 AS INTEGER) * 1000000)"
	return &Store{store: &sqlstore.Store{DB: db, Now: now}, db: db}, nil
}

func open(ctx context.Context, path string) (*database, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, fmt.Errorf("the store %s is a folder; name a file in it", path)
	}
	var found int // the version of the file's tables
	pool, err := sqlitedb.OpenIf(ctx, path, sqlitedb.Durable, func(pool *sql.DB) error {
		var err error
		found, err = versionOf(pool)
		if err != nil || found != 0 {
			return err
		}
		// The size of a page can be chosen only while the database is empty.
		_, err = pool.Exec(fmt.Sprintf("PRAGMA page_size = %d", pageSize))
		return err
	})
	if err != nil {
		return nil, err
	}
	if found < version {
		if err := sqlitedb.Write(ctx, pool, migrate); err != nil {
			return nil, errors.Join(fmt.Errorf("set up the database %s: %w", path, err), pool.Close())
		}
	}
	return &database{path: path, pool: pool}, nil
}

// versionOf returns the version of a store's tables: 0 for an empty database.
func versionOf(db interface{ QueryRow(string, ...any) *sql.Row }) (int, error) {
	var found, application, objects int
	err := db.QueryRow(`SELECT user_version, application_id, (SELECT count(*) FROM sqlite_schema) FROM pragma_user_version, pragma_application_id`).
		Scan(&found, &application, &objects)
	switch {
	case err != nil:
		return 0, err
	case application != applicationID && (application != 0 || found != 0 || objects > 0):
		return 0, errors.New("it is not a store of sessions, and was left as it is")
	case found > version:
		return 0, fmt.Errorf("it has version %d and this program knows %d, so it was left as it is; upgrade the program", found, version)
	}
	return found, nil
}

// migrate brings the tables up to this program's version, in one transaction.
func migrate(tx *sql.Tx) error {
	// Another process may have migrated them since open read the version.
	found, err := versionOf(tx)
	if err != nil {
		return err
	}
	for next := found + 1; next <= version; next++ {
		script, err := migrations.ReadFile(fmt.Sprintf("migrations/%d.sql", next))
		if err != nil {
			return err
		}
		_, err = tx.Exec(fmt.Sprintf("%s\n; PRAGMA user_version = %d; PRAGMA application_id = %d", script, next, applicationID))
		if err != nil {
			return err
		}
	}
	return nil
}

// withAdvice adds what the user can do to an error that means a damaged file.
func withAdvice(err error) error {
	if sqlitedb.Damaged(err) {
		return fmt.Errorf("%w; it is damaged or not a store, and was left as it is: restore it from a backup, or use another store", err)
	}
	return err
}

var _ optional.FileStore = (*Store)(nil)

// Files returns the paths of the files that the store is made of.
func (s *Store) Files() []string { return []string{s.db.path, s.db.path + "-wal", s.db.path + "-shm"} }

// Close closes the file.
func (s *Store) Close() error { return s.db.close() }
