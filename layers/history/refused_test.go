package history_test

import (
	"bytes"
	"net/http"
	"strings"
	"testing"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
)

var filtered = llmtest.Fail(http.StatusBadRequest, "", "Content Exists Risk")

func TestASummaryDoesNotReadWhatWasWithheld(t *testing.T) {
	filtering := func(text string) func(*llmtest.Request) llmtest.Reply {
		return func(req *llmtest.Request) llmtest.Reply {
			if bytes.Contains(req.Body, []byte("POISON-4711")) {
				return filtered
			}
			return llmtest.Say(text)
		}
	}
	r := newRig(t, 4000, "", "context_window: 4000", "")
	r.turn = filtering("ok")
	r.summary = filtering("They talked.")
	r.seed(
		&llm.Message{Role: llm.RoleUser, Text: "Fetch it."},
		&llm.Message{Role: llm.RoleAssistant, Calls: []llm.Call{{ID: "a", Name: "fetch", Args: []byte("{}")}}},
		&llm.Message{Role: llm.RoleTool, CallID: "a", Text: "POISON-4711"})

	r.askUntilCompacted(words(400))
	r.expectSteps("summarize")
	expectIn(t, r.sent().Messages[0].Text, "They talked.")
	if len(r.warnings) > 0 {
		t.Errorf("it warned %q", r.warnings)
	}
}

func TestARefusedSummaryIsMadeOfExcerpts(t *testing.T) {
	r := newRig(t, 4000, "", "context_window: 4000", "")
	r.summary = func(*llmtest.Request) llmtest.Reply { return filtered }
	r.ask("I like otters.")
	r.askUntilCompacted(words(400))
	r.expectSteps("summarize")
	expectIn(t, r.sent().Messages[0].Text, "I like otters.")
	expectIn(t, strings.Join(r.warnings, "\n"), "made of excerpts", "Content Exists Risk")
}
