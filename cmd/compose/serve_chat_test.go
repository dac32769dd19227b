//go:build unix

package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/need"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
)

// echoConversation answers with all that it was sent.
func echoConversation(req *llmtest.Request) llmtest.Reply {
	var heard []string
	for _, m := range req.Messages {
		heard = append(heard, m.Text)
		for _, file := range m.Attachments {
			heard = append(heard, fmt.Sprintf("%s of %d bytes", file.MediaType, len(file.Data)))
		}
	}
	return llmtest.Reply{
		Text:      "Heard " + strings.Join(heard, ", "),
		Reasoning: "Listening.",
		Usage:     &llm.Usage{InputTokens: 10, CachedInputTokens: 4, OutputTokens: 5},
	}
}

// chatSpecs returns a folder with the specs that chat_client.py calls.
func chatSpecs(t *testing.T) string {
	scripted := func(script string, layers ...string) string {
		model := "{type: model, config: {provider: script, script: [" + script + "]}}"
		return "layers: [{type: history}, " + strings.Join(append(layers, model), ", ") + "]"
	}
	gated := func(file string) string {
		command := "until [ -e " + file + " ]; do sleep 0.05; done"
		return scripted(`{text: Working., tool_calls: [{name: work}]}, {text: Done.}`,
			`{type: tools, config: {tools: [{name: work, description: Work., idempotent: true, timeout: 2m, command: [sh, -c, "`+command+`"]}]}}`)
	}
	const (
		pay    = `{type: tools, config: {tools: [{name: pay, description: Pay., confirm: true, command: [sh, -c, "echo paid >> ledger"]}]}}`
		output = `{type: output, config: {schema: {type: object, required: [team, urgent], properties: {team: {type: string}, urgent: {type: boolean}}}}}`
	)
	provider := llmtest.ServeFunc(t, echoConversation)
	return specFolder(t, map[string]string{
		"echo.yaml":    fmt.Sprintf(`layers: [{type: model, config: {provider: openai, model: m, base_url: %q}}]`, provider.URL),
		"triage.yaml":  scripted(`{tool_calls: [{name: final_output, arguments: {team: tech, urgent: true}}]}`, output),
		"careful.yaml": scripted(`{tool_calls: [{name: pay}]}`, output, pay),
		"ask.yaml":     scripted(`{tool_calls: [{name: ask_human, arguments: {question: "Which size?"}}]}, {text: Ordered.}`, `{type: ask-human}`),
		"pay.yaml":     scripted(`{tool_calls: [{name: pay}]}, {text: Paid.}`, pay),
		"broken.yaml":  scripted(`{tool_calls: [{name: unknown}]}`),
		"slow.yaml":    gated("slow.go"),
		"lasting.yaml": gated("lasting.go"),
	})
}

func TestTheOfficialOpenAIClientDrivesAServer(t *testing.T) {
	t.Parallel()
	python := need.Python(t, "openai")
	script, err := filepath.Abs("../../server/testdata/clients/chat_client.py")
	if err != nil {
		t.Fatal(err)
	}
	dir := chatSpecs(t)
	store := filepath.Join(dir, "sessions.db")

	client := exec.CommandContext(t.Context(), python, script)
	client.Dir = dir
	client.Stderr = t.Output()
	toClient, err := client.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	fromClient, err := client.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := client.Start(); err != nil {
		t.Fatal(err)
	}

	node := startNode(t, dir, store)
	fmt.Fprintln(toClient, node.url, node.token)
	restarts := 0
	for lines := bufio.NewScanner(fromClient); lines.Scan(); restarts++ {
		node.kill()
		node = startNode(t, dir, store)
		fmt.Fprintln(toClient, node.url, node.token)
	}
	if err := client.Wait(); err != nil || restarts != 1 {
		t.Fatalf("the client ended with %v after %d restarts; the server's log:\n%s", err, restarts, node.logged())
	}
}

func TestASpecCanHaveAServedSpecAsItsModel(t *testing.T) {
	t.Parallel()
	dir := chatSpecs(t)
	node := startNode(t, dir, filepath.Join(dir, "sessions.db"))

	run := func(model, prompt string, streams bool, more string) (string, error) {
		outer := filepath.Join(t.TempDir(), "outer.yaml")
		source := fmt.Sprintf(`layers: [{type: model, config: {provider: openai, model: %s, base_url: "%s/v1", api_key_env: INNER_TOKEN, stream: %t}}, %s]`,
			model, node.url, streams, more)
		if err := os.WriteFile(outer, []byte(source), 0o600); err != nil {
			t.Fatal(err)
		}
		cmd := exec.Command("compose", "run", outer, prompt, "--store", "none")
		cmd.Env = append(os.Environ(), "INNER_TOKEN="+node.token, "COMPOSE_MODEL=")
		cmd.Stderr = t.Output()
		output, err := cmd.Output()
		return strings.Join(strings.Fields(string(output)), " "), err
	}

	const nativeOutput = `{type: output, config: {mode: native, schema: {type: object, required: [team], properties: {team: {type: string}}}}}`
	for _, streams := range []bool{true, false} {
		text, err := run("echo", "Hello", streams, "{type: history}")
		rig.Equal(t, []any{text, err}, []any{"Heard Hello", nil})

		text, err = run("triage", "Help", streams, nativeOutput)
		if err != nil || !strings.Contains(text, `"tech"`) {
			t.Errorf("the structured output is %q: %v", text, err)
		}
		if _, err := run("broken", "Hello", streams, "{type: history}"); err == nil {
			t.Error("the inner run's failure was not the outer one's")
		}
	}
	rig.Equal(t, node.call("/v1/runs?spec=broken", "").Get("runs.#").Int(), 2) // neither was tried again
}
