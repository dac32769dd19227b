package sqlitedb_test

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/compose/compose/internal/sqlitedb"
)

func open(t *testing.T, path string) *sql.DB {
	t.Helper()
	db, err := sqlitedb.Open(t.Context(), path, sqlitedb.Durable)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func TestOpenMakesAPrivateFileAtAnyPath(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new folder", "50% #1 é.db")
	db := open(t, path)
	if _, err := db.Exec("CREATE TABLE t (n)"); err != nil {
		t.Fatal(err)
	}
	for pragma, want := range map[string]string{"journal_mode": "wal", "synchronous": "2", "foreign_keys": "1"} {
		var got string
		if err := db.QueryRow("PRAGMA " + pragma).Scan(&got); err != nil || got != want {
			t.Errorf("%s = %q, %v; want %q", pragma, got, err, want)
		}
	}
	for _, name := range []string{path, path + "-wal"} {
		info, err := os.Stat(name)
		if err != nil {
			t.Fatal(err)
		}
		if runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
	}
}

func TestFirstOpensAndWritesAtOnceAllSucceed(t *testing.T) {
	const writers = 8
	path := filepath.Join(t.TempDir(), "shared.db")
	var all sync.WaitGroup
	for range writers {
		all.Go(func() {
			db, err := sqlitedb.Open(t.Context(), path, sqlitedb.Rebuildable)
			if err == nil {
				err = errors.Join(sqlitedb.Write(t.Context(), db, func(tx *sql.Tx) error {
					_, err := tx.Exec("CREATE TABLE IF NOT EXISTS t (n); INSERT INTO t SELECT count(*) + 1 FROM t")
					return err
				}), db.Close())
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	var highest int
	if err := open(t, path).QueryRow("SELECT max(n) FROM t").Scan(&highest); err != nil || highest != writers {
		t.Errorf("highest = %d, %v; want %d", highest, err, writers)
	}
}

func TestAFailedWriteChangesNothing(t *testing.T) {
	db := open(t, filepath.Join(t.TempDir(), "a.db"))
	err := sqlitedb.Write(t.Context(), db, func(tx *sql.Tx) error {
		_, err := tx.Exec("CREATE TABLE t (n); INSERT INTO missing VALUES (1)")
		return err
	})
	if err == nil {
		t.Fatal("the write succeeded")
	}
	if _, err := db.Exec("CREATE TABLE t (n)"); err != nil {
		t.Error(err)
	}
}

func TestAForeignFileIsDamagedAndLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "notes.txt")
	notes := strings.Repeat("not a database\n", 100)
	if err := os.WriteFile(path, []byte(notes), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := sqlitedb.Open(t.Context(), path, sqlitedb.Durable)
	if !sqlitedb.Damaged(err) || !strings.Contains(err.Error(), path) {
		t.Errorf("error = %v", err)
	}
	if after, _ := os.ReadFile(path); string(after) != notes {
		t.Error("the file changed")
	}
}
