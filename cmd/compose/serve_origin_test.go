//go:build unix

package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/compose/compose/internal/testkit/browser"
	"github.com/compose/compose/internal/testkit/rig"
)

// callsFromAPage is a function of a server's address and its token. It says how each call went.
const callsFromAPage = `async (server, token) => {
	const call = async (path, options, headers, tell) => {
		headers = {Authorization: "Bearer " + token, "Content-Type": "application/json", ...headers}
		try {
			const response = await fetch(server + path, {...options, headers})
			return response.status + " " + await tell(response)
		} catch {
			return "blocked"
		}
	}
	const post = body => ({method: "POST", body: JSON.stringify(body)})
	const chat = post({model: "echo", stream: true, messages: [{role: "user", content: "Hi"}]})
	const sdk = {"X-Stainless-Lang": "js", "Idempotency-Key": "k", "Compose-Session": "page"}
	const readStream = async r => [r.headers.get("Compose-Session"), r.headers.get("X-Should-Retry"), (await r.text()).trim().slice(-6)].join(" ")
	const hello = {protocolVersion: "2025-11-25", capabilities: {elicitation: {}}, clientInfo: {name: "page", version: "1"}}
	const initialize = post({jsonrpc: "2.0", id: 1, method: "initialize", params: hello})
	const mcp = {Accept: "application/json, text/event-stream", "Mcp-Protocol-Version": "2025-11-25"}
	return [
		await call("/mcp", initialize, mcp, r => r.headers.has("Mcp-Session-Id")),
		await call("/v1/chat/completions", chat, sdk, readStream),
		await call("/v1/models", {}, {Authorization: "Bearer wrong"}, r => r.headers.get("WWW-Authenticate")),
		await call("/v1/sessions/page", {method: "DELETE"}, {}, () => "deleted"),
		await call("/v1/models", {credentials: "include"}, {}, () => "with cookies"),
	].join(", ")
}`

func TestOnlyPagesOfAnAllowedOriginCanCallAServer(t *testing.T) {
	t.Parallel()
	ctx := browser.Start(t)

	pages := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<!doctype html>") }))
	defer pages.Close()
	allowed := strings.Replace(pages.URL, "127.0.0.1", "localhost", 1)
	dir := chatSpecs(t)
	node := startNode(t, dir, filepath.Join(dir, "sessions.db"), "--allow-origin", strings.ToUpper(allowed)+"/")

	callFrom := func(page string) string {
		if err := chromedp.Do(ctx, chromedp.Navigate(page)); err != nil {
			t.Fatal(err)
		}
		expression := fmt.Sprintf("(%s)(%q, %q)", callsFromAPage, node.url, node.token)
		outcomes, err := chromedp.Run(ctx, chromedp.Evaluate[string](expression, chromedp.EvalAwaitPromise))
		if err != nil {
			t.Fatal(err)
		}
		return outcomes
	}

	// This page is on the server's own address, with another port.
	rig.Equal(t, callFrom(pages.URL), "blocked, blocked, blocked, blocked, blocked")
	rig.Equal(t, node.call("/v1/runs", "").Get("runs.#").Int(), 0)
	rig.Equal(t, callFrom(allowed), "200 true, 200 page false [DONE], 401 Bearer, 204 deleted, blocked")
}

func TestAServerDoesNotStartWithAnythingButAnOrigin(t *testing.T) {
	t.Parallel()
	dir := chatSpecs(t)
	for _, origin := range []string{"*", "https://*.example.com", "null", "example.com:8080", "https://example.com/chat"} {
		cmd := exec.CommandContext(t.Context(), "compose", "serve", dir, "--addr=127.0.0.1:0", "--store", filepath.Join(dir, "sessions.db"), "--allow-origin", origin)
		output, _ := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != 2 || !strings.Contains(string(output), fmt.Sprintf("%q is not an origin", origin)) {
			t.Errorf("with %s it ended with %v: %s", origin, cmd.ProcessState, output)
		}
	}
}
