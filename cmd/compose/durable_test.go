//go:build linux

package main

import (
	"bytes"
	"cmp"
	"database/sql"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/proc"
	"github.com/compose/compose/internal/sqlitedb"
	"github.com/compose/compose/internal/testkit/need"
	"github.com/compose/compose/internal/testkit/thorough"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

var kills = flag.Int("kills", thorough.Size(10, 20), "how often to kill the command")

// A site is a folder with a spec and a store of its own. Each tool notes its
// call in the file "effects", and then runs a further script.
type site struct {
	*testing.T
	dir string
}

func newSite(t *testing.T, script string, turns ...string) *site {
	t.Parallel()
	s := &site{t, t.TempDir()}
	command := fmt.Sprintf(`description: A tool., command: [sh, -c, 'echo "$1" >> effects; %s echo done', sh, "id-${call.id}"]`, script)
	s.check(os.WriteFile(s.path("spec.yaml"), fmt.Appendf(nil, `
layers:
  - type: history
  - type: tools
    config: {tools: [{name: send, %s}, {name: ship, confirm: true, %[1]s}]}
  - type: model
    config: {provider: script, script: [%s, {text: Done.}]}
`, command, strings.Join(turns, ", ")), 0o600))
	return s
}

func calls(names ...string) string {
	for i, name := range names {
		names[i] = fmt.Sprintf("{id: %s, name: %s}", name, name[:4])
	}
	return "{tool_calls: [" + strings.Join(names, ", ") + "]}"
}

func (s *site) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

// words returns those of a file, sorted.
func (s *site) words(name string) []string {
	data, _ := os.ReadFile(s.path(name)) // there may be none yet
	return slices.Sorted(slices.Values(strings.Fields(string(data))))
}

func (s *site) expectEffects(want ...string) {
	s.Helper()
	if got := strings.ReplaceAll(strings.Join(s.words("effects"), " "), "id-", ""); got != strings.Join(want, " ") {
		s.Fatalf("the effects are %q, want %q", got, want)
	}
}

func (s *site) await(what string, done func() bool) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatal("gave up waiting for", what)
		}
	}
}

type process struct {
	*exec.Cmd
	out, notes bytes.Buffer
}

func (s *site) launch(program string, args ...string) *process {
	p := &process{Cmd: exec.CommandContext(s.Context(), program, args...)}
	p.Dir, p.Stdout, p.Stderr = s.dir, &p.out, &p.notes
	p.Env = append(os.Environ(), "XDG_STATE_HOME="+s.dir, "COMPOSE_STORE=store/s.db", "COMPOSE_MODEL=", "GORACE=atexit_sleep_ms=0")
	s.check(p.Start())
	return p
}

func (s *site) start(args ...string) *process { return s.launch("compose", args...) }

// code waits for the exit code, which is -1 after a signal.
func (p *process) code() int {
	_ = p.Wait() // the state has it
	return p.ProcessState.ExitCode()
}

func (s *site) exits(want int, args ...string) string {
	s.Helper()
	p := s.start(args...)
	if code := p.code(); code != want {
		s.Fatalf("%q exits %d, want %d:\n%s", args, code, want, &p.notes)
	}
	return p.out.String()
}

func TestAKillAtAnyMomentLosesAndRepeatsNothing(t *testing.T) {
	s := newSite(t, "", calls("send1", "send2", "send3"), calls("send4", "ship1"), calls("send5"), calls("ship2"), calls("send6"))
	k := &killer{site: s, random: rand.New(rand.NewPCG(1, 2)), span: 200 * time.Millisecond}
	want := k.finish("--session", "calm")
	for round := 0; k.killed < *kills; round++ {
		s.check(os.Remove(s.path("effects")))
		k.left = min(8, *kills-k.killed)
		got := k.finish([]string{"--session", "--snapshot"}[round%2], fmt.Sprint("s", round))
		if s.expectEffects("send1", "send2", "send3", "send4", "send5", "send6", "ship1", "ship2"); got != want {
			t.Fatalf("the transcript is\n%s\nwant\n%s", got, want)
		}
	}
	if open := gjson.Get(s.exits(0, "runs", "--json", "--status", "running"), "runs.0"); open.Exists() {
		t.Errorf("a run has not ended: %s", open.Raw)
	}
	t.Logf("%d kills left %d calls uncertain", k.killed, k.uncertain)
}

