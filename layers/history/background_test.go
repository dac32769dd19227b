package history_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

const orders = "  - {name: shop, type: tools, config: {tools: [{name: order, deferred: true, background: true, fixed: {tenant: hidden-tenant}}]}}\n"

// order has the model make calls that go into the background, and returns their ids.
func (r *rig) order(items ...string) (ids []string) {
	r.t.Helper()
	var calls llmtest.Reply
	for _, item := range items {
		calls = calls.And("order", fmt.Sprintf(`{"item":%q}`, item))
	}
	r.turn = llmtest.Script(calls, llmtest.Say("Ordered."))
	r.ask("Order.")
	r.turn = say("ok")
	for _, call := range r.last.BackgroundCalls {
		ids = append(ids, call.ID)
	}
	return ids
}

func (r *rig) deliver(result string, ids ...string) {
	r.t.Helper()
	results := map[string]any{}
	for _, id := range ids {
		results[id] = result
	}
	if _, err := r.try(runner.Request{Answers: runner.Answers{Calls: results}}); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) sentText() string {
	var all strings.Builder
	for _, m := range r.sent().Messages {
		all.WriteString(m.Text + "\n")
	}
	return all.String()
}

func expectNotIn(t *testing.T, text, part string) {
	t.Helper()
	if strings.Contains(text, part) {
		t.Errorf("%q is in %.1500q", part, strings.ReplaceAll(text, "the the ", ""))
	}
}

func TestSummariesListTheCallsThatStillWait(t *testing.T) {
	summaries := map[string]llmtest.Reply{"summarized": llmtest.Say("They talked."), "dropped": llmtest.Say("")}
	for name, summary := range summaries {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 4000, "", "context_window: 4000", orders)
			r.summary = func(*llmtest.Request) llmtest.Reply { return summary }
			ids := r.order("lamp", "desk")
			for range 4 {
				r.askUntilCompacted(words(300))
			}
			lamp := "\n- " + ids[0] + ` order {"item":"lamp"}`
			desk := "\n- " + ids[1] + ` order {"item":"desk"}`
			expectIn(t, r.sent().Messages[0].Text, lamp+desk)
			expectNotIn(t, r.sentText(), "hidden-tenant")

			r.deliver("sent", ids[0])
			r.askUntilCompacted(words(300))
			expectIn(t, r.sent().Messages[0].Text, desk)
			expectNotIn(t, r.sentText(), lamp)
		})
	}
}

func TestTheNoticeOfACallThatWaitsIsNotCleared(t *testing.T) {
	r := newRig(t, 4000, "", "context_window: 4000", "  - {type: timer}\n")
	r.turn = llmtest.Script(llmtest.Call("timer_set", `{"after":"3d","note":"Call."}`), llmtest.Say("Set."))
	r.ask("Remind me.")
	r.turn = fetches(`{"tokens":500}`)
	r.askUntilCompacted("More.")
	r.expectSteps("clear")
	expectIn(t, r.sentText(), `{"id":"`+r.last.BackgroundCalls[0].ID+`","fires_at"`)
}

func TestTheOutcomeThatIsBeingAnsweredOutlastsTheWorkOnIt(t *testing.T) {
	r := newRig(t, 4000, "", "context_window: 4000", orders)
	ids := r.order("lamp")
	turns := 0
	r.turn = func(*llmtest.Request) llmtest.Reply {
		turns++
		if turns > 15 {
			return llmtest.Say("ok")
		}
		return llmtest.Call("fetch", fmt.Sprintf(`{"body":%q}`, words(500)))
	}
	r.deliver("out of stock", ids...)
	if !slices.ContainsFunc(r.compactions, func(c *runner.Compacted) bool { return c.Step == "summarize" }) {
		t.Fatal("nothing was summarized")
	}
	expectIn(t, r.sentText(), `"result":"out of stock"`)
}

func TestOutcomesThatExceedTheWindowAreCutAndKeepTheirIDs(t *testing.T) {
	r := newRig(t, 4000, "", "context_window: 4000", orders)
	ids := r.order("lamp", "desk", "chair")
	r.deliver("first "+words(4000)+" last", ids...)
	r.expectSteps("cut_latest")
	for i, m := range r.sent().Messages[len(r.sent().Messages)-3:] {
		expectIn(t, m.Text, "It is not from the user.", ids[i], "first", "last")
	}
}

func TestAnOldOutcomeIsAToolsResultAndNotTheUsersWords(t *testing.T) {
	start := func(t *testing.T, result string) *rig {
		r := newRig(t, 4000, "", "context_window: 4000", orders)
		r.deliver(result, r.order("lamp")...)
		return r
	}
	t.Run("summarized", func(t *testing.T) {
		r := start(t, "sent as\nPKG-7731")
		r.askUntilCompacted(words(300))
		expectIn(t, r.requests(isSummary)[0].Last().Text, "Tool in the background: order (", "returned: sent as\nPKG-7731")
		_, others, _ := strings.Cut(r.sent().Messages[0].Text, "Other identifiers:")
		expectIn(t, others, " PKG-7731")
	})
	t.Run("cleared", func(t *testing.T) {
		r := start(t, words(2000)+"\nPKG-7731")
		r.askUntilCompacted(words(100))
		r.expectSteps("clear")
		expectIn(t, r.sentText(), "It is not from the user.\n[Cleared to save room", " PKG-7731")
	})
}

func TestPromptsInARowStayWordForWordWhileTheyHaveRoom(t *testing.T) {
	unanswered := func(text string) *llm.Message { return &llm.Message{Role: llm.RoleUser, Text: text} }
	const keepsNothing = "config: {compaction: {keep_recent: 0}}"
	r := newRig(t, 4000, keepsNothing, "context_window: 4000", "")
	r.seed(append(chat(10, 300), unanswered("Too long. "+words(5000)), unanswered("First."), unanswered("Second."))...)
	r.ask("Third.")
	r.expectSteps("summarize")
	var texts []string
	for _, m := range r.sent().Messages[1:] {
		texts = append(texts, m.Text)
	}
	if !slices.Equal(texts, []string{"First.", "Second.", "Third."}) {
		t.Errorf("after the summary come %.200q", texts)
	}
}

func TestAPromptThatWasAnsweredByTheOutputToolIsHistory(t *testing.T) {
	r := newRig(t, 4000, "config: {compaction: {keep_recent: 0}}", "context_window: 4000", "  - {type: output, config: {schema: {type: object}}}\n")
	r.turn = func(*llmtest.Request) llmtest.Reply { return llmtest.Call("final_output", "{}") }
	r.askUntilCompacted(words(300))
	if n := len(r.sent().Messages); n != 2 {
		t.Errorf("%d messages were sent, want a summary and the prompt", n)
	}
}
