//go:build unix

package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/testkit/pgtest"
)

// A nodeProcess is a real "compose serve".
type nodeProcess struct {
	testing.TB
	cmd        *exec.Cmd
	url, token string
	log        string // the path of its standard error
}

var nodeClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}

func specFolder(t testing.TB, specs map[string]string) string {
	dir := t.TempDir()
	for name, text := range specs {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// launchNode starts a node, and does not wait for it to serve.
func launchNode(t testing.TB, dir, store string, flags ...string) *nodeProcess {
	t.Helper()
	log, err := os.CreateTemp(dir, "*.log")
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	n := &nodeProcess{TB: t, log: log.Name(), cmd: exec.Command("compose", append([]string{"serve", dir, "--addr=127.0.0.1:0", "--store", store}, flags...)...)}
	n.cmd.Stderr, n.cmd.Env = log, append(os.Environ(), "COMPOSE_TOKEN=", "COMPOSE_MODEL=", "XDG_STATE_HOME="+dir)
	if err := n.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(n.kill)
	return n
}

func startNode(t testing.TB, dir, store string, flags ...string) *nodeProcess {
	t.Helper()
	n := launchNode(t, dir, store, flags...)
	ready := regexp.MustCompile(`(?s)Inbox: (\S+)/#token=(\S+).*msg=serving`)
	n.until("it serves", func() bool {
		found := ready.FindStringSubmatch(n.logged())
		if found != nil {
			n.url, n.token = found[1], found[2]
		}
		return found != nil
	})
	return n
}

func (n *nodeProcess) logged() string {
	text, _ := os.ReadFile(n.log)
	return string(text)
}

func (n *nodeProcess) signal(s syscall.Signal) { _ = n.cmd.Process.Signal(s) }

func (n *nodeProcess) kill() {
	n.signal(syscall.SIGKILL)
	_ = n.cmd.Wait()
}

func (n *nodeProcess) until(what string, holds func() bool) {
	n.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			n.Fatalf("gave up waiting until %s; the log:\n%s", what, n.logged())
		}
	}
}

// open makes a GET, or with a body a POST. The headers are names and values in turn.
func (n *nodeProcess) open(path, body string, headers ...string) (*http.Response, error) {
	req, err := http.NewRequest(map[bool]string{true: "GET", false: "POST"}[body == ""], n.url+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+n.token)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := nodeClient.Do(req)
	if err == nil && resp.StatusCode >= 300 {
		defer resp.Body.Close()
		text, _ := io.ReadAll(resp.Body)
		return nil, fmt.Errorf("%s: status %d: %s", path, resp.StatusCode, text)
	}
	return resp, err
}

func (n *nodeProcess) try(path, body string, headers ...string) (gjson.Result, error) {
	resp, err := n.open(path, body, headers...)
	if err != nil {
		return gjson.Result{}, err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	return gjson.ParseBytes(text), err
}

func (n *nodeProcess) call(path, body string) gjson.Result {
	n.Helper()
	reply, err := n.try(path, body)
	if err != nil {
		n.Fatal(err)
	}
	return reply
}

// follow passes on a run's events after a seq, for as long as the stream lasts.
func (n *nodeProcess) follow(run string, after int64, each func(event gjson.Result)) error {
	resp, err := n.open("/v1/runs/"+run+"/events", "", "Accept", "text/event-stream", "Last-Event-ID", fmt.Sprint(after))
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	lines := bufio.NewReader(resp.Body)
	for {
		line, err := lines.ReadString('\n')
		if err != nil {
			return nil
		} else if data, ok := strings.CutPrefix(line, "data: "); ok {
			each(gjson.Parse(data))
		}
	}
}

// gatedSpec's tool notes that it began, and ends once there is a file "go".
const gatedSpec = `
layers:
  - type: history
  - type: tools
    config:
      tools: [{name: pay, description: Pay., command: [sh, -c, "echo paid >> ledger; until [ -e go ]; do sleep 0.05; done"]}]
  - type: model
    config: {provider: script, script: [{tool_calls: [{name: pay}]}, {text: Paid.}]}
`

func TestTheCommandAndAServerSharePostgreSQL(t *testing.T) {
	t.Parallel()
	store := pgtest.Database(t)
	dir := specFolder(t, map[string]string{"ask.yaml": `
layers:
  - type: history
  - type: ask-human
  - {type: model, config: {provider: script, script: [{tool_calls: [{name: ask_human, arguments: {question: "Go on?"}}]}, {text: Went on.}]}}`})
	node := startNode(t, dir, store)
	node.call("/v1/runs?wait=1m", `{"spec": "ask", "prompt": "Go", "session": "both"}`)
	out, err := exec.Command("compose", "resume", filepath.Join(dir, "ask.yaml"), "--session=both", "--answer=yes", "--store", store).Output()
	if seen := node.call("/v1/runs", "").Get("runs.0.output").Str; err != nil || string(out) != "Went on.\n" || seen != "Went on." {
		t.Errorf("the command printed %q (%v), and the server has %q", out, err, seen)
	}
}

func TestWorkExecutesWhatAServerAccepts(t *testing.T) {
	t.Parallel()
	store := pgtest.Database(t)
	dir := specFolder(t, map[string]string{"hello.yaml": `
layers:
  - {type: workspace, config: {sandbox: "off"}}
  - {type: model, config: {provider: script, script: [{text: Hello.}]}}`})
	node := startNode(t, dir, store, "--workers=0")
	if !strings.Contains(node.logged(), "its workspace must be on a folder") {
		t.Errorf("a node of a cluster did not warn of its workspace:\n%s", node.logged())
	}

	work := exec.Command("compose", "work", dir, "--store", store)
	work.Env = node.cmd.Env
	work.Stderr = t.Output()
	if err := work.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() {
		_ = work.Process.Signal(syscall.SIGTERM)
		if err := work.Wait(); err != nil {
			t.Errorf("after SIGTERM the worker ended with %v", err)
		}
	}()
	if run := node.call("/v1/runs?wait=1m", `{"spec": "hello", "prompt": "Hi"}`); run.Get("output").Str != "Hello." {
		t.Errorf("the run is %s", run)
	}
}

func TestServeGoesOnAfterARestart(t *testing.T) {
	t.Parallel()
	for signal, want := range map[syscall.Signal]string{syscall.SIGTERM: `["succeeded",[]]`, syscall.SIGKILL: `["suspended",["uncertain"]]`} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			dir := specFolder(t, map[string]string{"pay.yaml": gatedSpec})
			store, ledger := filepath.Join(dir, "sessions.db"), func() string { text, _ := os.ReadFile(filepath.Join(dir, "ledger")); return string(text) }
			first := startNode(t, dir, store, "--workers=1")
			run := first.call("/v1/runs", `{"spec": "pay", "prompt": "Pay"}`).Get("run_id").Str
			first.until("the tool runs", func() bool { return ledger() != "" })
			first.signal(signal)
			first.until("it stops", func() bool { _, err := first.try("/healthz", ""); return err != nil })
			if err := os.WriteFile(filepath.Join(dir, "go"), nil, 0o600); err != nil {
				t.Fatal(err)
			}
			if err := first.cmd.Wait(); signal == syscall.SIGTERM && err != nil {
				t.Errorf("it ended with %v:\n%s", err, first.logged())
			}

			result := startNode(t, dir, store).call("/v1/runs/"+run+"?wait=1m", "")
			if got := result.Get("[status,deferred_tool_calls.#.kind]").Raw; got != want || ledger() != "paid\n" {
				t.Errorf("got %s and the ledger %q, want %s and one payment", got, ledger(), want)
			}
		})
	}
}
