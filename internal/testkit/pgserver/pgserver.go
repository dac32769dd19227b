// Package pgserver starts a throwaway PostgreSQL server on loopback. Tests use it
// through the package pgtest, and the benchmark uses it directly.
package pgserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/compose/compose/internal/testkit/port"
)

// ErrMissing says that this machine lacks something that a server needs.
var ErrMissing = errors.New("needs PostgreSQL")

// A Server is a running PostgreSQL.
type Server struct {
	bin, dir string
	fsync    bool
	port     *port.Reservation
}

// Start makes a server in a new folder under parent, and starts it. An empty parent means the
// temporary folder. With fsync it has the default settings. Without, its commits survive
// its own crash but not the machine's.
func Start(parent string, fsync bool) (*Server, error) {
	bin, err := findPrograms()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(parent, "pgtest")
	if err != nil {
		return nil, err
	}
	s := &Server{bin: bin, dir: dir, fsync: fsync}
	s.port, err = port.Reserve()
	if err != nil {
		os.RemoveAll(dir)
		return nil, err
	}
	if err := s.create(); err != nil {
		s.port.Release()
		os.RemoveAll(dir)
		return nil, err
	}
	return s, nil
}

// findPrograms returns the folder of initdb and pg_ctl.
func findPrograms() (string, error) {
	if os.Geteuid() == 0 {
		_, programErr := exec.LookPath("runuser")
		_, userErr := user.Lookup("postgres")
		if programErr != nil || userErr != nil {
			return "", fmt.Errorf("%w, and as root also runuser and the user postgres", ErrMissing)
		}
	}
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // Debian keeps it off PATH
	if len(found) > 0 {
		return filepath.Dir(found[len(found)-1]), nil
	}
	initdb, err := exec.LookPath("initdb")
	if err != nil {
		return "", fmt.Errorf("%w, with initdb on PATH", ErrMissing)
	}
	return filepath.Dir(initdb), nil
}

func (s *Server) create() error {
	if os.Geteuid() == 0 {
		if out, err := exec.Command("chown", "postgres", s.dir).CombinedOutput(); err != nil {
			return fmt.Errorf("chown: %w\n%s", err, out)
		}
	}
	if err := s.run("initdb", "--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--no-locale"); err != nil {
		return err
	}
	return s.control("start")
}

func (s *Server) control(args ...string) error {
	options := fmt.Sprintf("-h 127.0.0.1 -p %d -c unix_socket_directories= -c fsync=%t", s.port.Address.Port, s.fsync)
	if !s.fsync {
		options += " -c max_connections=300" // many tests may share it
	}
	return s.run("pg_ctl", append(args, "--wait", "--log=log", "--options="+options)...)
}

func (s *Server) run(program string, args ...string) error {
	args = append([]string{filepath.Join(s.bin, program), "--pgdata=" + filepath.Join(s.dir, "data")}, args...)
	if os.Geteuid() == 0 { // PostgreSQL refuses root
		args = append([]string{"runuser", "-u", "postgres", "--"}, args...)
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = s.dir
	if out, err := cmd.CombinedOutput(); err != nil {
		log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
		return fmt.Errorf("%s: %w\n%s%s", program, err, out, log)
	}
	return nil
}

// Remove stops the server, and deletes its files.
func (s *Server) Remove() error {
	defer os.RemoveAll(s.dir)
	defer s.port.Release()
	return s.control("stop", "--mode=immediate")
}

// Crash stops the server with no checkpoint, and starts it again.
func (s *Server) Crash() error { return s.control("restart", "--mode=immediate") }

// URL returns the address of one of the server's databases. The one named postgres always exists.
func (s *Server) URL(database string) string {
	return fmt.Sprintf("postgres://postgres@%s/%s?sslmode=disable", s.port.Address, database)
}

// Exec runs statements in the database at url.
func Exec(ctx context.Context, url, statements string) error {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statements)
	return err
}

// PID returns the id of the server's first process.
func (s *Server) PID() string {
	lock, _ := os.ReadFile(filepath.Join(s.dir, "data", "postmaster.pid"))
	pid, _, _ := strings.Cut(string(lock), "\n")
	return pid
}

// CPU returns the time that the server with this [Server.PID] has used in all its
// processes, as Linux counts it.
func CPU(pid string) (total time.Duration) {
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

// Dump returns the database at url as statements that [Exec] can run.
func (s *Server) Dump(url string) (string, error) {
	out, err := exec.Command(filepath.Join(s.bin, "pg_dump"), "--inserts", "--no-owner", "--no-privileges", url).Output()
	if err != nil {
		return "", fmt.Errorf("pg_dump: %w", err)
	}
	var statements strings.Builder
	for line := range strings.Lines(string(out)) {
		// Comments and the commands of psql are left out.
		if line != "\n" && !strings.HasPrefix(line, "--") && !strings.HasPrefix(line, `\`) {
			statements.WriteString(line)
		}
	}
	return statements.String(), nil
}
