package history

import (
	"context"
	"strings"
	"testing"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

type roomy struct{ llm.Model }

func (roomy) Info() llm.Info { return llm.Info{ContextWindow: 1 << 30} }

func TestTheCheckBeforeATurnBarelyAllocates(t *testing.T) {
	k := &keeper{layer: &layer{Compaction: Compaction{Enabled: new(true), Threshold: 0.8}}}
	w := &runner.Window{Model: roomy{}, Request: &llm.Request{Messages: make([]*llm.Message, 0, 3000)}}
	call := &llm.Message{Role: llm.RoleAssistant, Calls: []llm.Call{{Name: "fetch", Args: []byte(`{"page":1}`)}}}
	result := &llm.Message{Role: llm.RoleTool, Text: strings.Repeat("word ", 400)}
	allocations := testing.AllocsPerRun(1000, func() {
		w.Measured = snapshot.Measure{Tokens: 300 * len(w.Request.Messages), Messages: len(w.Request.Messages)}
		w.Request.Messages = append(w.Request.Messages, call, result)
		if err := k.Compact(context.Background(), w); err != nil {
			t.Fatal(err)
		}
	})
	if allocations > 1 { // the call's arguments, as a string
		t.Errorf("%v allocations a turn", allocations)
	}
}

func TestStatedWindow(t *testing.T) {
	for refusal, want := range map[string]int{
		"This model's maximum context length is 8192 tokens. However, your messages resulted in 9000 tokens.": 8192,
		"prompt is too long: 210000 tokens > 200000 maximum":                                                  200000,
		"request (5000 tokens) exceeds the available context size (2048 tokens), try increasing it":           2048,
		"The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).":             1048576,
		"This model's maximum prompt length is 131072 but the request contains 140000 tokens.":                131072,
		"maximum context length is 128,000 tokens":                                                            0,
		"Your input exceeds the context window of this model.":                                                0,
	} {
		if got := statedWindow(refusal); got != want {
			t.Errorf("%s: got %d, want %d", refusal, got, want)
		}
	}
}
