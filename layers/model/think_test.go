package model

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/shopspring/decimal"

	"github.com/compose/compose/llm"
)

func TestThinkTagsAreStrippedWhereverTheyAreCut(t *testing.T) {
	for _, tt := range []struct{ in, text, reasoning, streamed string }{
		{"<think>\nr</think>\n\na <b> <", "a <b> <", "r", "a <b> <"},
		{"a<think>r<</think> b<think>s</think>", "a b", "r<s", "a b"},
		{"<think>never closed</thi", "", "never closed</thi", ""},
		{"a <thinking> b", "a <thinking> b", "", "a <thinking> b"},
		{"r</think>\na", "a", "r", "r\na"},
	} {
		for size := 1; size <= len(tt.in); size++ {
			m := llm.ModelFunc(func(_ context.Context, _ *llm.Request, stream func(llm.Delta)) (*llm.Response, error) {
				for piece := range slices.Chunk([]byte(tt.in), size) {
					stream(llm.Delta{Text: string(piece)})
				}
				return &llm.Response{Message: llm.Message{Text: tt.in}}, nil
			})
			var streamed strings.Builder
			resp, _ := withoutThinking(t.Context(), m, nil, func(d llm.Delta) { streamed.WriteString(d.Text) })
			if resp.Message.Text != tt.text || resp.Message.Reasoning != tt.reasoning || streamed.String() != tt.streamed {
				t.Errorf("%q in pieces of %d: streamed %q, got %+v", tt.in, size, streamed.String(), resp.Message)
			}
		}
	}
}

func TestCacheWritesAndUncountedReasoningArePriced(t *testing.T) {
	price := &Price{Input: decimal.New(1, 0), CacheWrite: new(decimal.New(10, 0)), Output: decimal.New(100, 0)}
	resp := &llm.Response{Usage: llm.Usage{InputTokens: 6, CachedInputTokens: 1, OutputTokens: 1}, CacheWriteTokens: 2, UncountedTokens: 4}
	statedTariff(price).charge(resp)
	if resp.Usage.Cost.String() != "0.000524" {
		t.Errorf("got %s", resp.Usage.Cost)
	}
}
