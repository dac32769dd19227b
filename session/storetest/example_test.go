package storetest_test

import (
	"path/filepath"
	"testing"

	"github.com/compose/compose/session"
	"github.com/compose/compose/session/sqlite"
	"github.com/compose/compose/session/storetest"
)

func open(t *testing.T) session.Store {
	store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "sessions.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	return store
}

func TestSQLite(t *testing.T) { storetest.Run(t, open) }

// A store's package needs one test, whose body is this function's.
func ExampleRun() {
	_ = func(t *testing.T) { storetest.Run(t, open) }
}
