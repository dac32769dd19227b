package runner_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

const (
	token      = `hunter2 <"&> tail`
	withSecret = "inputs: {note: {default: ''}}\nlayers:\n- type: history\n- type: kit\n" +
		"- {type: tools, config: {tools: [{name: build, command: [go], env: {T: '${env.TOKEN}', DEBUG: '${env.DEBUG}'}}]}}" + rig.Model
)

func TestSecretsReachNoEventSnapshotErrorOrModel(t *testing.T) {
	t.Setenv("TOKEN", token)
	t.Setenv("DEBUG", "1")
	leak := tool("leak", func(ctx context.Context, _ *runner.Call) (string, error) {
		runner.Warnf(ctx, "using %s", token)
		return fmt.Sprintf("1 %s %q %s %s", token, token, url.QueryEscape(token), url.PathEscape(token)), nil
	})
	fail := tool("fail", func(context.Context, *runner.Call) (string, error) { return "", errors.New(token) })
	s := rig.Start(t, withSecret, kitOf(leak, fail, &runner.Tool{Name: "wait"}))
	check := func() {
		t.Helper()
		events, _ := json.Marshal(s.Events)
		var streamed strings.Builder
		for _, e := range s.Events {
			if delta, ok := e.Data.(*runner.TextDelta); ok {
				streamed.WriteString(delta.Text)
			}
		}
		if all := fmt.Sprint(string(events), &streamed, s.JSON(), s.Err, errors.Unwrap(s.Err), s.Seen()); strings.Contains(all, "hunter2") {
			t.Errorf("the secret is in %s", all)
		}
	}
	args := fmt.Sprintf(`{"t":%q}`, token)
	note := []llm.Attachment{{Name: "a.txt", MediaType: "text/plain", Data: []byte(token)}}
	reply := llmtest.Reply{Text: "It is " + token, Reasoning: token}.And("leak", "").And("fail", "").And("wait", "").And("wait", "").And("wait", args)
	s.Run(t.Context(), runner.Request{Prompt: token, Attachments: note}, reply)
	check()
	rig.Equal(t, string(s.Snapshot.Messages[0].Attachments[0].Data), "[redacted]")

	answers := runner.Answers{Calls: map[string]any{"c3": []string{token}}, Errors: map[string]string{"c4": token}}
	res := s.Run(t.Context(), runner.Request{Answers: answers}, llmtest.Fail(401, "auth", "bad key "+token))
	check()
	expect(t, res, "auth: bad key [redacted]")
	rig.Equal(t, s.Seen()[2], `c1: 1 [redacted] "[redacted]" [redacted] [redacted]`)
}

func TestASecretIsRefusedAsAnInput(t *testing.T) {
	t.Setenv("TOKEN", token)
	t.Setenv("DEBUG", "1")
	res := rig.Start(t, withSecret, kitOf()).Run(t.Context(), runner.Request{Prompt: "Hi", Inputs: map[string]any{"note": token}})
	expect(t, res, `invalid_request: the input "note" holds one of the spec's secrets, and inputs are stored; read it from the environment instead`)
}

func TestACallWhoseArgumentsMaskingChangedDoesNotRun(t *testing.T) {
	t.Setenv("TOKEN", "production")
	t.Setenv("DEBUG", "1")
	write, runs := echo("write")
	s := rig.Start(t, withSecret, kitOf(write))
	s.Request.Prompt = "Is production up?"
	rig.Match(t, s.Use(call("write", `{"text":"Never in production."}`)), "error: This call did not run: its arguments held a secret value…")
	rig.Equal(t, runs.Load(), 0)
	rig.Equal(t, s.Warnings(), []string{
		"the value of TOKEN was masked in the prompt; if it is no secret, add not_secret: [TOKEN] to the spec",
		"the value of TOKEN was masked in a call of write, so it does not run; if it is no secret, add not_secret: [TOKEN] to the spec",
	})

	s = rig.Start(t, "not_secret: [TOKEN]\n"+withSecret, kitOf(write))
	rig.Match(t, s.Use(call("write", `{"text":"Never in production."}`)), `{"text":"Never in production."}`)
}
