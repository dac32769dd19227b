package postgres_test

import (
	"os"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/compose/compose/internal/testkit/pgtest"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/session/postgres"
)

// A node of version 1 writes runs and sessions in either order.
func TestAMigrationDoesNotDeadlockWithAnOldNode(t *testing.T) {
	t.Parallel()
	tables, err := os.ReadFile("migrations/1.sql")
	rig.Must(t, err)
	server := pgtest.Start(t)
	for _, order := range [][2]string{{"runs", "sessions"}, {"sessions", "runs"}} {
		ctx := t.Context()
		url := server.Database(t)
		old, err := pgx.Connect(ctx, url)
		rig.Must(t, err)
		defer old.Close(ctx)
		exec := func(statements string) {
			t.Helper()
			_, err := old.Exec(ctx, statements)
			rig.Must(t, err)
		}
		exec("CREATE SCHEMA compose; SET search_path = compose; CREATE TABLE store_version AS SELECT 1 AS version;" + string(tables))
		exec("BEGIN; DELETE FROM " + order[0])

		opened := make(chan error, 1)
		go func() {
			store, err := postgres.Open(ctx, url)
			if err == nil {
				err = store.Close()
			}
			opened <- err
		}()
		for isWaiting := false; !isWaiting && len(opened) == 0; time.Sleep(5 * time.Millisecond) {
			rig.Must(t, old.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted)").Scan(&isWaiting))
		}
		exec("DELETE FROM " + order[1] + "; COMMIT")
		rig.Must(t, <-opened)
	}
}