// A killer takes a session to its end, and kills some of the commands on the way.
type killer struct {
	*site
	random                  *rand.Rand
	span                    time.Duration // that a command took last
	left, killed, uncertain int
}

// finish returns the transcript.
func (k *killer) finish(where ...string) string {
	args := slices.Concat([]string{"run", "spec.yaml", "Go.", "--json"}, where)
	for range 50 {
		saved, result := k.survive(args, where)
		if result.Status == runner.Succeeded {
			return gjson.Get(saved, "messages").Raw
		}
		args = slices.Concat([]string{"resume", "spec.yaml", "--json"}, where)
		for _, call := range result.Deferred {
			if call.Kind == snapshot.KindUncertain {
				k.uncertain++
			}
			if slices.Contains(k.words("effects"), "id-"+call.ID) && call.Kind == snapshot.KindUncertain {
				args = append(args, "--result", call.ID+`="done"`)
			} else {
				args = append(args, "--approve", call.ID)
			}
		}
	}
	k.Fatal("the session does not end")
	return ""
}

// survive repeats a command until the session has advanced, and returns its snapshot then.
func (k *killer) survive(args, where []string) (saved string, result runner.Result) {
	before := gjson.Get(k.snapshot(where), "revision").Int()
	for saved == "" || gjson.Get(saved, "revision").Int() == before {
		began, p := time.Now(), k.start(args...)
		delay := time.Minute
		if k.left > 0 && k.random.IntN(3) > 0 {
			delay = time.Duration(k.random.Int64N(int64(k.span)))
		}
		timer := time.AfterFunc(delay, func() { _ = p.Process.Kill() })
		switch code := p.code(); code {
		case -1:
			k.left, k.killed = max(k.left-1, 0), k.killed+1
		case 0, 3:
			k.span = time.Since(began)
		default:
			k.Fatalf("%q exits %d:\n%s", args, code, &p.notes)
		}
		timer.Stop()
		saved = k.snapshot(where)
	}
	var parsed snapshot.Snapshot
	k.check(json.Unmarshal([]byte(saved), &parsed))
	result.Status = parsed.Status
	result.Deferred = parsed.Deferred
	return saved, result
}

func (k *killer) snapshot(where []string) string {
	if where[0] == "--snapshot" {
		data, _ := os.ReadFile(k.path(where[1])) // there may be none yet
		return string(data)
	}
	p := k.start("export", where[1])
	p.code()
	return p.out.String()
}

func TestOneOfTwentyResumesRunsTheTool(t *testing.T) {
	s := newSite(t, "", calls("ship1"))
	s.exits(3, "run", "spec.yaml", "Go.", "--session", "s")
	saved := s.exits(0, "export", "s")
	var all []*process
	for i := range 20 {
		where := []string{"--session", "s"}
		if i%2 == 0 {
			where = []string{"--snapshot", fmt.Sprint(i, ".json")}
			s.check(os.WriteFile(s.path(where[1]), []byte(saved), 0o600))
		}
		all = append(all, s.start(append([]string{"resume", "spec.yaml", "--approve", "ship1"}, where...)...))
	}
	codes := map[int]int{}
	for _, p := range all {
		codes[p.code()]++
	}
	if s.expectEffects("ship1"); codes[0] != 1 || codes[2]+codes[4] != 19 { // 2: it came after the end
		t.Errorf("the exit codes are %v", codes)
	}
}

// lingering is a tool's script that waits for a child, which does not die with the command.
const lingering = "sleep 60 & echo $! > child; wait;"

// inTool starts a run and returns its lingering child's id, once the store knows of it.
func (s *site) inTool() (*process, int) {
	p := s.start("run", "spec.yaml", "Go.", "--session", "s", "--json")
	s.await("the tool", func() bool { return len(s.words("child")) > 0 })
	child, err := strconv.Atoi(s.words("child")[0])
	s.check(err)
	s.await("its record", func() (recorded bool) {
		s.locked(func(tx *sql.Tx) error { return tx.QueryRow("SELECT owner LIKE '%groups%' FROM runs").Scan(&recorded) })
		return recorded
	})
	return p, child
}

