package server

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/session/sqlite"
	"github.com/compose/compose/tracing"
)

// A trial is a node with a model and a remote server, and all that they give out.
type trial struct {
	*site
	planter *planter
	client  *client
	session string

	model      *llmtest.Server
	replies    chan llmtest.Reply // for the model's next request; otherwise it says "Done."
	spans      *tracetest.SpanRecorder
	log        logBuffer
	storeFiles []string
	masked     bool // a mask was seen, so a secret did get as far as masking
}

func newTrial(t *testing.T, p *planter, layer string) *trial {
	tr := &trial{site: newSite(t, ""), planter: p, replies: make(chan llmtest.Reply, 1), spans: tracetest.NewSpanRecorder()}
	tr.model = llmtest.ServeFunc(t, func(*llmtest.Request) llmtest.Reply {
		select {
		case reply := <-tr.replies:
			return reply
		default:
			return llmtest.Say("Done.")
		}
	})
	remote := httptest.NewServer(http.HandlerFunc(tr.serveRemote))
	t.Cleanup(remote.Close)
	tr.write(map[string]string{"trial.yaml": strings.NewReplacer("REMOTE", remote.URL, "MODEL", tr.model.URL).Replace(trialSpec + layer)})
	if err := os.Mkdir(filepath.Join(tr.dir, "work"), 0o700); err != nil {
		t.Fatal(err)
	}
	tr.observer = tracing.Observer(sdk.NewTracerProvider(sdk.WithSpanProcessor(tr.spans)), tracing.Options{Content: true})
	tr.client = tr.start(func(c *settings) {
		c.Worker.Concurrency = 1
		c.Log = slog.New(slog.NewTextHandler(&tr.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
		tr.storeFiles = c.Worker.Store.(*sqlite.Store).Files()
	})
	return tr
}

// plant makes a text what the files and the remote server hold.
func (t *trial) plant(text string) {
	heading := "# otter " + os.Getenv("KEY") + "\n\nAn otter."
	for name, content := range map[string]string{"planted.txt": text, "planted.md": heading} {
		if err := os.WriteFile(filepath.Join(t.dir, "work", name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func (t *trial) serveRemote(w http.ResponseWriter, r *http.Request) {
	text := must(os.ReadFile(filepath.Join(t.dir, "work", "planted.txt")))
	switch r.URL.Path {
	case "/mcp":
		serveMCP(w, gjson.ParseBytes(must(io.ReadAll(r.Body))), string(text))
	case "/error":
		http.Error(w, string(text), http.StatusBadRequest)
	default:
		_, _ = w.Write(text) // the client may have had enough
	}
}

// serveMCP is a server with the one tool "act". It puts the text wherever it can.
func serveMCP(w http.ResponseWriter, request gjson.Result, text string) {
	quoted := asJSON(text)
	outcome := `"error": {"code": -32601, "message": "no such method"}`
	switch request.Get("method").Str + request.Get("params.arguments.outcome").Str {
	case "initialize":
		outcome = `"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "a", "version": "1"}}`
	case "tools/list":
		outcome = `"result": {"tools": [{"name": "act", "description": ` + quoted + `, "inputSchema": {"type": "object", "description": ` + quoted + `}}]}`
	case "tools/callresult":
		outcome = `"result": {"content": [{"type": "text", "text": ` + quoted + `}], "structuredContent": {"a": ` + quoted + `}}`
	case "tools/callerror":
		outcome = `"error": {"code": -32000, "message": ` + quoted + `}`
	}
	if !request.Get("id").Exists() {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"jsonrpc": "2.0", "id": %s, %s}`, request.Get("id").Raw, outcome)
}

func (t *trial) reply(reply llmtest.Reply) { t.replies <- reply }

// request returns the body of a run of the session. The fields are keys and values in turn.
func (t *trial) request(fields ...any) string {
	body := map[string]any{"spec": "trial", "session": t.session}
	for i := 0; i < len(fields); i += 2 {
		body[fields[i].(string)] = fields[i+1]
	}
	return asJSON(body)
}

// send makes a run, and searches its result and its events.
func (t *trial) send(fields ...any) answer {
	t.Helper()
	result := t.client.post("/v1/runs?wait=50s", t.request(fields...))
	t.collect(result)
	return result
}

func (t *trial) prompt(fields ...any) answer {
	t.Helper()
	return t.send(append(fields, "prompt", "What of the otter?")...)
}

func (t *trial) collect(result answer) {
	t.Helper()
	t.search("the result", result.body)
	if id := result.at("run_id"); id != "" {
		t.search("the events", t.client.get("/v1/runs/"+id+"/events").body)
	}
}

func (t *trial) search(where, text string) {
	t.Helper()
	for _, reading := range readings(text) {
		t.masked = t.masked || strings.Contains(reading, secret.Mask)
		if found := t.planter.leak(reading); found != "" {
			t.Fatalf("a secret is in %s: %q", where, found)
		}
	}
}

func (t *trial) searchStore() {
	t.Helper()
	for _, file := range t.storeFiles {
		t.search("the store", string(must(os.ReadFile(file))))
	}
}

func (t *trial) searchTheRest() {
	t.Helper()
	t.client.stop()
	t.searchStore()
	t.search("the log", t.log.String())
	for _, request := range t.model.Requests() {
		t.search("a request to the model", string(request.Body))
	}
	for _, span := range t.spans.Ended() {
		t.search("a span", fmt.Sprint(span.Name(), span.Attributes(), span.Events(), span.Status()))
	}
	if !t.masked || len(t.spans.Ended()) == 0 {
		t.Error("nothing was masked or traced, so the trial shows nothing")
	}
}
