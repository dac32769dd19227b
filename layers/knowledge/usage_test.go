package knowledge_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/shopspring/decimal"

	"github.com/compose/compose/layers/knowledge"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

// A billingHost counts 100 tokens for each text, and takes at most 10 texts to embed.
type billingHost struct {
	url   string
	mu    sync.Mutex
	sizes []int // of the requests for embeddings
}

func serveBilling(t *testing.T) *billingHost {
	h := new(billingHost)
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	h.url = server.URL
	return h
}

func (h *billingHost) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var req struct{ Input, Documents []string }
	_ = json.NewDecoder(r.Body).Decode(&req)
	var items []any
	for i := range len(req.Input) + len(req.Documents) {
		items = append(items, map[string]any{"index": i, "embedding": []int{1, i}, "relevance_score": 1})
	}
	usage := map[string]int{"total_tokens": 100 * len(req.Documents)}
	if req.Input != nil {
		usage = map[string]int{"prompt_tokens": 100 * len(req.Input)}
		h.mu.Lock()
		h.sizes = append(h.sizes, len(req.Input))
		h.mu.Unlock()
	}
	if len(req.Input) > 10 {
		http.Error(w, `{"message": "批量过大"}`, http.StatusBadRequest)
		return
	}
	fmt.Fprint(w, marshal(map[string]any{"data": items, "usage": usage}))
}

// layers is a knowledge layer with an embedder at 1 USD a million tokens, and a
// reranker at 2.
func (h *billingHost) layers(mode, embedderKeys string) string {
	return fmt.Sprintf(`- {name: e, type: model, config: {provider: openai, model: e, base_url: %[1]q, price: {input: 1, output: 0}, %[3]s}}
- {name: r, type: model, config: {provider: openai, model: r, base_url: %[1]q, price: {input: 2, output: 0}}}
- {type: knowledge, deps: {embedder: e, reranker: r}, config: {paths: kb, mode: %[2]s}}
`, h.url, mode, embedderKeys)
}

func wantUsage(t *testing.T, got llm.Usage, requests, tokens int, cost string) {
	t.Helper()
	want := llm.Usage{Requests: requests, InputTokens: tokens, Cost: new(decimal.RequireFromString(cost)), Currency: "USD"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("usage (-want +got):\n%s", diff)
	}
}

func TestARunReportsRetrievalApartFromItsAnswers(t *testing.T) {
	for mode, replies := range map[string][]llmtest.Reply{
		"prompt": {llmtest.Say("ok")},
		"tool":   {llmtest.Call("knowledge_search", `{"query": "cat"}`), llmtest.Say("ok")},
	} {
		t.Run(mode, func(t *testing.T) {
			d := newDesk(t, pets, replies...)
			result := d.run(d.plan(serveBilling(t).layers(mode, "")), runner.Request{Prompt: "cat"})
			// Three chunks and the query are embedded, and three chunks are ranked.
			wantUsage(t, result.RetrievalUsage, 3, 700, "0.001")
			if result.Usage.Requests != len(replies) || result.Usage.Cost != nil {
				t.Errorf("the answers used %+v", result.Usage)
			}
		})
	}
}

func TestIndexAndSearchEachReportTheirOwnUsage(t *testing.T) {
	plan := newDesk(t, pets).plan(serveBilling(t).layers("prompt", ""))
	indexed, err := knowledge.Index(t.Context(), plan)
	if err != nil {
		t.Fatal(err)
	}
	wantUsage(t, indexed[0].Usage, 1, 300, "0.0003")

	found, err := knowledge.Search(t.Context(), plan, knowledge.Request{Query: "cat"})
	if err != nil {
		t.Fatal(err)
	}
	wantUsage(t, found.Usage, 2, 400, "0.0007")
}

func TestIndexingKeepsToTheBatchSizeThatIsSetOrFound(t *testing.T) {
	notes := files{}
	for i := range 40 {
		notes[fmt.Sprint("kb/", i)] = fmt.Sprint("Note ", i)
	}
	for keys, want := range map[string][]int{
		"":               {32, 16, 8, 8, 8, 8, 8},
		"batch_size: 10": {10, 10, 10, 10},
		"batch_size: 40": {40, 20, 10, 10, 10, 10},
	} {
		h := serveBilling(t)
		indexed, err := knowledge.Index(t.Context(), newDesk(t, notes).plan(h.layers("prompt", keys)))
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, h.sizes); diff != "" || indexed[0].Usage.InputTokens != 4000 {
			t.Errorf("%q: %d tokens, sizes (-want +got):\n%s", keys, indexed[0].Usage.InputTokens, diff)
		}
	}
}
