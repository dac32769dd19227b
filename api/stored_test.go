package api_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/runner"
)

// The values in this file were computed by the first release, and must never be
// updated. Other systems remember idempotency keys, and a call that waits in a
// store is answerable only while its tool has the digest that is stored with it.

func TestIdempotencyKeysAreThoseOfTheRelease(t *testing.T) {
	tests := []struct {
		name string
		call runner.Call
		want string
	}{
		{"a usual call", runner.Call{Session: "orders", SessionUID: "K5QW4ZDPNUQHK2LEEBXWMIDBEB", ID: "call_1"}, "e28e206a827c4afaebf1b6021b2b908c"},
		{"a session with no UID", runner.Call{Session: "orders", ID: "call_1"}, "468b9e7061efcb9a19cd5edb7a2d1c33"},
		{"text that needs quoting", runner.Call{Session: "größe \"1\"", SessionUID: "U", ID: "a\n\\b"}, "992d86282720c0f8bdbeb83c6e77f227"},
		{"the name and arguments play no part", runner.Call{Session: "orders", ID: "call_1", Name: "ship", Args: []byte(`{"n":1}`)}, "468b9e7061efcb9a19cd5edb7a2d1c33"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			rig.Equal(t, test.call.Key(), test.want)
		})
	}
}

const (
	confirmAll = `{type: policy, config: {default: confirm}}`
	workspace  = `{type: workspace, config: {sandbox: "off"}}`
	orderArgs  = `parameters: {type: object, properties: {order: {type: integer}}}`
)

