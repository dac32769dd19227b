package openai_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/openai"
	"github.com/compose/compose/llm/provider"
)

func TestEmbedAndRerank(t *testing.T) {
	for _, tt := range []struct {
		path, reply string
		want        any // the result, or words of the error
	}{
		{"/embeddings", `{"data":[{"index":1,"embedding":[2]},{"index":0,"embedding":[1]}]}`, [][]float32{{1}, {2}}},
		{"/embeddings", `{"data":[{"embedding":[1]},{"embedding":[2]}]}`, [][]float32{{1}, {2}}},
		{"/embeddings", `{"data":[{"embedding":[1]}]}`, "1 vectors"},
		{"/embeddings", `{"data":[{"embedding":[1]},{"embedding":[1,2]}]}`, "1 vectors"},
		{"/embeddings", `{"error":"no such model"}`, "no such model"},
		{"/rerank", `{"results":[{"index":1,"relevance_score":0.9},{"index":0,"relevance_score":-2}]}`, []float64{-2, 0.9}},
		{"/rerank", `[{"index":0,"score":1},{"index":1,"score":0}]`, []float64{1, 0}},
		{"/rerank", `{"data":[{"index":0,"score":1},{"index":7,"score":1}]}`, "no score for document 2"},
		{"/rerank", `{"error":"no such model"}`, "no such model"},
	} {
		s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if r.URL.Path != tt.path || r.Header.Get("Authorization") != "Bearer k" || !strings.Contains(string(body), `["a","b"]`) {
				t.Errorf("got %s %v %s", r.URL, r.Header, body)
			}
			_, _ = io.WriteString(w, tt.reply)
		}))
		t.Cleanup(s.Close)
		m, err := openai.Chat().New(provider.Config{Model: "m", BaseURL: s.URL, APIKey: "k"})
		if err != nil {
			t.Fatal(err)
		}
		var got any
		if tt.path == "/rerank" {
			got, err = m.(llm.Reranker).Rerank(t.Context(), "q", []string{"a", "b"})
		} else {
			got, err = m.(llm.Embedder).Embed(t.Context(), []string{"a", "b"})
		}
		if words, ok := tt.want.(string); ok && (err == nil || !strings.Contains(err.Error(), words)) || !ok && !cmp.Equal(got, tt.want) {
			t.Errorf("%s: got %v, %v; want %v", tt.reply, got, err, tt.want)
		}
	}
}

func TestASilentEmbedderIsGivenUp(t *testing.T) {
	s := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	defer s.Close()
	m, err := openai.Chat().New(provider.Config{Model: "m", BaseURL: s.URL, StallTimeout: 20 * time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := m.(llm.Embedder).Embed(t.Context(), []string{"a"}); err == nil || !strings.Contains(err.Error(), "nothing came for 20ms") {
		t.Errorf("got %v", err)
	}
}
