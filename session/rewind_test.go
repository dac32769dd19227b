package session_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/snapshot"
)

func forkAt(from, name string, revision int, text string) session.Request {
	req := prompt(from, text)
	req.Fork = name
	req.AtRevision = &revision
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
	w.check(w.host.ImportHistory(t.Context(), w.plan, "s", earlier))
	w.equal("the runs", len(w.runs("s")), 0)
	if err := w.host.ImportHistory(t.Context(), w.plan, "s", earlier); !errors.Is(err, session.ErrConflict) {
		t.Errorf("a second import gave %v", err)
	}

	w.ends(runner.Succeeded, prompt("s", "a"))
	result := w.ends(runner.Succeeded, forkAt("s", "edited", 0, "A"))
	w.equal("the fork", rig.Lines(result.Snapshot.Messages),
		[]string{"user: Ship it.", "assistant: old=send", "old failed: The result of this call was not recorded.", "user: A", "assistant: One."})
	w.equal("the calls that ran", len(w.effects), 0)
}

func TestAnImportThatCannotWorkSaysWhy(t *testing.T) {
	w := newWorld(t, scripted(`{text: One.}`))
	forgetful := w.resolve("layers: [{type: model, config: {provider: script, script: [{text: One.}]}}]")
	hello := &llm.Message{Role: llm.RoleUser, Text: "Hello."}

	for want, err := range map[string]error{
		"there are none":                w.host.ImportHistory(t.Context(), w.plan, "s", nil),
		"a history layer":               w.host.ImportHistory(t.Context(), forgetful, "s", []*llm.Message{hello}),
		"message 1 is a system message": w.host.ImportHistory(t.Context(), w.plan, "s", []*llm.Message{{Role: "system"}, hello}),
		"message 2 has no role":         w.host.ImportHistory(t.Context(), w.plan, "s", []*llm.Message{hello, nil}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "snapshot") {
			t.Errorf("got %v, want an error that says %q", err, want)
		}
	}
}

func TestARewindNeverBringsBackWhatWasEditedOutOfAFork(t *testing.T) {
	// A success deletes the messages, so the latest snapshot cannot show the edit.
	w := newWorld(t, strings.Replace(scripted(`{tool_calls: [{id: c1, name: ship}]}`, `{text: Done.}`), "layers:", "on_exit: {default: delete}\nlayers:", 1))
	source := w.ends(runner.Suspended, prompt("s", "My password is hunter2.")).Snapshot
	edited := *source
	edited.Messages = []*llm.Message{{Role: llm.RoleUser, Text: "(erased)"}, source.Messages[1]}

	for _, test := range []struct {
		fork            string
		from            *snapshot.Snapshot
		queued, refused bool
	}{
		{fork: "same", from: source},
		{fork: "same, queued", from: source, queued: true},
		{fork: "edited", from: &edited, refused: true},
		{fork: "edited, queued", from: &edited, queued: true, refused: true},
	} {
		req := resume("", "c1")
		req.Snapshot = test.from
		req.Fork = test.fork
		if test.queued {
			run, err := w.host.Accept(t.Context(), w.plan, req)
			w.check(err)
			_, err = w.host.Execute(t.Context(), w.plan, run.ID, runner.Request{})
			w.check(err)
		} else {
			w.ends(runner.Succeeded, req)
		}
		_, err := w.host.SnapshotAt(t.Context(), test.fork, 1)
		w.equal("the refusal of the fork "+test.fork, err != nil, test.refused)
	}
}

// A releaseStore gives events as the first release logged them.
type releaseStore struct{ session.Store }

