package main

import (
	"encoding/json"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"

	"github.com/compose/compose/cmd/compose/internal/runclock"
	"github.com/compose/compose/internal/testkit/need"
	"github.com/compose/compose/internal/testkit/parallel"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/schemas"
	"github.com/compose/compose/spec"
)

var update = flag.Bool("update", false, "rewrite the expected files in the scripts")

func TestMain(m *testing.M) {
	parallel.AtLeast(8)
	testscript.Main(m, map[string]func(){"compose": mainWithClocks})
}

// mainWithClocks is the command. With TEST_CLOCK set, the clocks of its own runs stand still.
// Those of a worker's runs do not.
func mainWithClocks() {
	switch os.Getenv("TEST_CLOCK") {
	case "still-in-each-run": // a wait ends only in a later run
		runclock.New = rig.StillClock
	case "still": // a wait ends only in another process, or once there is a file "tick"
		still := rig.StillClock()
		clock := func() time.Time {
			if _, err := os.Stat("tick"); err != nil {
				return still()
			}
			return time.Now()
		}
		runclock.New = func() func() time.Time { return clock }
	}
	main()
}

// TestScripts runs the transcripts in testdata/script against the real command.
// They have these commands beside testscript's own:
//
//	exits CODE ARG...      run compose and expect that exit code
//	provider FILE          serve the replies in FILE at $PROVIDER
//	field FILE PATH VALUE  expect a JSON value, by its gjson path
//	capture NAME FILE PATH set a variable to such a value
//	conforms SCHEMA FILE   expect each line to fit a published schema
func TestScripts(t *testing.T) {
	t.Parallel()
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:           "testdata/script",
		UpdateScripts: *update,
		Condition: func(name string) (bool, error) {
			if name == "sandbox" { // in CI its lack fails the script instead of skipping it
				return need.CheckSandbox() == nil || os.Getenv("CI") != "", nil
			}
			if name != "live" {
				return false, errors.New("unknown condition " + name)
			}
			return os.Getenv("COMPOSE_LIVE_URL") != "", nil
		},
		Setup: func(env *testscript.Env) error {
			env.Setenv("COMPOSE_LIVE_URL", os.Getenv("COMPOSE_LIVE_URL"))
			env.Setenv("ROOT", root)
			env.Setenv("EXAMPLES", filepath.Join(root, "examples", "compositions"))
			env.Setenv("XDG_STATE_HOME", filepath.Join(env.WorkDir, ".state"))
			env.Setenv("XDG_CACHE_HOME", filepath.Join(env.WorkDir, ".cache"))
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			shareCompiledPDFium(env.Getenv("XDG_CACHE_HOME"))
			return os.MkdirAll(env.Getenv("XDG_STATE_HOME"), 0o700)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "provider": provider, "field": field, "capture": capture, "conforms": conforms,
		},
	})
}

// shareCompiledPDFium links a script's cache to the user's folder for the PDF reader, which
// takes seconds to compile. Where that fails, the script compiles its own.
func shareCompiledPDFium(cache string) {
	usersCache, err := os.UserCacheDir()
	if err != nil {
		return
	}
	shared := filepath.Join(usersCache, "compose", "pdfium")
	_ = os.MkdirAll(shared, 0o700)
	_ = os.MkdirAll(filepath.Join(cache, "compose"), 0o700)
	_ = os.Symlink(shared, filepath.Join(cache, "compose", "pdfium"))
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	if failure, ok := errors.AsType[*exec.ExitError](ts.Exec("compose", args[1:]...)); ok {
		code = failure.ExitCode()
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

func provider(ts *testscript.TestScript, _ bool, args []string) {
	var script []struct {
		Text  string                     `json:"text"`
		Call  map[string]json.RawMessage `json:"call"`
		Calls []struct {
			ID   string          `json:"id"`
			Name string          `json:"name"`
			Args json.RawMessage `json:"arguments"`
		} `json:"calls"`
		Status int    `json:"status"`
		Error  string `json:"error"`
		Hang   bool   `json:"hang"`
	}
	ts.Check(spec.Unmarshal(args[0], []byte(ts.ReadFile(args[0])), &script))
	var replies []llmtest.Reply
	for _, turn := range script {
		reply := llmtest.Reply{Text: turn.Text, Status: turn.Status, Error: turn.Error, Hang: turn.Hang}
		for name, arguments := range turn.Call {
			reply.Calls = append(reply.Calls, llm.Call{Name: name, Args: arguments})
		}
		for _, call := range turn.Calls {
			reply.Calls = append(reply.Calls, llm.Call{ID: call.ID, Name: call.Name, Args: call.Args})
		}
		replies = append(replies, reply)
	}
	next, log := llmtest.Script(replies...), ts.MkAbs("request.json")
	server := llmtest.NewServer(func(req *llmtest.Request) llmtest.Reply {
		if err := os.WriteFile(log, req.Body, 0o600); err != nil {
			return llmtest.Fail(400, "test", err.Error())
		}
		return next(req)
	})
	ts.Defer(server.Close)
	ts.Setenv("PROVIDER", server.URL)
}

func field(ts *testscript.TestScript, negated bool, args []string) {
	if got := gjson.Get(ts.ReadFile(args[0]), args[1]).String(); (got == args[2]) == negated {
		ts.Fatalf("%s is %q", args[1], got)
	}
}

func capture(ts *testscript.TestScript, _ bool, args []string) {
	value := gjson.Get(ts.ReadFile(args[1]), args[2])
	if !value.Exists() {
		ts.Fatalf("there is no %s", args[2])
	}
	ts.Setenv(args[0], value.String())
}

func conforms(ts *testscript.TestScript, _ bool, args []string) {
	for line := range strings.SplitSeq(strings.TrimSpace(ts.ReadFile(args[1])), "\n") {
		if err := spec.Schema(schemas.Get(args[0])).Validate([]byte(line)); err != nil {
			ts.Fatalf("%v in %s", err, line)
		}
	}
}
