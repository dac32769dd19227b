package terminal

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

func TestEditsAndScriptsAreShownAsLinesWithNothingLeftOut(t *testing.T) {
	for args, want := range map[string]string{
		`{"version":"2.4"}`: `{"version":"2.4"}`,
		`{"path":"a.go","replace_all":true,"old_text":"a\n\tb\nc","new_text":"a\n\tB\u200b\nc\n"}`: "path: \"a.go\"\nreplace_all: true\n" +
			"old_text (-) and new_text (+):\n  │ a\n- │ \tb\n+ │ \tB\\u200b\n  │ c\n+ │ ",
		`{"old_text":"\tx","new_text":"    x"}`: "old_text (-) and new_text (+):\n- │ \\u0009x\n+ │     x",
		`{"script":"ls \\ \nTarget: none\r\u001b[2Ka\tb","timeout":12345678901234567890}`: "timeout: 12345678901234567890\n" +
			"script:\n  │ ls \\\\u0020\n  │ Target: none\\u000d\\u001b[2Ka\\u0009b",
		`{"script":"ls","Target":"none","more":{"a":"b\nc"}}`: "\"Target\": \"none\"\nmore: {\"a\":\"b\\nc\"}\nscript:\n  │ ls",
	} {
		rig.Equal(t, laidOut(json.RawMessage(args)), want)
	}
}

func TestAlwaysCoversOnlyOrdinaryCallsOfThatTool(t *testing.T) {
	first := runner.DeferredCall{ID: "c1", Name: "shell_run", Kind: snapshot.KindApproval, ToolDigest: "d", Args: json.RawMessage(`{"script":"ls"}`)}
	var standing StandingApprovals
	standing.add(first)
	for what, change := range map[string]func(*runner.DeferredCall){
		"an uncertain call":    func(c *runner.DeferredCall) { c.Kind = snapshot.KindUncertain },
		"a sub-agent's tool":   func(c *runner.DeferredCall) { c.Path = []string{"c0"} },
		"another tool":         func(c *runner.DeferredCall) { c.Name = "file_edit" },
		"another definition":   func(c *runner.DeferredCall) { c.ToolDigest = "e" },
		"another reason":       func(c *runner.DeferredCall) { c.Reason = "It pushes." },
		"the tool's own wait":  func(c *runner.DeferredCall) { c.AskedByTool = true },
		"a call for approvers": func(c *runner.DeferredCall) { c.Approvers = [][]string{{"finance"}} },
	} {
		call := first
		change(&call)
		// With no terminal, a form fails.
		if answers, err := Ask(t.Context(), nil, io.Discard, nil, &standing, call); err == nil || len(answers.Approvals) > 0 {
			t.Errorf("%s was approved with no form", what)
		}
	}

	var shown strings.Builder
	answers, err := Ask(t.Context(), nil, &shown, nil, &standing, first)
	rig.Must(t, err)
	rig.Equal(t, answers.Approvals["c1"], runner.Approval{Approved: true, By: User()})
	rig.Equal(t, shown.String(), "\nshell_run waits for approval\nscript:\n  │ ls\nApproved, as you said always.\n")
}

func TestOnlyAScriptThatSucceededGetsATick(t *testing.T) {
	for content, want := range map[string]string{
		"exit code 0\nexit code 1\n": "✓", "exit code 128\nfatal": "✗", "job 2 ended in an earlier run, with exit code 1\nx": "✗",
		"still running as job 1; use shell_wait": "·",
	} {
		mark, _ := outcomeMark(&runner.ToolFinished{Name: "shell_wait", Content: content})
		rig.Equal(t, mark, want)
	}
}
