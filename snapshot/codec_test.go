package snapshot_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// The golden file is as the first release wrote it, and never changes.
const goldenPath = "testdata/version1.json"

func deployPlan(t testing.TB) *compositor.Plan {
	echo := tools.Func("echo", "", func(_ context.Context, args json.RawMessage) (json.RawMessage, error) { return args, nil })
	return rig.Plan(t, `
inputs: {build: {type: integer}}
layers:
- {type: prompt, config: {system: You ship releases.}}
- type: history
- type: tools
  config:
    tools:
    - {name: look, func: echo, parameters: {type: object}}
    - {name: ship, func: echo, parameters: {type: object}, confirm: true}`+rig.Model, tools.Type(echo))
}

func golden(t testing.TB) string {
	data, err := os.ReadFile(goldenPath)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestVersion1IsWhatARunWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &rig.Session{T: t, Plan: deployPlan(t), Snapshot: snapshot.Start("golden")}
		s.Snapshot.UID = "NBSWY3DPEB3W64TMMQQGC3TZEB"
		s.Run(t.Context(), runner.Request{
			Prompt: "Ship <2.4> & tell me", Inputs: map[string]any{"build": "9007199254740993"},
			Attachments: []llm.Attachment{{Name: "plan.png", MediaType: "image/png", Data: []byte("\x89PNG\x00")}},
			Durability:  runner.Durability{RunID: "r-1"},
			Model: llm.ModelFunc(func(context.Context, *llm.Request, func(llm.Delta)) (*llm.Response, error) {
				return &llm.Response{Usage: llm.Usage{InputTokens: 90, OutputTokens: 12}, Message: llm.Message{
					Reasoning: "Look first.", Opaque: &llm.Opaque{Provider: "anthropic", Data: []byte(`[{"signature":"c2ln"}]`)},
					Calls: []llm.Call{{ID: "c1", Name: "ship", Args: []byte(`{"version":2.40}`)}, {ID: "c2", Name: "look"}},
				}}, nil
			}),
		})
		spent := llm.Usage{Requests: 1, InputTokens: 90, OutputTokens: 12}
		rig.Equal(t, s.Snapshot.Spent, snapshot.Spent{Prompt: spent, Run: spent})
		waiting := &s.Snapshot.Deferred[0]
		rig.Equal(t, waiting.Target, "the function echo")

		// These fields are optional, and the golden file lacks them.
		s.Snapshot.Spent = snapshot.Spent{}
		waiting.Target = ""
		waiting.TargetDigest = ""

		var indented bytes.Buffer
		rig.Equal(t, json.Indent(&indented, []byte(s.JSON()), "", "  "), nil)
		rig.Equal(t, indented.String(), golden(t))
	})
}

func TestVersion1Resumes(t *testing.T) {
	saved, err := snapshot.Parse([]byte("\ufeff" + strings.ReplaceAll(golden(t), "\n", "\r\n")))
	if err != nil {
		t.Fatal(err)
	}
	s := &rig.Session{T: t, Plan: deployPlan(t), Snapshot: saved}
	rig.Equal(t, rig.Outcome(s.Resume("approvals: {c1: true}", llmtest.Say("Shipped."))), "succeeded: Shipped.")
	rig.Equal(t, s.Seen(), []string{"user: Ship <2.4> & tell me", "assistant: c1=ship c2=look", `c1: {"version":2.40}`, "c2: {}"})
	sent := s.Requests[0].Messages
	rig.Equal(t, string(sent[0].Attachments[0].Data), "\x89PNG\x00")
	rig.Equal(t, strings.Join(strings.Fields(string(sent[1].Opaque.Data)), ""), `[{"signature":"c2ln"}]`)
	rig.Equal(t, s.Snapshot.Inputs["build"], any(json.Number("9007199254740993")))
}

