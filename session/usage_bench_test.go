package session_test

import (
	"database/sql"
	"path/filepath"
	"testing"

	"github.com/compose/compose/internal/testkit/pgtest"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/postgres"
	"github.com/compose/compose/session/sqlite"
)

// millionRuns adds runs of 100 tenants and 7 specs over 30 days, each with a first event.
const millionRuns = `
	WITH RECURSIVE n (i) AS (SELECT CAST(1 AS BIGINT) UNION ALL SELECT i + 1 FROM n WHERE i < 1000000)
	INSERT INTO runs (id, session, tenant, spec, status, lease, created, ended, announce_at, digest, spec_path, file, owner, usage)
	SELECT 'r-' || (1000000000000 + i), 's-' || (1000000000000 + i), 't' || (i / 100 % 100), 'spec' || (i % 7), 'succeeded', 0,
		1790000000000000000 + i * 2592000000, 1, 0, '0123456789abcdef0123456789abcdef', '/srv/specs/support.yaml', '', '',
		'{"requests":2,"input_tokens":1234,"cached_input_tokens":1000,"output_tokens":56,"reasoning_tokens":7,"cost":"0.001234","currency":"USD"}'
	FROM n;
	INSERT INTO events (run, seq, time, type, data)
	SELECT number, 1, 0, 'run_started', '{"session":"s","spec":"support","prompt":"Where is my order?","context":{"user":"bob"}}' FROM runs`

func BenchmarkAMillionRuns(b *testing.B) {
	b.Run("sqlite", func(b *testing.B) {
		store := must(sqlite.Open(b.Context(), filepath.Join(b.TempDir(), "sessions.db")))
		defer store.Close()
		db := must(sql.Open("sqlite", store.Files()[0]))
		defer db.Close()
		must(db.Exec(millionRuns))
		benchmarkReading(b, session.New(store))
	})
	b.Run("postgres", func(b *testing.B) {
		url := pgtest.Start(b).Database(b)
		store := must(postgres.Open(b.Context(), url))
		defer store.Close()
		pgtest.Exec(b, url, "SET search_path = "+postgres.Schema+";"+millionRuns)
		benchmarkReading(b, session.New(store))
	})
}

func benchmarkReading(b *testing.B, host *session.Host) {
	b.Run("usage", func(b *testing.B) {
		for b.Loop() {
			must(host.Usage(b.Context(), session.UsageQuery{By: []string{"tenant", "spec", "day"}}))
		}
	})
	b.Run("search by context", func(b *testing.B) {
		for b.Loop() {
			must(host.DeleteByContext(b.Context(), "user", "ann", nil))
		}
	})
	b.Run("scrub", func(b *testing.B) {
		for b.Loop() {
			must(host.Delete(b.Context(), nil, nil))
		}
	})
}