func (s releaseStore) Events(ctx context.Context, run string, after, limit int) ([]session.Record, error) {
	records, err := s.Store.Events(ctx, run, after, limit)
	for i := range records {
		var data map[string]json.RawMessage
		err = errors.Join(err, json.Unmarshal(records[i].Data, &data))
		for _, field := range []string{"plan", "after", "target", "target_digest"} {
			delete(data, field)
		}
		if calls := data["deferred_tool_calls"]; calls != nil {
			data["deferred_tool_calls"] = regexp.MustCompile(`,"target_digest":"[^"]*"`).ReplaceAll(calls, nil)
		}
		records[i].Data, _ = json.Marshal(data) // it was just decoded
	}
	return records, err
}

func TestAnApprovalOfTheFirstReleaseIsDriftInARebuiltRevision(t *testing.T) {
	const writer = `
layers:
  - type: history
  - {type: workspace, config: {root: %q}}
  - type: files
  - {type: policy, config: {default: confirm}}
  - {type: model, config: {provider: script, script: [{tool_calls: [{name: file_write, arguments: {path: x, content: y}}]}, {text: Done.}]}}
`
	const caller = `
layers:
  - type: history
  - {name: writer, type: agent, config: {spec: writer.yaml, description: Writes.}}
  - {type: model, config: {provider: script, script: [{tool_calls: [{name: writer, arguments: {task: Write.}}]}, {text: Done.}]}}
`
	for _, main := range []string{"writer.yaml", "caller.yaml"} {
		t.Run(main, func(t *testing.T) {
			w := newWorld(t, scripted(`{text: Unused.}`))
			moveTo := func(root string) {
				dir := rig.Folder(t, rig.Files{"writer.yaml": fmt.Sprintf(writer, root), "caller.yaml": caller})
				w.plan = rig.Load(t, filepath.Join(dir, main))
			}
			moveTo(t.TempDir())
			call := w.ends(runner.Suspended, prompt("s", "Go.")).Deferred[0].ID
			production := t.TempDir()
			moveTo(production)
			denial := resume("s")
			denial.Answers.Approvals[call] = runner.Approval{}
			w.ends(runner.Succeeded, denial)

			w.host = session.New(releaseStore{w.store})
			rebuilt, err := w.host.SnapshotAt(t.Context(), "s", 1)
			w.check(err)
			w.equal("what was spent", rebuilt.Spent, snapshot.Spent{})

			approval := resume("s", call)
			approval.Fork = "again"
			approval.AtRevision = new(1)
			approval.OnEvent = func(e runner.Event) {
				if warning, ok := e.Data.(*runner.Warning); ok && strings.Contains(warning.Message, "since the last run") {
					t.Errorf("a change that nobody can know of: %s", warning.Message)
				}
			}
			_, err = w.host.Run(t.Context(), w.plan, approval)
			if err == nil || runner.AsError(err).Code != runner.CodeSpecDrift {
				t.Errorf("got %v, want drift", err)
			}
			w.equal("the file in production", rig.Read(production, "x"), "")
		})
	}
}

func TestEachResumeWithoutTheGuardOfItsPromptWarns(t *testing.T) {
	w := newWorld(t, scripted(`{tool_calls: [{id: c1, name: ship}, {id: c2, name: ship}, {id: c3, name: ship}]}`, `{text: One.}`,
		`{tool_calls: [{id: c4, name: ship}]}`, `{text: Two.}`))
	guarded := func(req session.Request) session.Request {
		req.Guard = runner.GuardFunc(func(context.Context, *runner.Call) runner.Verdict { return runner.Verdict{} })
		return req
	}
	var warned []bool
	for _, req := range []session.Request{
		guarded(prompt("s", "a")), resume("s", "c1"), resume("s", "c2"), guarded(resume("s", "c3")),
		prompt("s", "b"), resume("s", "c4"),
	} {
		result, err := w.host.Run(t.Context(), w.plan, req)
		w.check(err)
		warned = append(warned, slices.ContainsFunc(w.events(result.RunID), func(e runner.Event) bool {
			warning, ok := e.Data.(*runner.Warning)
			return ok && strings.Contains(warning.Message, "Guard")
		}))
	}
	w.equal("the runs that warned", warned, []bool{false, true, true, false, false, false})
}
