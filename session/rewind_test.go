package session_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

func forkAt(from, name string, revision int, text string) session.Request {
	req := prompt(from, text)
	req.Fork = name
	req.At = &revision
	return req
}

func TestAForkGoesOnFromAnEarlierRevision(t *testing.T) {
	w := newWorld(t, scripted(`{text: One.}`, `{text: Two.}`, `{text: Three.}`))
	for _, text := range []string{"a", "b", "c"} {
		w.ends(runner.Succeeded, prompt("s", text))
	}
	edited := w.ends(runner.Succeeded, forkAt("s", "edited", 1, "B"))
	w.equal("the fork", rig.Lines(edited.Snapshot.Messages), []string{"user: a", "assistant: One.", "user: B", "assistant: Two."})
	again := w.ends(runner.Succeeded, forkAt("edited", "again", 0, "A"))
	w.equal("a fork of the fork", rig.Lines(again.Snapshot.Messages), []string{"user: A", "assistant: One."})

	w.refuses(runner.CodeInvalidRequest, "", forkAt("s", "late", 4, "d"))
	w.refuses(runner.CodeInvalidRequest, "", forkAt("s", "", 1, "d"))
	w.equal("the source's runs", len(w.runs("s")), 3)
}

func TestARevisionThatTheLogCannotGiveIsRefused(t *testing.T) {
	w := newWorld(t, scripted(`{text: One.}`, `{text: Two.}`, `{text: Three.}`))
	elsewhere, err := runner.Run(t.Context(), w.plan, runner.Request{Prompt: "a"})
	w.check(err)
	adopted := session.Request{Request: runner.Request{Prompt: "b", Snapshot: elsewhere.Snapshot}}
	w.ends(runner.Succeeded, adopted)

	changed := *w.ends(runner.Succeeded, prompt("s", "a")).Snapshot
	changed.Messages = []*llm.Message{{Role: llm.RoleUser, Text: "another"}, changed.Messages[1]}
	w.ends(runner.Succeeded, session.Request{Fork: "edited", Request: runner.Request{Prompt: "b", Snapshot: &changed}})

	for name, why := range map[string]string{elsewhere.Session: "lacks some of its runs", "edited": "do not add up"} {
		if _, err := w.host.SnapshotAt(t.Context(), name, 1); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("got %v, want an error that says %q", err, why)
		}
	}
}

func TestAnImportedConversationGoesOnAndCanBeRewound(t *testing.T) {
	w := newWorld(t, scripted(`{text: One.}`, `{text: Two.}`))
	earlier := []*llm.Message{
		{Role: llm.RoleUser, Text: "Ship it."},
		{Role: llm.RoleAssistant, Calls: []llm.Call{{ID: "old", Name: "send", Args: []byte("{}")}}},
	}
	w.check(w.host.Import(t.Context(), w.plan, "s", earlier))
	w.equal("the runs", len(w.runs("s")), 0)
	if err := w.host.Import(t.Context(), w.plan, "s", earlier); !errors.Is(err, session.ErrConflict) {
		t.Errorf("a second import gave %v", err)
	}

	w.ends(runner.Succeeded, prompt("s", "a"))
	result := w.ends(runner.Succeeded, forkAt("s", "edited", 0, "A"))
	w.equal("the fork", rig.Lines(result.Snapshot.Messages),
		[]string{"user: Ship it.", "assistant: old=send", "old failed: The result of this call was not recorded.", "user: A", "assistant: One."})
	w.equal("the calls that ran", len(w.effects), 0)
}
