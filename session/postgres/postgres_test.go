package postgres_test

import (
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/compose/compose/internal/testkit/pgtest"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/postgres"
	"github.com/compose/compose/session/storetest"
)

func open(t *testing.T, url string) *postgres.Store {
	t.Helper()
	store, err := postgres.Open(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	return store
}

func TestStore(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)

	t.Run("conforms", func(t *testing.T) {
		storetest.Run(t, func(t *testing.T) session.Store { return open(t, server.Database(t)) })
	})

	t.Run("is set up by many at once", func(t *testing.T) {
		url := server.Database(t)
		var nodes sync.WaitGroup
		for range 8 {
			nodes.Go(func() {
				store, err := postgres.Open(t.Context(), url)
				if err != nil {
					t.Error(err)
					return
				}
				store.Close()
			})
		}
		nodes.Wait()
	})

	t.Run("leaves the caller's pool and tables as they are", func(t *testing.T) {
		url := server.Database(t)
		pgtest.Exec(t, url, `CREATE TABLE runs (mine TEXT); INSERT INTO runs VALUES ('mine')`)
		pool, err := pgxpool.New(t.Context(), url+"&pool_max_conns=1")
		if err != nil {
			t.Fatal(err)
		}
		defer pool.Close()
		store, err := postgres.New(t.Context(), pool)
		if err != nil {
			t.Fatal(err)
		}
		if runs, err := store.Runs(t.Context(), session.RunFilter{}); err != nil || len(runs) > 0 {
			t.Fatalf("runs: %v, %v", runs, err)
		}
		store.Close()
		var mine string
		if err := pool.QueryRow(t.Context(), `SELECT mine FROM runs`).Scan(&mine); err != nil {
			t.Fatal(err)
		}
	})

	t.Run("refuses newer tables", func(t *testing.T) {
		url := server.Database(t)
		open(t, url)
		pgtest.Exec(t, url, `UPDATE compose.store_version SET version = 99`)
		if _, err := postgres.Open(t.Context(), url); err == nil || !strings.Contains(err.Error(), "version 99") {
			t.Fatalf("got %v", err)
		}
	})

	t.Run("outlives a restart", func(t *testing.T) {
		store := open(t, server.Database(t))
		server.Crash(t)
		if _, err := store.Runs(t.Context(), session.RunFilter{}); err != nil {
			t.Fatal(err)
		}
	})
}

func TestAWrongURLIsNotQuoted(t *testing.T) {
	_, err := postgres.Open(t.Context(), "postgres://ops:hunter2/hunter3@127.0.0.1/db")
	if err == nil || strings.Contains(err.Error(), "hunter") {
		t.Fatalf("got %v", err)
	}
}
