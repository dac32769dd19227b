package history_test

import (
	"cmp"
	"testing"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

func TestAPromptThatCannotFitMakesWayForTheNext(t *testing.T) {
	for name, c := range map[string]struct{ history, model string }{
		"a known window":    {"", "context_window: 4000"},
		"an unknown window": {"", ""},
		"no compaction":     {"config: {compaction: {enabled: false}}", "context_window: 4000"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 4000, c.history, c.model, "")
			r.ask("Hello.")
			for _, req := range []runner.Request{{Prompt: words(9000)}, {Prompt: words(8000)}, {Mode: runner.ModeResume}} {
				if res, err := r.try(req); err == nil || res == nil || res.Error.Code != llm.CodeContextOverflow {
					t.Fatalf("the run for %.20q ended with %v", cmp.Or(req.Prompt, "a resume"), err)
				}
			}
			before := len(r.server.Requests())
			r.ask("Shorter.")
			if calls, sent := len(r.server.Requests())-before, r.sent().Messages; calls != 1 || len(sent) != 3 || sent[0].Text != "Hello." {
				t.Errorf("%d calls, the last with %d messages; want one, with the first exchange and the new prompt", calls, len(sent))
			}
		})
	}
}