func TestToolDigestsAreThoseOfTheRelease(t *testing.T) {
	tests := []struct {
		name   string
		layers []string
		call   string
		want   string
	}{
		{
			name:   "a Go tool",
			layers: []string{`{type: go-tools}`},
			call:   `weigh {grams: 1}`,
			want:   "6cfc20be3bd99474f735b3e5",
		},
		{
			name:   "a Go tool with no parameters",
			layers: []string{`{type: go-tools}`},
			call:   `ping`,
			want:   "a33ba755d5d37147e459c79e",
		},
		{
			name:   "a Go function that the spec names",
			layers: []string{`{type: tools, config: {tools: [{func: refund}]}}`},
			call:   `refund {order: 7, tags: [late]}`,
			want:   "e878b1cd5dce891af8203f46ba5524ac",
		},
		{
			name:   "a command",
			layers: []string{`{type: tools, config: {tools: [{name: ship, description: Ship., ` + orderArgs + `, command: [go, "${args.order}"]}]}}`},
			call:   `ship {order: 7}`,
			want:   "caac6d12226c196e47a03924",
		},
		{
			name:   "an HTTP request",
			layers: []string{`{type: tools, config: {tools: [{name: ship, ` + orderArgs + `, http: {method: POST, url: "${env.SITE}/ship/${args.order}"}}]}}`},
			call:   `ship {order: 7}`,
			want:   "4b6b1f79c5976fa959ee8406",
		},
		{
			name:   "a deferred tool",
			layers: []string{`{type: tools, config: {tools: [{name: count, description: Count., deferred: true, timeout: 1h}]}}`},
			call:   `count`,
			want:   "7a9562cfc23439b89acbd584",
		},
		{
			name:   "ask_human",
			layers: []string{`{type: ask-human}`},
			call:   `ask_human {question: "Go on?"}`,
			want:   "form-1",
		},
		{
			name:   "a sub-agent",
			layers: []string{`{name: clerk, type: agent, config: {spec: clerk.yaml, description: Files things.}}`},
			call:   `clerk {task: File it.}`,
			want:   "d483b4e40d626e309e039cb9",
		},
		{
			name:   "an MCP server's tool",
			layers: []string{`{type: mcp, config: {url: "${env.SITE}/mcp", prefix: shop_}}`},
			call:   `shop_find {sku: A1}`,
			want:   "live:46daac2fdfdaaec969f4f5df",
		},
		{name: "shell_run", layers: []string{workspace, `{type: shell}`}, call: `shell_run {script: ls}`, want: "95f80f28052e9e1e404ee071"},
		{name: "shell_wait", layers: []string{workspace, `{type: shell}`}, call: `shell_wait {job: 1}`, want: "3e1776eca72f81cfc1bc68a5"},
		{name: "shell_input", layers: []string{workspace, `{type: shell}`}, call: `shell_input {job: 1, text: a}`, want: "17a769a5fc5ac4788035dd96"},
		{name: "shell_interrupt", layers: []string{workspace, `{type: shell}`}, call: `shell_interrupt {job: 1}`, want: "d28105d303cef8c6c6b954c6"},
		{name: "file_read", layers: []string{workspace, `{type: files}`}, call: `file_read {path: a}`, want: "a75faacc259f79a6ab73137c"},
		{name: "file_write", layers: []string{workspace, `{type: files}`}, call: `file_write {path: a, content: b}`, want: "39d2fba41fc49fb6ff7f3a05"},
		{name: "file_edit", layers: []string{workspace, `{type: files}`}, call: `file_edit {path: a, old_text: b, new_text: c}`, want: "9e37f905f9513a907f854bf4"},
		{name: "file_export", layers: []string{workspace, `{type: files}`}, call: `file_export {path: a}`, want: "e900b52e1e57dea82124c5e2"},
		{name: "file_glob", layers: []string{workspace, `{type: files}`}, call: `file_glob {pattern: a}`, want: "c30c2f7bc1d3aaea159ed2ac"},
		{name: "file_grep", layers: []string{workspace, `{type: files}`}, call: `file_grep {pattern: a}`, want: "c750b3d0b6c835459b10d7c0"},
	}
	site := httptest.NewServer(http.HandlerFunc(serveMCP))
	t.Cleanup(site.Close)
	t.Setenv("SITE", site.URL)
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			source := rig.Spec(append(test.layers, confirmAll), rig.Calls(test.call))
			source += "\n-- clerk.yaml --\nlayers:" + rig.Model
			plan := rig.Plan(t, source, rig.Type("go-tools", newGoTools()), tools.Type(tools.Func("refund", "Refund an order.", refund)))
			waiting := rig.Run(t, plan, runner.Request{Prompt: "Go."}, runner.Suspended).Deferred
			rig.Equal(t, waiting[0].ToolDigest, test.want)
		})
	}
}

// goTools is a layer whose tools have the default digest.
type goTools []*runner.Tool

func newGoTools() goTools {
	parameters := json.RawMessage(`{"type": "object", "properties": {"grams": {"type": "number"}}}`)
	return goTools{
		{Name: "weigh", Description: "Weigh a \"parcel\" – exactly.", Parameters: parameters},
		{Name: "ping"},
	}
}

func (g goTools) Tools() []*runner.Tool { return g }

type refundArgs struct {
	Order  int      `json:"order" jsonschema:"The order's number."`
	Reason string   `json:"reason,omitempty"`
	Tags   []string `json:"tags"`
}

func refund(context.Context, refundArgs) (string, error) { return "refunded", nil }

// serveMCP is an MCP server that lists one tool.
func serveMCP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	id := gjson.GetBytes(body, "id")
	if !id.Exists() {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	reply := `"error":{"code":-32601,"message":"no such method"}`
	switch gjson.GetBytes(body, "method").Str {
	case "initialize":
		reply = `"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"shop","version":"1"}}`
	case "tools/list":
		reply = `"result":{"tools":[{"name":"find","description":"Find a product.","inputSchema":{"type":"object","required":["sku"],` +
			`"properties":{"sku":{"type":"string","pattern":"^\\w+$"},"since":{"type":"string","format":"date-time"}}}}]}`
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, id.Raw, reply)
}
