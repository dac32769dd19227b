//go:build unix

package docs_test

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/compose/compose/internal/testkit/need"
	"github.com/compose/compose/internal/testkit/pgtest"
	"github.com/compose/compose/internal/testkit/port"
	"github.com/compose/compose/internal/testkit/rig"
)

const (
	module = "github.com/compose/compose"

	// A page's server listens here. The test puts a free port in its place.
	pageAddress = "127.0.0.1:8080"
)

var exitComment = regexp.MustCompile(`# exits (\d+)`)

// A step is something that a page has its reader do.
type step struct {
	command string // for the shell
	exit    int
	output  string // standard output and standard error, as the page shows them
}

// TestTheGuidesRunAsShown follows the README, the tutorial and each guide from top
// to bottom, in one shell and in a folder that has a copy of examples/.
//
//   - A YAML block that begins with "# NAME.yaml" is saved under that name.
//   - In a console block, "$ " begins a command, and the lines below it are all
//     that it prints. "…" stands for any text, or on a line of its own for any lines.
//   - A command exits 0, unless its comment says "# exits 3" or the like.
//
// An sh block is not run. It is for what needs a key, a terminal or root.
func TestTheGuidesRunAsShown(t *testing.T) {
	need.Program(t, "bash")
	bin := t.TempDir()
	goCommand(t, "build", "-buildvcs=false", "-ldflags=-s -w", "-o", bin, "../cmd/compose")

	guides, err := filepath.Glob("guides/*.md")
	rig.Must(t, err)
	for _, path := range append(guides, "tutorial.md", "../README.md") {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			page := strings.ReplaceAll(read(t, path), pageAddress, freeAddress(t))
			steps := stepsOf(t, page)
			results := runSteps(t, steps, environment(t, bin, page, steps))
			for i, want := range steps {
				got := results[i]
				if got.exit != want.exit || !shows(want.output, got.output) {
					t.Errorf("$ %s\nexits %d and prints:\n%s\nbut the page has exit %d and:\n%s",
						want.command, got.exit, got.output, want.exit, want.output)
				}
			}
		})
	}
}

func stepsOf(t *testing.T, page string) []step {
	var steps []step
	for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
		language, text := block[1], block[2]
		if language == "console" {
			steps = append(steps, commandsOf(t, text)...)
		}
		name := fileName.FindStringSubmatch(text)
		if name != nil && !excerptOf.MatchString(text) {
			steps = append(steps, step{command: fmt.Sprintf("cat >%s <<'END'\n%sEND", name[1], text)})
		}
	}
	if len(steps) == 0 {
		t.Fatal("the page has nothing to run")
	}
	return steps
}

func commandsOf(t *testing.T, block string) []step {
	if !strings.HasPrefix(block, "$ ") {
		t.Fatalf("a console block must begin with a command:\n%s", block)
	}
	var steps []step
	for line := range strings.Lines(block) {
		if command, ok := strings.CutPrefix(line, "$ "); ok {
			steps = append(steps, step{command: command})
			continue
		}
		last := &steps[len(steps)-1]
		if strings.HasSuffix(last.command, "\\\n") {
			last.command += line
		} else {
			last.output += line
		}
	}
	for i := range steps {
		if code := exitComment.FindStringSubmatch(steps[i].command); code != nil {
			steps[i].exit, _ = strconv.Atoi(code[1])
		}
	}
	return steps
}

// environment returns the variables of a page's shell. It starts a PostgreSQL
// for a page that makes a database, and skips a page that cannot run here.
func environment(t *testing.T, bin, page string, steps []step) []string {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "COMPOSE_") || strings.HasPrefix(variable, "PG") || strings.HasPrefix(variable, "GIT_")
	})
	home := t.TempDir()
	write(t, filepath.Join(home, "gitconfig"), "[user]\nname = Test\nemail = test@example.com\n")
	env = append(env,
		"PATH="+bin+":"+os.Getenv("PATH"),
		"USER=ada",
		"XDG_STATE_HOME="+filepath.Join(home, "state"),
		"XDG_CACHE_HOME="+filepath.Join(home, "cache"),
		"GIT_CONFIG_GLOBAL="+filepath.Join(home, "gitconfig"),
		"GOCACHE="+goCommand(t, "env", "GOCACHE"),
		"GOFLAGS="+goCommand(t, "env", "GOFLAGS")+" -ldflags=-s", // it links in half the time
		"GOPROXY=off",
		"no_proxy=127.0.0.1",
	)

	programs := map[string]bool{}
	for _, step := range steps {
		programs[strings.Fields(step.command)[0]] = true
	}
	for _, name := range []string{"curl", "git", "createdb", "psql", "pg_dump", "pg_restore"} {
		if programs[name] {
			need.Program(t, name)
		}
	}
	if strings.Contains(page, "$ compose init coder") {
		if err := need.CheckSandbox(); err != nil {
			need.Missing(t, err.Error())
		}
	}
	if programs["createdb"] {
		database, err := url.Parse(pgtest.Start(t).Database(t))
		rig.Must(t, err)
		env = append(env, "PGHOST="+database.Hostname(), "PGPORT="+database.Port(), "PGUSER="+database.User.Username())
	}
	return env
}