func TestDamagedSnapshotsAreRefused(t *testing.T) {
	const damaged = "the snapshot is damaged: "
	whole := golden(t)
	edited := func(old, with string) string { return strings.Replace(whole, old, with, 1) }
	for _, test := range []struct{ data, want string }{
		{" \n", "the snapshot is empty"},
		{whole + whole, "this is not a snapshot: more follows its JSON"},
		{"layers: []", "this is not a snapshot: invalid character 'l' looking for beginning of value"},
		{`{"name":"other"}`, `this is not a snapshot: it has no "version" or no "session"`},
		{whole[:100] + "\x00\x00", "the snapshot holds a NUL byte, so it is not text, or its encoding is UTF-16 with no byte order mark; save it as UTF-8"},
		{`{"version":3,"messages":"elsewhere"}`, "the snapshot has version 3 and this program knows 2; upgrade it"},
		{edited(`"status": "suspended"`, `"status": "running"`), `the snapshot has the unknown status "running"`},
		{edited(`"status": "suspended"`, `"status": "succeeded"`), "the snapshot's status is succeeded, but calls wait in it"},
		{edited(`"revision": 1`, `"revision": -1`), "the snapshot has a negative revision"},
		{edited(`"requests": 1`, `"cost": "1e101"`), "the snapshot's cost is out of range"},
		{edited(`"deferred_tool_calls"`, `"other"`), "the snapshot is suspended, but no call waits in it"},
		{edited(`"kind": "approval"`, `"kind": "approved"`), damaged + `the deferred call "c1" has an unknown kind`},
		{edited(`"id": "c1"`, `"id": "c9"`), damaged + `the deferred call "c1" is listed twice, or is not among the last message's calls`},
		{edited(`"id": "c2"`, `"id": "c1"`), damaged + `two open calls have the id "c1"`},
		{edited(`"role": "user"`, `"role": "system"`), damaged + "message 1 has no role, or one other than user, assistant or tool"},
		{edited(`"messages": [`, `"messages": [null,`), damaged + "message 1 has no role, or one other than user, assistant or tool"},
		{edited(`"args": {}`, `"args": "{}"`), damaged + "message 2 has a call that is not an assistant's, or lacks an id or an object of arguments"},
		{edited(`"held_results"`, `"queued_messages"`), damaged + "a queued message is not the user's"},
		{edited(`"turns"`, `"agents": {"c2": null}, "turns"`), damaged + "a conversation is missing, nested too deeply or has a negative count"},
		{edited(`"name": "prompt"`, `"name": "llm"`), damaged + `the layer "llm" is listed twice or has an impossible lifecycle_state or state_version`},
	} {
		_, err := snapshot.Parse([]byte(test.data))
		rig.Equal(t, fmt.Sprint(err), test.want)
	}
	for size := 1; size < len(whole)-1; size++ {
		_, err := snapshot.Parse([]byte(whole[:size]))
		rig.Equal(t, fmt.Sprint(err), "the snapshot is cut short")
	}
}

// Whatever Parse accepts, a run either refuses or continues with sendable requests.
func FuzzParse(f *testing.F) {
	var compact bytes.Buffer
	rig.Equal(f, json.Compact(&compact, []byte(golden(f))), nil)
	f.Add(compact.Bytes())
	f.Add([]byte(`{"version":1,"session":"s","status":"failed","inputs":{"build":1},"messages":[{"role":"tool"},{"role":"assistant",` +
		`"tool_calls":[{"id":"a","name":"look","args":{}}]}],"agents":{"a":{"messages":[{"role":"user"}]}},"queued_messages":[{"role":"user"}]}`))
	plan := deployPlan(f)
	model := llm.ModelFunc(func(context.Context, *llm.Request, func(llm.Delta)) (*llm.Response, error) {
		return &llm.Response{Message: llm.Message{Text: "ok"}}, nil
	})
	f.Fuzz(func(t *testing.T, data []byte) {
		saved, err := snapshot.Parse(data)
		if err != nil {
			return
		}
		s := &rig.Session{T: t, Plan: plan, Snapshot: saved}
		if res := s.Run(t.Context(), runner.Request{AllowDrift: true, Model: model}); res.Error != nil && res.RunID != "" {
			t.Errorf("the run began and failed: %v", res.Error)
		}
		abandon := runner.Request{Prompt: "Hi", Abandon: true, AllowDrift: true, Snapshot: s.Snapshot}
		if runner.Validate(plan, abandon) == nil {
			rig.Equal(t, rig.Outcome(s.Run(t.Context(), abandon, llmtest.Say("ok"))), "succeeded: ok")
		}
	})
}
