package index

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/compose/compose/llm"
)

// picky refuses a batch of more than most texts, and any text of over 150 bytes.
// A text's vector has its length at the front.
type picky struct {
	most    int
	refusal *llm.Error
	sizes   []int
}

func (e *picky) Embed(_ context.Context, texts []string) ([][]float32, error) {
	e.sizes = append(e.sizes, len(texts))
	if len(texts) > e.most {
		return nil, e.refusal
	}
	var vectors [][]float32
	for _, text := range texts {
		if len(text) > 150 {
			return nil, &llm.Error{Code: llm.CodeContextOverflow, Status: 400}
		}
		vectors = append(vectors, []float32{float32(len(text)), 1})
	}
	return vectors, nil
}

func textsOfRisingLength(n int) []string {
	texts := make([]string, n)
	for i := range texts {
		texts[i] = strings.Repeat("a", i)
	}
	return texts
}

func TestARefusedBatchIsSplitAndItsSizeRemembered(t *testing.T) {
	halved := []int{32, 16, 8, 8, 8, 8, 8, 8, 8, 8}
	for name, test := range map[string]struct {
		refusal llm.Error
		want    []int
	}{
		"400":                    {llm.Error{Code: llm.CodeModelError, Status: 400}, halved},
		"413":                    {llm.Error{Code: llm.CodeContextOverflow, Status: 413}, halved},
		"over a minute's tokens": {llm.Error{Code: llm.CodeRateLimit, Status: 413}, halved},
		"500":                    {llm.Error{Code: llm.CodeModelError, Status: 500, Retryable: true}, []int{32, 1, 16, 1, 8, 8, 8, 8, 8, 8, 8, 8}},
	} {
		t.Run(name, func(t *testing.T) {
			embedder := &picky{most: 10, refusal: &test.refusal}
			x := &Index{options: Options{Embedder: embedder}}
			vectors, err := x.embed(t.Context(), textsOfRisingLength(64))
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(test.want, embedder.sizes); diff != "" {
				t.Errorf("sizes (-want +got):\n%s", diff)
			}
			for i, v := range vectors {
				if !slices.Equal(v, unit([]float32{float32(i), 1})) {
					t.Errorf("text %d has the vector %v", i, v)
				}
			}
		})
	}
}

func TestOneLongTextDoesNotShrinkLaterBatches(t *testing.T) {
	x := &Index{options: Options{Embedder: &picky{most: 100}}}
	texts := textsOfRisingLength(32)
	texts[21] = strings.Repeat("a", 300)
	vectors, err := x.embed(t.Context(), texts)
	if err != nil || len(vectors) != 32 || x.batchSize() != 32 {
		t.Errorf("got %d vectors, batches of %d and the error %v", len(vectors), x.batchSize(), err)
	}
}

func TestAFailureThatNoSizeMendsEndsSoon(t *testing.T) {
	for name, test := range map[string]struct {
		refusal llm.Error
		want    []int
	}{
		"wrong key":   {llm.Error{Code: llm.CodeAuth, Status: 401}, []int{32}},
		"wrong model": {llm.Error{Code: llm.CodeModelError, Status: 404}, []int{32}},
		"rate limit":  {llm.Error{Code: llm.CodeRateLimit, Status: 429, Retryable: true}, []int{32}},
		"no server":   {llm.Error{Code: llm.CodeModelError, Retryable: true}, []int{32}},
		"outage":      {llm.Error{Code: llm.CodeModelError, Status: 503, Retryable: true}, []int{32, 1}},
		"bad request": {llm.Error{Code: llm.CodeModelError, Status: 400}, []int{32, 16, 8, 4, 2, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			embedder := &picky{refusal: &test.refusal}
			x := &Index{options: Options{Embedder: embedder}}
			_, err := x.embed(t.Context(), textsOfRisingLength(64))
			if !errors.Is(err, &test.refusal) || x.batchSize() != 32 {
				t.Errorf("got batches of %d and the error %v", x.batchSize(), err)
			}
			if diff := cmp.Diff(test.want, embedder.sizes); diff != "" {
				t.Errorf("sizes (-want +got):\n%s", diff)
			}
		})
	}
}
