//go:build unix

package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm/llmtest"
)

// The spec in testdata/claims is a flow behind two guardrails. Its sub-agent compacts its
// history, and it then sleeps, pays after an approval, and notifies. A tenant calls it over
// MCP, while the server is killed in each of those phases and the spec is edited.
func TestAGuardedFlowOfATenantSurvivesKillsAndEdits(t *testing.T) {
	t.Parallel()
	o := newClaimsOffice(t)
	o.start()

	// A blocked prompt starts nothing.
	rig.Match(t, []string{o.callMCP("acme", "You swindler!", nil)}, "…has failed (content_filter)…")

	// The server dies in a call of the sub-agent. The call is idempotent, and runs again.
	o.hold()
	o.clients.Go(func() { o.callMCP("acme", "Refund "+cardNumber+".", nil) })
	o.killOnceRunning("read:1")

	// It dies while the sub-agent's history is being summarized.
	o.start()
	o.until("a summary is asked for", func() bool { return o.summaries.Load() > 0 })
	o.kill()

	// It dies once the flow has begun to sleep, and a step that is still to come is edited.
	o.start()
	o.until("the flow waits", func() bool { return strings.Contains(o.callMCP("acme", "", nil), "is waiting for") })
	o.kill()
	o.edit("claims.yaml", "by: letter", "by: mail")
	o.start()
	o.until("the payment waits", func() bool { return strings.Contains(o.callMCP("acme", "", nil), "approval to run pay") })
	rig.Match(t, []string{o.callMCP("rival", "", approveAll)}, `the session "claim" was not found…`)

	// It dies during the payment. Editing that step is drift, so the run is not recovered.
	o.hold()
	o.clients.Go(func() { o.callMCP("acme", "", approveAll) })
	o.killOnceRunning("pay:500")
	o.edit("claims.yaml", "cents: 500", "cents: 900")
	const drift = "the step pay changed after it had begun"
	refusal, _ := exec.Command("compose", "validate", filepath.Join(o.dir, "claims.yaml"), "--sessions", "--store", o.store).CombinedOutput()
	rig.Match(t, []string{string(refusal)}, "…"+drift+"…")
	o.start()
	o.until("the drift is logged", func() bool { return strings.Contains(o.logged(), drift) })
	o.kill()

	// With the step restored, the payment is uncertain until someone gives its result.
	o.edit("claims.yaml", "cents: 900", "cents: 500")
	o.start()
	var waiting gjson.Result
	o.until("the payment is uncertain", func() bool {
		waiting = o.call("/v1/pending", "").Get(`pending.#(kind=="uncertain")`)
		return waiting.Exists()
	})
	answer := fmt.Sprintf(`{"deferred_tool_results": {"calls": {%s: "Paid to %s."}}}`, waiting.Get("tool_call_id").Raw, cardNumber)
	o.call("/v1/sessions/claim/messages", answer)
	rig.Equal(t, o.callMCP("acme", "", nil), "Refund [removed]. The card [removed] is good. Paid to [removed].")

	calls, keys := o.ledger()
	rig.Equal(t, calls, []string{"read:1", "read:1", "read:2", "read:3", "read:4", "pay:500", "notify:mail"})
	rig.Equal(t, keys, []int{0, 0, 1, 2, 3, 4, 5})
	o.checkThatNothingHas(cardNumber, "swindler")
}

const cardNumber = "4111111111111111"

// A claimsOffice is a folder with the specs of testdata/claims, their model, and their latest server.
type claimsOffice struct {
	*nodeProcess
	t          *testing.T
	dir, store string
	clients    sync.WaitGroup // those whose calls a kill is to end
	summaries  atomic.Int64   // how many the model was asked for

	mu   sync.Mutex
	seen []string // all that the model and the clients were sent
}

func newClaimsOffice(t *testing.T) *claimsOffice {
	o := &claimsOffice{t: t, dir: t.TempDir()}
	o.store = filepath.Join(o.dir, "sessions.db")
	rig.Must(t, os.CopyFS(o.dir, os.DirFS("testdata/claims")))
	o.edit("agents/clerk.yaml", "MODEL_URL", llmtest.ServeFunc(t, o.playClerk).URL)

	access := "principals:\n"
	for _, tenant := range []string{"acme", "rival"} {
		const principal = "- {name: %s, tenant: %[1]s, token_sha256: '%x', can: [run, read, answer, approve]}\n"
		access += fmt.Sprintf(principal, tenant, sha256.Sum256([]byte(tokenOf(tenant))))
	}
	rig.Must(t, os.WriteFile(filepath.Join(o.dir, "access.yaml"), []byte(access), 0o600))
	return o
}

