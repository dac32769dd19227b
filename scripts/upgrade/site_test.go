//go:build upgrade

// Package upgrade tests that today's build takes over from a release's. It needs the
// programs of both, so scripts/check-upgrade.sh runs it.
package upgrade

import (
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/compose/compose/internal/testkit/pgtest"
	"github.com/compose/compose/internal/testkit/rig"
)

var (
	release = flag.String("old", "", "the folder with the release's programs")
	today   = flag.String("new", "", "the folder with today's programs")
)

const token = "upgrade-upgrade-upgrade-upgrade-upgrade"

// A site is a store, and a folder with the specs of testdata/specs. Each call of a tool
// adds a line to the folder's ledger, with a name and its idempotency key.
type site struct {
	*testing.T
	dir   string
	store string
}

func newSite(t *testing.T) *site {
	s := &site{T: t, dir: t.TempDir()}
	s.store = s.path("sessions.db")
	rig.Must(t, os.CopyFS(s.dir, os.DirFS("testdata/specs")))
	return s
}

// onEachStore runs a test with SQLite, and with PostgreSQL.
func onEachStore(t *testing.T, test func(*site)) {
	t.Parallel()
	t.Run("SQLite", func(t *testing.T) {
		t.Parallel()
		test(newSite(t))
	})
	t.Run("PostgreSQL", func(t *testing.T) {
		t.Parallel()
		s := newSite(t)
		s.store = pgtest.Start(t).Database(t)
		test(s)
	})
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

// backUp copies the folder and the store, which no process may have open. It returns
// a function that puts both back.
func (s *site) backUp() (restore func()) {
	saved := s.TempDir()
	rig.Must(s, os.CopyFS(saved, os.DirFS(s.dir)))
	restoreFolder := func() {
		rig.Must(s, os.RemoveAll(s.dir))
		rig.Must(s, os.CopyFS(s.dir, os.DirFS(saved)))
	}
	if !strings.HasPrefix(s.store, "postgres:") {
		return restoreFolder
	}
	server := strings.Replace(s.store, "/test1", "/postgres", 1)
	pgtest.Exec(s, server, "CREATE DATABASE saved TEMPLATE test1")
	return func() {
		restoreFolder()
		pgtest.Exec(s, server, "DROP DATABASE test1 WITH (FORCE)")
		pgtest.Exec(s, server, "ALTER DATABASE saved RENAME TO test1")
	}
}

// A process is the command of one build, with all that it prints in a file.
type process struct {
	*exec.Cmd
	log string
}

func (s *site) start(build *string, args ...string) *process {
	log, err := os.CreateTemp(s.TempDir(), "log")
	rig.Must(s, err)
	defer log.Close()
	p := &process{Cmd: exec.Command(filepath.Join(*build, "compose"), args...), log: log.Name()}
	p.Dir = s.dir
	p.Env = append(os.Environ(), "COMPOSE_STORE="+s.store, "COMPOSE_TOKEN="+token, "COMPOSE_MODEL=", "XDG_STATE_HOME="+s.dir)
	p.Stdout = log
	p.Stderr = log
	rig.Must(s, p.Start())
	s.Cleanup(func() {
		p.kill()
		if s.Failed() {
			s.Logf("%s:\n%s", p.Cmd, p.output())
		}
	})
	return p
}

func (p *process) output() string { return rig.Read(filepath.Split(p.log)) }

// kill is kill -9. The tools that the process has started go on.
func (p *process) kill() {
	_ = p.Process.Kill() // it may have ended
	_ = p.Wait()
}

// exits runs a command that must end with a code, and returns what it has printed.
func (s *site) exits(code int, build *string, args ...string) string {
	s.Helper()
	p := s.start(build, args...)
	if err := p.Wait(); p.ProcessState.ExitCode() != code {
		s.Fatalf("%s: want the exit code %d, got %v", p.Cmd, code, err)
	}
	return p.output()
}

func (s *site) until(what string, holds func() bool) {
	s.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("gave up waiting until %s", what)
		}
	}
}

// hold keeps the calls of a name from ending, until the returned function is called.
func (s *site) hold(name string) (letGo func()) {
	path := s.path(name + ".hang")
	rig.Must(s, os.WriteFile(path, nil, 0o600))
	return func() {
		if err := os.Remove(path); !errors.Is(err, os.ErrNotExist) {
			rig.Must(s, err)
		}
	}
}

var ledgerLine = regexp.MustCompile(`(?m)^\w+ [0-9a-f]{32}$`)

// ledger returns the lines that the tools have written, sorted.
func (s *site) ledger() []string {
	data, _ := os.ReadFile(s.path("ledger")) // there is none before the first call
	return slices.Sorted(slices.Values(ledgerLine.FindAllString(string(data), -1)))
}

// effects returns the ledger's names, without their keys.
func (s *site) effects() []string {
	var names []string
	for _, line := range s.ledger() {
		names = append(names, strings.Fields(line)[0])
	}
	return names
}

func (s *site) awaitEffect(name string) {
	s.Helper()
	s.until("the call of "+name+" has begun", func() bool { return slices.Contains(s.effects(), name) })
}
