package knowledge_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

// The provider refuses whatever exceeds its window or breaks the pairing of
// calls and results, and the session is several windows long.
func TestRetrievalCompactionAndToolTurnsWorkTogether(t *testing.T) {
	const runs, searches, window = 3, 8, 4000
	contents := files{}
	for run := range runs {
		contents[fmt.Sprint("faq/", run)] = fmt.Sprintf("The answer about topic%d is grounding%d.", run, run)
		for i := range searches {
			contents[fmt.Sprintf("manual/%d-%d", run, i)] = fmt.Sprintf("part%dx%d ", run, i) + strings.Repeat("Tighten the bolt by hand. ", 55)
		}
	}
	d := newDesk(t, contents)
	var run, turn int
	d.provider = llmtest.ServeFunc(t, func(req *llmtest.Request) llmtest.Reply {
		if len(req.Tools) == 0 {
			return llmtest.Say("The manual was searched.")
		}
		if !slices.ContainsFunc(req.Messages, func(m llm.Message) bool { return strings.Contains(m.Text, fmt.Sprint("grounding", run)) }) {
			t.Errorf("run %d lost its passages by turn %d", run, turn)
		}
		if turn++; turn <= searches {
			return llmtest.Call("knowledge_search", fmt.Sprintf(`{"query": "part%dx%d"}`, run, turn-1))
		}
		first := run*(searches+1) + 1
		return llmtest.Say(fmt.Sprintf("See [%d], [%d] and [2].", first, first+searches))
	})
	d.provider.SetContextWindow(window)
	d.model = fmt.Sprint("context_window: ", window)
	plan := d.plan(`- type: history
- {name: faq, type: knowledge, config: {paths: faq}}
- {name: manual, type: knowledge, config: {paths: manual, mode: tool}}`)

	compactions := 0
	req := runner.Request{OnEvent: func(e runner.Event) {
		if _, ok := e.Data.(*runner.Compacted); ok {
			compactions++
		}
	}}
	for run = range runs {
		req.Prompt, turn = fmt.Sprint("topic", run), 0
		result := d.run(plan, req)
		var cited []string
		for _, citation := range result.Citations {
			cited = append(cited, citation.Source)
		}
		d.equal([]string{fmt.Sprint("faq/", run), fmt.Sprintf("manual/%d-%d", run, searches-1), "manual/0-0"}, cited)
		if kept := marshal(result.Snapshot); strings.Contains(kept, "grounding") {
			t.Errorf("run %d kept its prompt's passages: %s", run, kept)
		}
		req.Snapshot = result.Snapshot
	}
	if compactions == 0 {
		t.Error("nothing was compacted")
	}
}
