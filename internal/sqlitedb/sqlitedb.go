// Package sqlitedb opens SQLite files so that several processes can share them.
package sqlitedb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// Durability says what a commit must survive.
type Durability string

const (
	// Durable commits survive a loss of power, and overwrite what they delete.
	Durable Durability = "FULL"
	// Rebuildable commits are faster. A loss of power may undo the latest, but
	// leaves the file sound.
	Rebuildable Durability = "NORMAL"
)

// busyTimeout is how long a statement waits for another writer.
const busyTimeout = 30 * time.Second

// Open opens the database at path, making it and its folder, private to the
// user, if need be. Readers never wait for a writer. A transaction that is not
// read-only takes the write lock as it begins, so it cannot lose it halfway.
func Open(ctx context.Context, path string, durability Durability) (*sql.DB, error) {
	return OpenIf(ctx, path, durability, func(*sql.DB) error { return nil })
}

// OpenIf is [Open] for a file that may be another program's: it changes nothing
// in it unless accept agrees.
func OpenIf(ctx context.Context, path string, durability Durability, accept func(*sql.DB) error) (*sql.DB, error) {
	db, err := open(ctx, path, durability, accept)
	if err != nil {
		return nil, fmt.Errorf("open database %s: %w", path, err)
	}
	return db, nil
}

func open(ctx context.Context, path string, durability Durability, accept func(*sql.DB) error) (*sql.DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := create(path); err != nil {
		return nil, err
	}
	address := url.URL{
		Scheme: "file",
		Path:   "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: url.Values{
			"_txlock": {"immediate"},
			"_pragma": {
				fmt.Sprintf("busy_timeout(%d)", busyTimeout.Milliseconds()),
				fmt.Sprintf("synchronous(%s)", durability),
				"foreign_keys(ON)",
				fmt.Sprintf("secure_delete(%t)", durability == Durable),
			},
		}.Encode(),
	}
	db, err := sql.Open("sqlite", address.String())
	if err != nil {
		return nil, err
	}
	if err = accept(db); err == nil {
		err = enableWAL(ctx, db)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// create makes the file before SQLite can, which would let everyone read it.
// It never opens an existing one: closing that would drop the POSIX locks of
// this process's other connections.
func create(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return file.Close()
}

// enableWAL retries because SQLite does not wait for a lock while it changes
// the journal mode, so two first opens can collide.
func enableWAL(ctx context.Context, db *sql.DB) error {
	deadline := time.Now().Add(busyTimeout)
	for {
		_, err := db.ExecContext(ctx, "PRAGMA journal_mode = WAL")
		if !hasCode(err, sqlite3.SQLITE_BUSY) || time.Now().After(deadline) {
			return err
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// Write runs change in a transaction that holds the write lock, and commits
// it unless change fails.
func Write(ctx context.Context, db *sql.DB, change func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	if err := change(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// EmptyLog moves the write-ahead log into the database and truncates it, so that
// neither file keeps an old version of a page. It reports false if other
// connections were still using the log after the given time.
func EmptyLog(ctx context.Context, db *sql.DB, wait time.Duration) (emptied bool, err error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	// A checkpoint shuts out all writers while it waits, so it tries often and waits little.
	if err := setBusyTimeout(conn, 20*time.Millisecond); err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, setBusyTimeout(conn, busyTimeout)) }()
	deadline := time.Now().Add(wait)
	for {
		var busy bool
		err := conn.QueryRowContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&busy, new(int), new(int))
		if err != nil {
			return false, err
		}
		if !busy || time.Now().After(deadline) {
			return !busy, nil
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func setBusyTimeout(conn *sql.Conn, timeout time.Duration) error {
	_, err := conn.ExecContext(context.Background(), fmt.Sprintf("PRAGMA busy_timeout = %d", timeout.Milliseconds()))
	return err
}

// Damaged reports whether err says that the file is not a sound database.
func Damaged(err error) bool {
	return hasCode(err, sqlite3.SQLITE_CORRUPT) || hasCode(err, sqlite3.SQLITE_NOTADB)
}

func hasCode(err error, primary int) bool {
	failure, ok := errors.AsType[*sqlite.Error](err)
	return ok && failure.Code()&0xff == primary
}