// locked calls f while no other process is within a write.
func (s *site) locked(f func(*sql.Tx) error) {
	db, err := sqlitedb.Open(s.Context(), s.path("store/s.db"), sqlitedb.Durable)
	s.check(err)
	s.check(cmp.Or(sqlitedb.Write(s.Context(), db, f), db.Close()))
}

func TestAnOwnerThatWakesAfterATakeoverWritesNothing(t *testing.T) {
	s := newSite(t, lingering, calls("send1"))
	owner, child := s.inTool()
	s.locked(func(tx *sql.Tx) error {
		s.check(owner.Process.Signal(syscall.SIGSTOP))
		_, err := syscall.Wait4(owner.Process.Pid, nil, syscall.WUNTRACED, nil)
		s.check(err)
		_, err = tx.Exec("UPDATE runs SET lease = lease - 9000000000") // most of it need not be waited for
		return err
	})
	s.await("the takeover", func() bool { return s.start("resume", "--session", "s").code() == 3 })
	s.await("the child's end", func() bool { return proc.Born(child) == "" })
	s.exits(0, "resume", "--session", "s", "--deny", "send1")
	before := s.exits(0, "show", "s", "--json") + s.exits(0, "export", "s")
	s.check(owner.Process.Signal(syscall.SIGCONT))
	if code := owner.code(); code != 4 || s.exits(0, "show", "s", "--json")+s.exits(0, "export", "s") != before {
		t.Errorf("the old owner changed the session, or its exit code %d is not 4:\n%s", code, &owner.notes)
	}
	s.expectEffects("send1")
}

func TestCancelReachesAnotherProcess(t *testing.T) {
	s := newSite(t, lingering, calls("send1"))
	owner, _ := s.inTool()
	s.exits(4, "run", "spec.yaml", "Other.", "--session", "s")
	s.exits(0, "cancel", "s")
	if code := owner.code(); code != 130 {
		t.Errorf("the owner exits %d", code)
	}
}

func TestADeadOwnerIsKnownAtOnce(t *testing.T) {
	s := newSite(t, lingering, calls("send1"))
	owner, child := s.inTool()
	s.locked(func(tx *sql.Tx) error {
		s.check(owner.Process.Kill())
		owner.code()
		_, err := tx.Exec("UPDATE runs SET lease = lease + 3600000000000")
		return err
	})
	other := s.start("run", "spec.yaml", "Other.", "--session", "s")
	if other.code() != 2 || !strings.Contains(other.notes.String(), "\n  compose resume spec.yaml --session s\n") {
		t.Errorf("another prompt gets: %s", &other.notes)
	}
	listed := s.exits(0, "runs")
	s.exits(0, "cancel", "s")
	if listed += s.exits(0, "runs"); !strings.Contains(listed, "interrupted") || !strings.Contains(listed, "cancelled") {
		t.Errorf("before and after the cancel, the runs are:\n%s", listed)
	}
	s.await("the child's end", func() bool { return proc.Born(child) == "" })
}

func TestAFullDiskLeavesARecoverableRun(t *testing.T) {
	bwrap := need.Program(t, "bwrap")
	// The result is too long for what is left of the log's last block.
	s := newSite(t, "cat /dev/zero > store/filler; seq 3000;", calls("send1"))
	p := s.launch(bwrap, "--dev-bind", "/", "/", "--size", "4000000", "--tmpfs", s.path("store"), "sh", "-c", `
		compose run spec.yaml Go. --session s --json; echo $?
		rm store/filler
		compose resume --session s --json; echo $?
		compose resume --session s --json --result 'send1="done"'`)
	if p.code(); strings.HasPrefix(p.notes.String(), "bwrap:") {
		need.Missing(t, "needs a bubblewrap that can mount: "+p.notes.String())
	}
	got := gjson.GetMany(p.out.String(), "..0.error.code", "..1", "..2.deferred_tool_calls.0.kind", "..3", "..4.output")
	if s.expectEffects("send1"); fmt.Sprint(got) != "[store_error 1 uncertain 3 Done.]" {
		t.Errorf("got %v from\n%s%s", got, &p.out, &p.notes)
	}
}
