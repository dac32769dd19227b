// Package pgtest gives a test a PostgreSQL database or a whole server of its own, on loopback.
package pgtest

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/compose/compose/internal/testkit/need"
	"github.com/compose/compose/internal/testkit/pgserver"
)

// A Server is a running PostgreSQL. It is removed when its test ends.
type Server struct {
	server    *pgserver.Server
	databases atomic.Int64
}

// Start makes and starts a server. Its commits survive its own crash, and in a
// benchmark also the machine's: that has the default settings.
func Start(t testing.TB) *Server {
	t.Helper()
	s := start(t)
	t.Cleanup(func() { must(t, s.server.Remove()) })
	return s
}

func start(t testing.TB) *Server {
	t.Helper()
	_, isBenchmark := t.(*testing.B)
	server, err := pgserver.Start("", isBenchmark) // t.TempDir is closed to other users
	if errors.Is(err, pgserver.ErrMissing) {
		need.Missing(t, err.Error())
	}
	must(t, err)
	return &Server{server: server}
}

// Crash stops the server with no checkpoint, and starts it again.
func (s *Server) Crash(t testing.TB) {
	t.Helper()
	must(t, s.server.Crash())
}

// Database makes an empty database, and returns its URL.
func (s *Server) Database(t testing.TB) string {
	t.Helper()
	name := fmt.Sprint("test", s.databases.Add(1))
	Exec(t, s.server.URL("postgres"), "CREATE DATABASE "+name)
	return s.server.URL(name)
}

// Exec runs statements in the database at url.
func Exec(t testing.TB, url, statements string) {
	t.Helper()
	must(t, pgserver.Exec(context.Background(), url, statements))
}

// Dump returns the database at url as statements that [Exec] can run.
func (s *Server) Dump(t testing.TB, url string) string {
	t.Helper()
	statements, err := s.server.Dump(url)
	must(t, err)
	return statements
}

// CPU returns the time that the server's processes have used, as Linux counts it.
func (s *Server) CPU() time.Duration { return pgserver.CPU(s.server.PID()) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
