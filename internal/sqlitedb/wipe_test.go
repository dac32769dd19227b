package sqlitedb_test

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/compose/compose/internal/sqlitedb"
)

func TestWipingRemovesTheCopiesOfDeletedRowsAndNothingElse(t *testing.T) {
	ctx := t.Context()
	noError := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	path := filepath.Join(t.TempDir(), "test.db")
	db, err := sqlitedb.Open(ctx, path, sqlitedb.Durable)
	noError(err)
	defer db.Close()
	copies := func() int {
		_, err := sqlitedb.EmptyLog(ctx, db, time.Second)
		noError(err)
		data, err := os.ReadFile(path)
		noError(err)
		return strings.Count(string(data), "private")
	}
	contents := func() (all string) {
		noError(db.QueryRow(`SELECT group_concat(name || hex(body)) FROM notes`).Scan(&all))
		return all
	}

	// Some bodies overflow their pages, and are made of the bytes with which a b-tree's page begins.
	random := rand.New(rand.NewPCG(1, 2))
	noError(sqlitedb.Write(ctx, db, func(tx *sql.Tx) error {
		_, err := tx.Exec(`CREATE TABLE notes (name TEXT PRIMARY KEY, body BLOB) WITHOUT ROWID`)
		for i := 0; i < 5000 && err == nil; i++ {
			name := fmt.Sprint(random.Uint32(), []string{"public", "private"}[i%2])
			body := strings.Repeat("\x0d\x00\x02", random.IntN(1<<random.IntN(12)))
			_, err = tx.Exec(`INSERT INTO notes VALUES ($1, $2)`, name, []byte(body))
		}
		return err
	}))
	_, err = db.Exec(`DELETE FROM notes WHERE name LIKE '%private'`)
	noError(err)
	if copies() == 0 {
		t.Fatal("SQLite has left no copy, so there is nothing to test")
	}
	before := contents()

	noError(sqlitedb.WipeUnused(ctx, db))
	if left := copies(); left > 0 {
		t.Errorf("%d copies are left", left)
	}
	var verdict string
	noError(db.QueryRow(`PRAGMA integrity_check`).Scan(&verdict))
	if verdict != "ok" || contents() != before {
		t.Errorf("the other rows have changed, and the database is %q", verdict)
	}
}
