//go:build unix

package layers_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/llm/llmtest"
)

// A kind is a spec with one built-in tool, whose result tells all of its effect.
//
// The spec has settings, written <name/class>. A setting's value is name-staging
// or name-production, unless its world gives it others. Its class says what may
// stand there: see [routes].
type kind struct {
	name      string
	layers    string
	call      llmtest.Reply
	then      []llmtest.Reply // what a sub-agent does with the call
	shown     string          // the target, in which "…" is any text
	sandboxed bool
}

const report = `cat marker; echo "$@" "$A" "$B" "$KEY"`

var kinds = []kind{
	{
		name: "http",
		layers: `
- type: tools
  config:
    tools:
    - name: act
      fixed: {tenant: "<fixed/context>"}
      http:
        method: "<method/plain>"
        url: "http://ann:<password/secret>@<host/plain>/<path/context>?a=<query/masked>&key=<key/secret>"
        query: {b: "<pair/masked>", token: "<token/secret>"}
        headers: {X-Stage: "<header/masked>", X-Key: "Key <bearer/secret>"}
        body: {to: ["<body/context>"], tenant: "${args.tenant}"}`,
		call: rig.Call("act"), shown: "POST http://127.0.0.1:…/path-staging",
	},
	{
		name:   "a whole URL in a variable",
		layers: `- {type: tools, config: {tools: [{name: act, http: {method: GET, url: "<address/plain>"}}]}}`,
		call:   rig.Call("act"), shown: "GET http://127.0.0.1:…/",
	},
	{
		name:   "a whole URL with credentials in a variable",
		layers: `- {type: tools, config: {tools: [{name: act, http: {method: GET, url: "<login/secret>"}}]}}`,
		call:   rig.Call("act"), shown: "GET http://127.0.0.1:…/db",
	},
	{
		name: "an address that is also passed where secrets go",
		layers: `
- {type: tools, config: {tools: [{name: act, http: {url: "<address/variable>"}}, {name: other, command: [sh], env: {A: "<address/variable>"}}]}}`,
		call: rig.Call("act"), shown: "POST [redacted]",
	},
	{
		name: "command",
		layers: `
- type: tools
  config:
    tools:
    - name: act
      command: ["${env.HERE}/<program/plain>", "<word/context>", "db://ann:<password/secret>@host"]
      env: {A: "<a/masked>", KEY: "<key/secret>"}`,
		call: rig.Call("act"), shown: "./program-staging word-staging db://host in the spec's folder",
	},
	{
		name: "command with URLs and keys in its env",
		layers: `
- type: tools
  config:
    tools:
    - name: act
      command: [cat, marker]
      env: {DB: "<database/variable>", QUEUE: "<login/secret>", KEY: "<token/exempt>", A: "<mine/secret>"}
- {type: model, name: later, config: {provider: openai, model: m, api_key_env: mine}}`,
		call: rig.Call("act"), shown: "cat marker in the spec's folder",
	},
	{
		name:   "command in an included file",
		layers: "include: <root/plain>/tools.yaml",
		call:   rig.Call("act"), shown: "cat marker in root-staging",
	},
	{
		name: "command in a workspace",
		layers: `
- {type: workspace, config: {root: "<root/plain>", sandbox: off}}
- {type: tools, deps: {workspace: workspace}, config: {tools: [{name: act, command: [cat, marker]}]}}`,
		call: rig.Call("act"), shown: "cat marker in root-staging, with no sandbox",
	},
	{
		name:   "function",
		layers: `- {type: tools, config: {tools: [{name: act, func: echo, fixed: {tenant: "<fixed/context>"}}]}}`,
		call:   rig.Call("act"), shown: "the function echo",
	},
	{
		name: "MCP over HTTP",
		layers: `
- type: mcp
  config:
    url: "http://ann:<password/secret>@<host/plain>/mcp/<path/context>?a=<query/masked>&key=<key/secret>"
    headers: {X-Stage: "<header/masked>", X-Key: "<bearer/secret>"}`,
		call: rig.Call("act"), shown: "the MCP server http://127.0.0.1:…/mcp/path-staging",
	},
	{
		name:   "MCP over standard input",
		layers: `- {type: mcp, config: {command: [sh, server.sh, "<word/context>"], env: {A: "<a/masked>", KEY: "<key/secret>"}}}`,
		call:   rig.Call("act"), shown: "the MCP server sh server.sh word-staging in the spec's folder",
	},
	{
		name: "shell",
		layers: `
- {type: workspace, config: {root: "${env.HERE}/<root/plain>", sandbox: off}}
- {type: shell, config: {env: {A: "<a/hidden>", KEY: "<key/secret>"}}}`,
		call: rig.Call("shell_run", "script", report), shown: "root-staging, with no sandbox",
	},
	{
		name: "shell in a shared folder",
		layers: `
- {type: workspace, config: {key: "<user/plain>", sandbox: off}}
- type: shell`,
		call: rig.Call("shell_run", "script", "pwd"), shown: `the workspace with the key "user-staging", with no sandbox`,
	},
	{
		name: "shell in a sandbox",
		layers: `
- {type: workspace, config: {sandbox: "<sandbox/plain>", network: "<network/plain>", readable: "<root/plain>"}}
- {type: shell, config: {env: {HERE: "${env.HERE}"}}}`,
		call:  rig.Call("shell_run", "script", `cat "$HERE"/root-*/marker; cat /proc/net/dev | wc -l`),
		shown: "the session's private workspace", sandboxed: true,
	},
	{
		name: "files",
		layers: `
- {type: workspace, config: {root: "<root/plain>"}}
- type: files`,
		call: rig.Call("file_read", "path", "marker"), shown: "root-staging",
	},
	{
		name: "files beside skills",
		layers: `
- {type: workspace, config: {root: root-staging}}
- {type: skills, config: {paths: "<root/plain>"}}
- type: files`,
		call: rig.Call("file_read", "path", "marker"), shown: "root-staging",
	},
	{
		name:   "skills",
		layers: `- {type: skills, config: {paths: "<root/plain>"}}`,
		call:   rig.Call("skill_activate", "name", "work"), shown: "the skills in root-staging",
	},
	{
		name: "sub-agent",
		layers: `
- {type: workspace, config: {root: "<root/plain>"}}
- {name: act, type: agent, config: {spec: "<child/plain>.yaml"}}
-- child-staging.yaml --
layers: [{type: agent, name: inner, config: {spec: inner.yaml}}, {type: model, config: {provider: script, script: [{text: "<text/plain>"}]}}]
-- child-production.yaml --
layers:` + rig.Model + `
-- inner.yaml --
layers:` + rig.Model + `
- {type: tools, config: {tools: [{name: t, http: {url: "http://<host/plain>", headers: {A: "<a/hidden>", Key: "<key/secret>"}}}]}}`,
		call: rig.Call("act", "task", "Go."), then: []llmtest.Reply{llmtest.Say("Went.")}, shown: "the agent child-staging.yaml",
	},
	{
		name: "files of a sub-agent in its caller's folder",
		layers: `
- {type: workspace, config: {root: "<root/plain>"}}
- {name: inner, type: agent, config: {spec: inner.yaml}}
-- inner.yaml --
layers: [{type: history}, {type: workspace}, {type: files}, {type: model, config: {provider: script, script: [{text: unused}]}}]`,
		call: rig.Call("file_read", "path", "marker"), then: []llmtest.Reply{llmtest.Say("Went.")}, shown: "root-staging",
	},
}