// playClerk is the sub-agent's model. It reads four pages, and never finishes its first summary.
func (o *claimsOffice) playClerk(req *llmtest.Request) llmtest.Reply {
	o.see(string(req.Body))
	if len(req.Tools) == 0 {
		return llmtest.Reply{Text: "Some pages were read.", Hang: o.summaries.Add(1) == 1}
	}
	page := 0
	_, _ = fmt.Sscanf(req.Last().Text, "Page %d", &page) // the task has no number
	if page == 4 {
		return llmtest.Say("The card " + cardNumber + " is good.")
	}
	return rig.Call("read", "page", page+1, "notes", strings.Repeat("word ", 400))
}

func (o *claimsOffice) see(text string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.seen = append(o.seen, text)
}

func (o *claimsOffice) edit(name, from, to string) {
	edited := strings.Replace(rig.Read(o.dir, name), from, to, 1)
	rig.Must(o.t, os.WriteFile(filepath.Join(o.dir, name), []byte(edited), 0o600))
}

// start starts a server. Requests that are not made over MCP are those of the tenant "acme".
func (o *claimsOffice) start() {
	n := launchNode(o.t, o.dir, o.store, "--access", filepath.Join(o.dir, "access.yaml"))
	n.until("it serves", func() bool { return strings.Contains(n.logged(), "msg=serving") })
	n.url = "http://" + regexp.MustCompile(`address=(\S+)`).FindStringSubmatch(n.logged())[1]
	n.token = tokenOf("acme")
	o.nodeProcess = n
}

// hold keeps the next tool from ending.
func (o *claimsOffice) hold() { rig.Must(o.t, os.WriteFile(filepath.Join(o.dir, "hold"), nil, 0o600)) }

// killOnceRunning kills the server when the ledger has a call, and lets tools end again.
func (o *claimsOffice) killOnceRunning(call string) {
	o.until(call+" runs", func() bool { return strings.Contains(rig.Read(o.dir, "ledger"), call) })
	o.kill()
	o.clients.Wait()
	rig.Must(o.t, os.Remove(filepath.Join(o.dir, "hold")))
}

// ledger returns the calls that ran, and for each a number that stands for its idempotency key.
func (o *claimsOffice) ledger() (calls []string, keys []int) {
	var distinct []string
	for line := range strings.Lines(rig.Read(o.dir, "ledger")) {
		call, key, _ := strings.Cut(line, " ")
		if !slices.Contains(distinct, key) {
			distinct = append(distinct, key)
		}
		calls = append(calls, call)
		keys = append(keys, slices.Index(distinct, key))
	}
	return calls, keys
}

func tokenOf(tenant string) string { return "token-of-" + tenant }

// asTenant adds a tenant's token to each request.
type asTenant string

func (tenant asTenant) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+tokenOf(string(tenant)))
	return nodeClient.Transport.RoundTrip(req)
}

func approveAll(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
	return &mcp.ElicitResult{Action: "accept"}, nil
}

// callMCP calls the spec with the official client, in the session "claim". With no prompt it asks
// how that stands. The user may be nil. It returns the result's first text, or else the error.
func (o *claimsOffice) callMCP(tenant, prompt string, user func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error)) string {
	client := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
		ElicitationHandler:          user,
		ProgressNotificationHandler: func(_ context.Context, req *mcp.ProgressNotificationClientRequest) { o.see(req.Params.Message) },
	})
	transport := &mcp.StreamableClientTransport{Endpoint: o.url + "/mcp", HTTPClient: &http.Client{Transport: asTenant(tenant)}, MaxRetries: -1}
	connection, err := client.Connect(o.t.Context(), transport, nil)
	if err != nil {
		return err.Error()
	}
	defer connection.Close()

	arguments := map[string]string{"session": "claim"}
	if prompt != "" {
		arguments["prompt"] = prompt
	}
	params := &mcp.CallToolParams{Name: "claims", Arguments: arguments}
	params.SetProgressToken("p")
	result, err := connection.CallTool(o.t.Context(), params)
	if err != nil {
		return err.Error()
	}
	encoded, _ := json.Marshal(result) // it was read from JSON
	o.see(string(encoded))
	return gjson.GetBytes(encoded, "content.0.text").Str
}

// checkThatNothingHas stops the server, and looks for texts in all that has come out of it.
func (o *claimsOffice) checkThatNothingHas(texts ...string) {
	for _, run := range o.call("/v1/runs", "").Get("runs.#.run_id").Array() {
		o.see(o.call("/v1/runs/"+run.Str+"/events?limit=1000", "").Raw)
	}
	o.signal(syscall.SIGTERM)
	rig.Must(o.t, o.cmd.Wait())
	logs, err := filepath.Glob(filepath.Join(o.dir, "*.log"))
	rig.Must(o.t, err)
	for _, path := range append(logs, o.store) {
		o.see(rig.Read(path))
	}

	o.mu.Lock()
	defer o.mu.Unlock()
	all := strings.Join(o.seen, "\n")
	rig.Match(o.t, []string{all}, `…"type":"compacted"…`)
	for _, text := range texts {
		if at := strings.Index(all, text); at >= 0 {
			o.t.Errorf("%q has got out, after %q", text, all[max(0, at-200):at])
		}
	}
}
