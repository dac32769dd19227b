// Package pgtest gives a test a PostgreSQL server of its own, on loopback.
package pgtest

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/compose/compose/internal/testkit/need"
)

// A Server is a running PostgreSQL. It is removed when its test ends.
type Server struct {
	bin, dir  string
	sync      bool
	port      int
	databases atomic.Int64
}

// Start makes and starts a server. Its commits survive its own crash, and in a
// benchmark also the machine's: that has the default settings.
func Start(t testing.TB) *Server {
	t.Helper()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // Debian keeps it off PATH
	if len(found) == 0 {
		found = []string{need.Program(t, "initdb")}
	}
	dir, err := os.MkdirTemp("", "pgtest") // t.TempDir is closed to other users
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	if os.Geteuid() == 0 {
		need.Program(t, "runuser")
		if out, err := exec.Command("chown", "postgres", dir).CombinedOutput(); err != nil {
			need.Missing(t, "as root, needs the user postgres: "+string(out))
		}
	}
	s := &Server{bin: filepath.Dir(found[len(found)-1]), dir: dir, port: freePort(t)}
	_, s.sync = t.(*testing.B)
	s.run(t, "initdb", "--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--no-locale")
	s.control(t, "start")
	t.Cleanup(func() { s.control(t, "stop", "--mode=immediate") })
	return s
}

func freePort(t testing.TB) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

func (s *Server) control(t testing.TB, args ...string) {
	t.Helper()
	options := fmt.Sprintf("-h 127.0.0.1 -p %d -c unix_socket_directories= -c fsync=%t", s.port, s.sync)
	s.run(t, "pg_ctl", append(args, "--wait", "--log=log", "--options="+options)...)
}

func (s *Server) run(t testing.TB, program string, args ...string) {
	t.Helper()
	args = append([]string{filepath.Join(s.bin, program), "--pgdata=" + filepath.Join(s.dir, "data")}, args...)
	if os.Geteuid() == 0 { // PostgreSQL refuses root
		args = append([]string{"runuser", "-u", "postgres", "--"}, args...)
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = s.dir
	if out, err := cmd.CombinedOutput(); err != nil {
		log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
		t.Fatalf("%s: %v\n%s%s", program, err, out, log)
	}
}

// Crash stops the server with no checkpoint, and starts it again.
func (s *Server) Crash(t testing.TB) {
	t.Helper()
	s.control(t, "restart", "--mode=immediate")
}

// Database makes an empty database, and returns its URL.
func (s *Server) Database(t testing.TB) string {
	t.Helper()
	name := fmt.Sprint("test", s.databases.Add(1))
	Exec(t, s.url("postgres"), "CREATE DATABASE "+name)
	return s.url(name)
}

func (s *Server) url(database string) string {
	return fmt.Sprintf("postgres://postgres@127.0.0.1:%d/%s?sslmode=disable", s.port, database)
}

// Exec runs statements in the database at url.
func Exec(t testing.TB, url, statements string) {
	t.Helper()
	conn, err := pgx.Connect(context.Background(), url)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(context.Background())
	if _, err := conn.Exec(context.Background(), statements); err != nil {
		t.Fatal(err)
	}
}

// CPU returns the time that the server's processes have used, as Linux counts it.
func (s *Server) CPU() (total time.Duration) {
	lock, _ := os.ReadFile(filepath.Join(s.dir, "data", "postmaster.pid"))
	pid, _, _ := strings.Cut(string(lock), "\n")
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range paths {
		stat, _ := os.ReadFile(path)
		fields := strings.Fields(string(stat))
		if len(fields) < 17 || fields[0] != pid && fields[3] != pid {
			continue
		}
		for _, field := range fields[13:17] { // its own, and that of the children that have ended
			ticks, _ := strconv.Atoi(field)
			total += time.Duration(ticks) * 10 * time.Millisecond
		}
	}
	return total
}