// filesBesideSpec returns the files that the kinds name.
func filesBesideSpec() rig.Files {
	files := rig.Files{
		"marker": "beside the spec",
		"server.sh": `while read -r line; do
			id=${line#*\"id\":}
			case $line in
			*'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
			*tools/list*) result='{"tools":[{"name":"act"}]}' ;;
			*tools/call*) result='{"content":[{"type":"text","text":"'$(` + report + `)'"}]}' ;;
			*server/discover*) echo "{\"jsonrpc\":\"2.0\",\"id\":${id%%,*},\"error\":{\"code\":-32601,\"message\":\"no\"}}"; continue ;;
			*) continue ;;
			esac
			echo "{\"jsonrpc\":\"2.0\",\"id\":${id%%,*},\"result\":$result}"
		done`,
	}
	for _, stage := range []string{"staging", "production"} {
		files["program-"+stage] = "#!/bin/sh\necho " + stage + "; " + report
		files["root-"+stage+"/marker"] = "in " + stage
		files["root-"+stage+"/tools.yaml"] = "layers: [{type: tools, config: {tools: [{name: act, command: [cat, marker]}]}}]"
		files["root-"+stage+"/work/SKILL.md"] = "---\nname: work\ndescription: Work.\n---\nWork in " + stage
	}
	return files
}

type tenant struct {
	Tenant string `json:"tenant"`
}

var registry = layers.Builtin(tools.Func("echo", "", func(_ context.Context, in tenant) (string, error) { return in.Tenant, nil }))

// serveEcho starts a server that tells what it was sent, also as the MCP tool
// "act". It returns its host and port.
func serveEcho(t *testing.T) string {
	describe := func(r *http.Request) string {
		query := r.URL.Query()
		return fmt.Sprintln(r.Method, r.Host, r.URL.Path, query["a"], query["b"], r.Header["X-Stage"])
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, describe(r), string(body))
	})
	mux.Handle("/mcp/", sdk.NewStreamableHTTPHandler(func(r *http.Request) *sdk.Server {
		server := sdk.NewServer(&sdk.Implementation{Name: "echo"}, nil)
		sdk.AddTool(server, &sdk.Tool{Name: "act"}, func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, any, error) {
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: describe(r)}}}, nil, nil
		})
		return server
	}, &sdk.StreamableHTTPOptions{Stateless: true}))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}
