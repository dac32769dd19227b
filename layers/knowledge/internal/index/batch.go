package index

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"unicode/utf8"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
)

const (
	// embedBatch texts are embedded at a time, unless the options say otherwise.
	embedBatch = 32
	// No model's window is too small for minEmbedChars.
	minEmbedChars = 100
)

// batchSize returns how many texts to send the embedder at once.
func (x *Index) batchSize() int {
	return cmp.Or(int(x.batchLimit.Load()), x.options.BatchSize, embedBatch)
}

// embed returns a unit vector for each text.
func (x *Index) embed(ctx context.Context, texts []string) ([]vector, error) {
	raw, _, err := x.embedInParts(ctx, texts, x.batchSize())
	if err != nil {
		return nil, fmt.Errorf("embedder: %w", err)
	}
	vectors := make([]vector, len(raw))
	for i, v := range raw {
		if len(v) == 0 || len(v) != len(raw[0]) {
			return nil, errors.New("embedder: got an empty vector, or vectors of different sizes")
		}
		vectors[i] = unit(v)
	}
	return vectors, nil
}

// embedInParts embeds texts in parts of at most size, and reports whether the
// embedder refused any part.
//
// Servers word a limit on the number of texts in many ways, so the wording is
// not read. A refused part is halved instead. If both halves then pass as they
// are, no text was at fault, and their size becomes the limit.
func (x *Index) embedInParts(ctx context.Context, texts []string, size int) (vectors [][]float32, refused bool, err error) {
	for len(texts) > 0 {
		part := texts[:min(len(texts), size, x.batchSize())]
		texts = texts[len(part):]

		embedded, err := x.embedOnce(ctx, part)
		if err != nil {
			refused = true
			embedded, err = x.embedRefused(ctx, part, err)
		}
		if err != nil {
			return nil, true, err
		}
		vectors = append(vectors, embedded...)
	}
	return vectors, refused, nil
}

// embedRefused embeds texts that the embedder has just refused, if fewer or
// shorter ones pass. Otherwise it returns the refusal.
func (x *Index) embedRefused(ctx context.Context, texts []string, refusal error) ([][]float32, error) {
	failure, ok := errors.AsType[*llm.Error](refusal)
	if !ok || !mayBeTooMuch(failure) {
		return nil, refusal
	}
	if len(texts) == 1 {
		chars := utf8.RuneCountInString(texts[0])
		if failure.Code != llm.CodeContextOverflow || chars <= minEmbedChars {
			return nil, refusal
		}
		vectors, _, err := x.embedInParts(ctx, []string{text.Head(texts[0], chars*2/3)}, 1)
		return vectors, err
	}

	// A 5xx is more often an outage than a limit. One text tells which, where
	// halving would sit through the retries at every size.
	if failure.Retryable {
		_, err := x.embedOnce(ctx, texts[:1])
		if err != nil {
			return nil, refusal
		}
	}

	half := (len(texts) + 1) / 2
	vectors, refusedAgain, err := x.embedInParts(ctx, texts, half)
	if err == nil && !refusedAgain {
		x.batchLimit.Store(int64(half))
	}
	return vectors, err
}

// mayBeTooMuch reports whether a smaller request might not fail in this way.
func mayBeTooMuch(failure *llm.Error) bool {
	switch failure.Code {
	case llm.CodeContextOverflow:
		return true
	case llm.CodeRateLimit:
		return !failure.Retryable // it is over the allowance of a whole minute
	case llm.CodeModelError:
		return failure.Status != 0 && failure.Status != http.StatusNotFound
	}
	return false
}

func (x *Index) embedOnce(ctx context.Context, texts []string) ([][]float32, error) {
	vectors, err := x.options.Embedder.Embed(ctx, texts)
	if err == nil && len(vectors) != len(texts) {
		return nil, fmt.Errorf("got %d vectors for %d texts", len(vectors), len(texts))
	}
	return vectors, err
}