// runSteps runs the steps in one shell, and returns how each has really ended.
func runSteps(t *testing.T, steps []step, env []string) []step {
	logs := t.TempDir()
	var script strings.Builder
	for i, step := range steps {
		log := filepath.Join(logs, strconv.Itoa(i))
		fmt.Fprintf(&script, "{\n%s\n} >'%[2]s.out' 2>&1\necho $? >'%[2]s.exit'\n", step.command, log)
	}

	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-c", script.String())
	shell.Dir = readersFolder(t)
	shell.Env = env
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	rig.Must(t, shell.Start())
	err := shell.Wait()
	_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) // in case the page has left a server running
	rig.Must(t, err)

	results := make([]step, len(steps))
	for i := range results {
		log := filepath.Join(logs, strconv.Itoa(i))
		results[i].output = read(t, log+".out")
		results[i].exit, err = strconv.Atoi(strings.TrimSpace(read(t, log+".exit")))
		rig.Must(t, err)
	}
	return results
}

// readersFolder returns a folder with a copy of examples/. It is a Go module
// that takes compose from this checkout, so the Go examples build in it.
func readersFolder(t *testing.T) string {
	checkout, err := filepath.Abs("..")
	rig.Must(t, err)
	dir := t.TempDir()
	rig.Must(t, os.CopyFS(filepath.Join(dir, "examples"), os.DirFS("../examples")))

	goMod := strings.Replace(read(t, "../go.mod"), module, "example.com/reader", 1)
	goMod += fmt.Sprintf("require %s v0.0.0\nreplace %[1]s => %q\n", module, checkout)
	write(t, filepath.Join(dir, "go.mod"), goMod)
	write(t, filepath.Join(dir, "go.sum"), read(t, "../go.sum"))
	return dir
}

func goCommand(t *testing.T, args ...string) string {
	command := exec.Command("go", args...)
	command.Stderr = t.Output()
	out, err := command.Output()
	rig.Must(t, err)
	return strings.TrimSpace(string(out))
}

func freeAddress(t *testing.T) string {
	reserved, err := port.Reserve()
	rig.Must(t, err)
	t.Cleanup(reserved.Release)
	return reserved.Address.String()
}

// shows reports whether a page's text stands for an output. The number of spaces
// between two words does not count, since a table's columns vary in width.
func shows(text, output string) bool {
	var pattern strings.Builder
	for line := range strings.Lines(text) {
		line = squeeze(line)
		if line == "…" {
			pattern.WriteString(`(.*\n)+`)
		} else {
			pattern.WriteString(strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*") + `\n`)
		}
	}
	var got strings.Builder
	for line := range strings.Lines(output) {
		got.WriteString(squeeze(line) + "\n")
	}
	return regexp.MustCompile(`^` + pattern.String() + `$`).MatchString(got.String())
}

func TestAPageShowsAllOfAnOutputOrMarksWhatItLeavesOut(t *testing.T) {
	const output = "ID   AGE\nr-1  3s\n"
	for text, want := range map[string]bool{
		"ID AGE\nr-1 3s\n":    true,
		"ID AGE\nr-… …\n":     true,
		"…\nr-1 3s\n":         true,
		"":                    false,
		"ID AGE\n":            false,
		"r-1 3s\n":            false,
		"ID …\n":              false,
		"ID AGE\nr-. 3s\n":    false,
		"ID AGE\nr-1 3s\n…\n": false,
	} {
		if got := shows(text, output); got != want {
			t.Errorf("shows(%q) = %t", text, got)
		}
	}
}
