package knowledge_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers/knowledge"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

var pets = files{"kb/cats": "A cat purrs.", "kb/dogs": "A dog chases a cat, a cat and a cat.", "kb/fish": "Fish swim."}

// A host embeds by topic, and reranks by whether a text purrs.
type host struct {
	url      string
	status   atomic.Int32 // of every reply, unless 0
	embedded atomic.Int32
}

func serveModels(t *testing.T) *host {
	h := new(host)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var req struct{ Input, Documents []string }
		if err := json.NewDecoder(r.Body).Decode(&req); err != nil || h.status.Load() != 0 {
			http.Error(w, `{"error": {"message": "refused"}}`, max(http.StatusBadRequest, int(h.status.Load())))
			return
		}
		var items []any
		for i, text := range req.Input {
			h.embedded.Add(1)
			items = append(items, map[string]any{"index": i, "embedding": []int{
				strings.Count(text, "Fish") + strings.Count(text, "trout"), strings.Count(text, "cat"),
			}})
		}
		for i, text := range req.Documents {
			items = append(items, map[string]any{"index": i, "relevance_score": strings.Count(text, "purrs")})
		}
		fmt.Fprint(w, marshal(map[string]any{"data": items}))
	}))
	t.Cleanup(server.Close)
	h.url = server.URL
	return h
}

func modelLayer(name, model, url string) string {
	return fmt.Sprintf("- {name: %s, type: model, config: {provider: openai, model: %q, base_url: %q, retries: 0}}\n", name, model, url)
}

func TestAnEmbedderFindsByMeaningAndIsPaidOncePerModel(t *testing.T) {
	d, h := newDesk(t, pets), serveModels(t)
	for _, step := range []struct {
		model string
		texts int32
	}{{"small", 4}, {"small", 1}, {"large", 4}} {
		plan := d.plan(modelLayer("e", step.model, h.url) + "- {type: knowledge, deps: {embedder: e}, config: {paths: kb, min_score: 0.5}}")
		d.equal([]string{"kb/fish"}, sourcesOf(d.search(plan, knowledge.Request{Query: "trout"})))
		d.equal(step.texts, h.embedded.Swap(0))
	}
}

func TestARerankerOrdersAndItsFailureOnlyWarns(t *testing.T) {
	d, h := newDesk(t, pets), serveModels(t)
	plan := d.plan(modelLayer("r", "m", h.url) + "- {type: knowledge, deps: {reranker: r}, config: {paths: kb, min_score: 0.5}}")
	d.equal([]string{"kb/cats"}, sourcesOf(d.search(plan, knowledge.Request{Query: "dog cat", TopK: 1})))
	d.equal([]string{"kb/cats"}, sourcesOf(d.search(plan, knowledge.Request{Query: "dog cat"})))

	h.status.Store(http.StatusServiceUnavailable)
	found := d.search(plan, knowledge.Request{Query: "dog cat"})
	d.equal([]string{"kb/dogs", "kb/cats"}, sourcesOf(found))
	if len(found.Warnings) != 1 || !strings.Contains(found.Warnings[0], "the reranker failed") {
		t.Errorf("warnings: %q", found.Warnings)
	}
}

func TestAnEmbeddersFailureKeepsItsCode(t *testing.T) {
	d, h := newDesk(t, pets, llmtest.Call("knowledge_search", `{"query": "cat"}`), llmtest.Say("Sorry.")), serveModels(t)
	h.status.Store(http.StatusUnauthorized)
	rest := modelLayer("e", "m", h.url) + "- {type: knowledge, deps: {embedder: e}, config: {paths: kb, mode: %s}}"
	result, _ := runner.Run(t.Context(), d.plan(fmt.Sprintf(rest, "prompt")), runner.Request{Prompt: "cat"})
	d.equal(llm.CodeAuth, result.Error.Code)

	d.run(d.plan(fmt.Sprintf(rest, "tool")), runner.Request{Prompt: "cat"})
	if told := d.lastSent(1); !strings.Contains(told, "auth: ") {
		t.Errorf("the model was told %q", told)
	}
}

func TestARetrieverIsScopedBoundedAndKeepsItsCode(t *testing.T) {
	d := newDesk(t, nil)
	var asked knowledge.Query
	d.types = []compositor.Type{knowledge.RetrieverType("store", knowledge.RetrieverFunc(func(_ context.Context, q knowledge.Query) ([]knowledge.Hit, error) {
		if asked = q; q.Text == "fail" {
			return nil, &runner.Error{Code: llm.CodeRateLimit, Reason: "busy", Message: "try later"}
		}
		return []knowledge.Hit{{Source: "a", Score: 1, Text: strings.Repeat("é", 5000)}, {Source: "weak"}, {Source: "extra", Score: 1}}, nil
	}))}
	plan := d.plan("- type: store\n- {type: knowledge, deps: {retriever: store}, config: {scope: eu/, top_k: 2, min_score: 0.5}}")

	want := []knowledge.Hit{{Layer: "knowledge", Source: "a", Score: 1, Text: strings.Repeat("é", 1999) + "…"}}
	d.equal(want, d.search(plan, knowledge.Request{Query: "x"}).Hits)
	d.equal(knowledge.Query{Text: "x", Scope: "eu", Limit: 2}, asked)
	result, _ := runner.Run(t.Context(), plan, runner.Request{Prompt: "fail"})
	d.equal([]string{"rate_limit", "busy"}, []string{string(result.Error.Code), result.Error.Reason})
}
