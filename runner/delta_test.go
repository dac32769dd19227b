package runner_test

import (
	"context"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

func TestDeltasSayWhereTheyBelongInTheirModelCall(t *testing.T) {
	model := llm.ModelFunc(func(_ context.Context, req *llm.Request, stream func(llm.Delta)) (*llm.Response, error) {
		for _, delta := range []llm.Delta{{Reasoning: "Hm"}, {Text: "Né"}, {Reasoning: "."}, {Text: "e"}} {
			stream(delta)
		}
		resp := &llm.Response{Message: llm.Message{Text: "Née", Reasoning: "Hm."}}
		if req.Turn == 0 {
			resp.Message.Calls = []llm.Call{{Name: "unknown"}}
		}
		return resp, nil
	})
	s := rig.Run(t, rig.Plan(t, "layers:"+rig.Model), runner.Request{Prompt: "Go", Model: model}, runner.Succeeded)

	var offsets []int
	for _, event := range s.Events {
		switch delta := event.Data.(type) {
		case *runner.TextDelta:
			offsets = append(offsets, delta.Offset)
		case *runner.ReasoningDelta:
			offsets = append(offsets, delta.Offset)
		}
	}
	rig.Equal(t, offsets, []int{0, 0, 2, 3, 0, 0, 2, 3})
}
