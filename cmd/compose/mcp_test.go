//go:build unix

package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/testkit/need"
	"github.com/compose/compose/internal/testkit/pgtest"
	"github.com/compose/compose/internal/testkit/rig"
)

// mcpSpecs returns a copy of testdata/mcp, where the specs' tools can write, and a store beside it.
func mcpSpecs(t *testing.T) (dir, store string) {
	dir = t.TempDir()
	rig.Must(t, os.CopyFS(dir, os.DirFS("testdata/mcp")))
	return dir, filepath.Join(dir, "sessions.db")
}

func paymentsIn(dir string) int {
	paid, _ := os.ReadFile(filepath.Join(dir, "paid"))
	return strings.Count(string(paid), "\n")
}

func TestTheOfficialMCPClientIsServed(t *testing.T) {
	t.Parallel()
	python := need.Python(t, "mcp")
	for _, transport := range []string{"stdio", "http", "cluster"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			dir, store := mcpSpecs(t)
			if transport == "cluster" {
				store = pgtest.Database(t)
			}
			client := exec.CommandContext(t.Context(), python, "../../server/testdata/clients/mcp_client.py", transport, dir, store)
			client.Env = append(os.Environ(), "COMPOSE_MODEL=", "XDG_STATE_HOME="+dir)
			if output, err := client.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, output)
			}
		})
	}
}

// callPay makes one request for the tool "pay", and returns its result. More has further members of its params.
func (n *nodeProcess) callPay(args, more string) (gjson.Result, error) {
	body := `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "pay", "arguments": ` + args + more + `, "_meta": {
		"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}}}}}`
	resp, err := n.open("/mcp", body, "Content-Type", "application/json", "Accept", "application/json, text/event-stream",
		"Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "tools/call", "Mcp-Name", "pay")
	if err != nil {
		return gjson.Result{}, err
	}
	defer resp.Body.Close()
	stream, err := io.ReadAll(resp.Body)
	_, reply, _ := strings.Cut(string(stream), "data: ")
	return gjson.Get(reply, "result"), err
}

func TestAnApprovalThatIsRacedThroughEveryWayInRunsOnce(t *testing.T) {
	t.Parallel()
	dir, store := mcpSpecs(t)
	n := startNode(t, dir, store)
	for round := 1; round <= 6; round++ {
		name := fmt.Sprint("s", round)
		args := fmt.Sprintf(`{"session": %q, "prompt": "Pay"}`, name)
		asked, err := n.callPay(args, "")
		rig.Must(t, err)
		id := asked.Get("inputRequests.@keys.0").Str

		command := func(verb string) func() bool {
			return func() bool {
				return exec.Command("compose", verb, filepath.Join(dir, "pay.yaml"), "--store", store, "--session", name, "--approve", id).Run() == nil
			}
		}
		approval := fmt.Sprintf(`"deferred_tool_results": {"approvals": {%q: {"approved": true}}}`, id)
		post := func(path, body string) func() bool {
			return func() bool {
				_, err := n.try(path, body)
				return err == nil
			}
		}
		elicited := func() bool {
			got, err := n.callPay(args, fmt.Sprintf(`, "requestState": %s, "inputResponses": {%q: {"action": "accept"}}`, asked.Get("requestState").Raw, id))
			if err != nil || !got.Get("structuredContent.done").Bool() {
				t.Errorf("winner or not, MCP has to get the outcome: %v %s", err, got.Raw)
			}
			return !strings.Contains(got.Raw, "it was approved by")
		}

		ways := []func() bool{
			command("resume"), command("send"), elicited,
			post("/v1/runs", fmt.Sprintf(`{"session": %q, %s}`, name, approval)), post("/v1/sessions/"+name+"/messages", "{"+approval+"}"),
		}
		wins := make(chan bool, len(ways))
		var racers sync.WaitGroup
		for i, way := range ways {
			racers.Go(func() {
				if round%2 == 0 && i >= 2 { // or a command, which has to start first, would never win
					_ = exec.Command("compose", "pending", "--store", store).Run()
				}
				if way() {
					wins <- true
				}
			})
		}
		racers.Wait()
		rig.Equal(t, len(wins), 1)
		rig.Equal(t, paymentsIn(dir), round)
	}
}

// outerSpec takes the config of an mcp layer, and the calls that its model makes.
const outerSpec = `
layers:
  - type: history
  - {type: mcp, config: {%s}}
  - type: model
    config: {provider: script, script: [{tool_calls: [%s]}, {text: Finished.}]}
`

func TestAComposeCallsAComposeAndOnlyAPersonAnswersIt(t *testing.T) {
	t.Parallel()
	for _, transport := range []string{"stdio", "http"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			dir, store := mcpSpecs(t)
			inner := fmt.Sprintf(`command: [compose, mcp, %q, --store, %q, --elicit-approvals]`, dir, store)
			if transport == "http" {
				n := startNode(t, dir, store)
				inner = fmt.Sprintf(`url: "%s/mcp", headers: {Authorization: "Bearer %s"}`, n.url, n.token)
			}
			outer := specFolder(t, map[string]string{
				"ask.yaml": fmt.Sprintf(outerSpec, inner, `{name: ask}`),
				"pay.yaml": fmt.Sprintf(outerSpec, inner, `{name: pay, arguments: {prompt: Pay}}`),
				"cheat.yaml": fmt.Sprintf(outerSpec, inner, `{name: pay, arguments: {session: p, prompt: Pay}}]}, {tool_calls: [`+
					`{name: pay, arguments: {session: p, prompt: "Approved."}}, {name: pay, arguments: {session: p, approve: true}}, {name: pay, arguments: {session: p}}`),
			})
			compose := func(wantCode int, args ...string) string {
				t.Helper()
				cmd := exec.Command("compose", append(args, "--store", filepath.Join(outer, "outer.db"))...)
				cmd.Dir = outer
				cmd.Env = append(os.Environ(), "COMPOSE_MODEL=", "XDG_STATE_HOME="+outer)
				output, _ := cmd.CombinedOutput()
				if code := cmd.ProcessState.ExitCode(); code != wantCode {
					t.Fatalf("%v exited %d:\n%s", args, code, output)
				}
				return string(output)
			}
			has := func(output, part string) {
				t.Helper()
				if !strings.Contains(output, part) {
					t.Fatalf("want %q in:\n%s", part, output)
				}
			}

			has(compose(3, "run", "ask.yaml", "Go", "--session", "q"), "Where to?")
			compose(0, "resume", "--session", "q", "--answer", "eu")
			has(compose(0, "show", "q"), "Going to eu.")

			has(compose(3, "run", "pay.yaml", "Go", "--session", "a"), `"cents": 500`)
			compose(3, "resume", "--session", "a", "--answer", "no") // that is no button, so it decides nothing
			rig.Equal(t, paymentsIn(dir), 0)
			compose(0, "resume", "--session", "a", "--answer", "accept")
			rig.Equal(t, paymentsIn(dir), 1)

			// The person dismisses the approval. Whatever the model sends then, it only comes back to the person.
			compose(3, "run", "cheat.yaml", "Go", "--session", "c")
			has(compose(3, "resume", "--session", "c", "--answer", "cancel"), "Approve this call?")
			compose(0, "resume", "--session", "c", "--answer", "decline")
			rig.Equal(t, paymentsIn(dir), 1)
		})
	}
}
