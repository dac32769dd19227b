package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	goopenai "github.com/sashabaranov/go-openai"
	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/meter"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/internal/wire"
)

// A model is a client at a host that may also embed and rerank.
type model struct{ *wire.Client }

// Embed calls the embeddings API, once for all the texts.
func (m model) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	if len(texts) == 0 {
		return nil, nil
	}
	body, err := m.post(ctx, "embeddings", goopenai.EmbeddingRequest{
		Input: texts, Model: goopenai.EmbeddingModel(m.Model), EncodingFormat: goopenai.EmbeddingEncodingFormatFloat,
	})
	if err != nil {
		return nil, err
	}
	var reply goopenai.EmbeddingResponse
	if json.Unmarshal(body, &reply) != nil || len(reply.Data) == 0 {
		return nil, wire.Failure(http.StatusOK, string(body))
	}
	// Stable, because some hosts leave every index at 0.
	slices.SortStableFunc(reply.Data, func(a, b goopenai.Embedding) int { return a.Index - b.Index })
	var vectors [][]float32
	for _, d := range reply.Data {
		if len(d.Embedding) > 0 && len(d.Embedding) == len(reply.Data[0].Embedding) {
			vectors = append(vectors, d.Embedding)
		}
	}
	if len(vectors) != len(texts) || len(reply.Data) != len(texts) {
		return nil, wire.Broken("bad_reply", fmt.Sprintf("got %d vectors of one length for %d texts", len(vectors), len(texts)))
	}
	return vectors, nil
}

// Rerank calls the rerank API that Cohere, Jina, llama.cpp and vLLM share.
func (m model) Rerank(ctx context.Context, query string, documents []string) ([]float64, error) {
	if len(documents) == 0 {
		return nil, nil
	}
	body, err := m.post(ctx, "rerank", map[string]any{"model": m.Model, "query": query, "documents": documents})
	if err != nil {
		return nil, err
	}
	results := gjson.ParseBytes(body)
	for _, key := range []string{"results", "data"} {
		list := results.Get(key)
		if list.IsArray() {
			results = list
		}
	}
	if !json.Valid(body) || !results.IsArray() {
		return nil, wire.Failure(http.StatusOK, string(body))
	}
	scores := make([]float64, len(documents))
	scored := make([]bool, len(documents))
	for _, result := range results.ForEach {
		score := result.Get("relevance_score")
		if !score.Exists() {
			score = result.Get("score")
		}
		i := result.Get("index").Int()
		if i >= 0 && i < int64(len(scores)) && score.Type == gjson.Number {
			scores[i] = score.Num
			scored[i] = true
		}
	}
	i := slices.Index(scored, false)
	if i >= 0 {
		return nil, wire.Broken("bad_reply", fmt.Sprintf("got no score for document %d of %d", i+1, len(documents)))
	}
	return scores, nil
}

// post sends request, with the extra body laid over it, and returns the reply.
// It reports the reply's usage to the context's meter.
func (m model) post(ctx context.Context, path string, request any) ([]byte, error) {
	body, err := json.Marshal(request)
	if err == nil && len(m.ExtraBody) > 0 {
		body, err = overlay(body, m.ExtraBody)
	}
	if err != nil {
		return nil, err
	}
	reply, err := m.Post(ctx, path, body)
	if err != nil {
		return nil, err
	}
	meter.Add(ctx, retrievalUsage(reply))
	return reply, nil
}

// retrievalUsage reads the usage of a reply with embeddings or a ranking. All of
// its tokens are input, though some hosts give only a total.
func retrievalUsage(reply []byte) llm.Usage {
	usage := gjson.GetBytes(reply, "usage")
	used := llm.Usage{InputTokens: cmp.Or(
		wire.Count(usage.Get("prompt_tokens")),
		wire.Count(usage.Get("input_tokens")),
		wire.Count(usage.Get("total_tokens")),
	)}
	wire.SetCost(&used, usage.Get("cost"), 0)
	return used
}

func overlay(object []byte, extra map[string]json.RawMessage) ([]byte, error) {
	var keys map[string]json.RawMessage
	if err := json.Unmarshal(object, &keys); err != nil {
		return nil, err
	}
	for key, value := range extra {
		keys[key] = value
		if string(value) == "null" {
			delete(keys, key)
		}
	}
	return json.Marshal(keys)
}
