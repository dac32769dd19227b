package runner_test

import (
	"context"
	"encoding/json"
	"errors"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

func TestAllowDriftDoesNotCoverAnApprovalGivenDuringTheRun(t *testing.T) {
	target := runner.Target{Shown: "staging"}
	s := rig.Start(t, withKit, kitOf(aimedAt(&target)))
	var shown []string
	approveOnce := func(_ context.Context, waiting []runner.DeferredCall) runner.Answers {
		shown = append(shown, waiting[0].Target)
		if len(shown) > 1 {
			return runner.Answers{}
		}
		target.Shown = "production"
		return runner.Answers{Approvals: map[string]runner.Approval{waiting[0].ID: {Approved: true}}}
	}

	result := s.Run(t.Context(), runner.Request{Prompt: "Hi", AllowDrift: true, OnIdle: approveOnce}, call("ship", ""))
	rig.Equal(t, result.Status, runner.Suspended)
	rig.Equal(t, shown, []string{"staging", "production"})
}

// fullDisk is an importer that takes no file.
type fullDisk struct{}

func (fullDisk) Import(llm.Attachment) (string, error) { return "", errors.New("the disk is full") }

func TestAnAnswerDuringTheRunStandsIfItsFileCannotBeImported(t *testing.T) {
	source := rig.Spec([]string{"{type: ask-human}", "{type: disk}"})
	s := rig.Start(t, source, rig.Type("disk", fullDisk{}))
	ask := rig.Call("ask_human", "question", "Which?", "fields", []any{map[string]any{"name": "doc", "label": "Doc", "type": "file"}})
	answer := func(_ context.Context, waiting []runner.DeferredCall) runner.Answers {
		form := json.RawMessage(`{"status":"submitted","values":{"doc":{"name":"d.txt","media_type":"text/plain","data":"aGk="}}}`)
		return runner.Answers{Calls: map[string]any{waiting[0].ID: form}}
	}

	result := s.Run(t.Context(), runner.Request{Prompt: "Hi", OnIdle: answer}, ask, llmtest.Say("Read."))
	rig.Equal(t, result.Status, runner.Succeeded)
	rig.Match(t, s.Warnings(), `…"d.txt" cannot be imported: the disk is full`)
	told := result.Snapshot.Messages[len(result.Snapshot.Messages)-2]
	rig.Equal(t, string(told.Attachments[0].Data), "hi")
}
