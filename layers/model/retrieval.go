package model

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/meter"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/spec"
)

// checkRetrievers reports each model that is bound for a service which its
// provider lacks.
func checkRetrievers(plan *compositor.Plan, c *spec.Checker) {
	services := map[reflect.Type]string{
		reflect.TypeFor[llm.Embedder](): "embeddings",
		reflect.TypeFor[llm.Reranker](): "reranking",
	}
	for _, user := range plan.Layers {
		if user.Type == nil {
			continue
		}
		for _, slot := range user.Type.Slots {
			dep := user.Deps[slot.Name]
			service, isRetrieval := services[slot.Accepts]
			if dep == nil || !isRetrieval {
				continue
			}
			// A script may stand in for any model, as it does in an offline test.
			m, isModel := dep.Value.(*layer)
			if !isModel || m.model == nil || m.info.Provider == scriptProvider {
				continue
			}
			if !reflect.TypeOf(m.model).Implements(slot.Accepts) {
				c.Errorf(user.At("deps", slot.Name), "%s has no API for %s; bind a model of another provider", m.endpoint, service)
			}
		}
	}
}

// BatchSize returns the config's batch_size, or 0. A knowledge layer indexes in
// batches of that size.
func (l *layer) BatchSize() int { return l.batchSize }

// Embed has no fallback: another model's vectors would not compare.
func (l *layer) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	var vectors [][]float32
	for batch := range slices.Chunk(texts, cmp.Or(l.batchSize, len(texts), 1)) {
		embedded, err := callWithRetries(ctx, l.endpoint, "embeddings", func(ctx context.Context, m llm.Embedder) ([][]float32, error) {
			return m.Embed(ctx, batch)
		})
		if err != nil {
			return nil, err
		}
		vectors = append(vectors, embedded...)
	}
	return vectors, nil
}

// Rerank has no fallback: another model's scores would be on another scale.
func (l *layer) Rerank(ctx context.Context, query string, documents []string) ([]float64, error) {
	return callWithRetries(ctx, l.endpoint, "reranking", func(ctx context.Context, m llm.Reranker) ([]float64, error) {
		return m.Rerank(ctx, query, documents)
	})
}

// callWithRetries calls the endpoint's model as an M, with retries. It reports the call's
// usage and cost to the meter of ctx.
func callWithRetries[M, T any](ctx context.Context, e *endpoint, service string, call func(context.Context, M) (T, error)) (T, error) {
	var none T
	if e.unusable != nil {
		return none, e.explain(e.unusable)
	}
	m, ok := e.model.(M)
	if !ok {
		return none, e.explain(&llm.Error{Code: llm.CodeModelError, Message: "this provider has no API for " + service})
	}

	call = keyedCall(e, call)
	metered, used := meter.Start[llm.Usage](ctx)
	retries := retrier{endpoint: e}
	result, err := call(metered, m)
	for err != nil && retries.wait(ctx, err) {
		result, err = call(metered, m)
	}

	// A reply that was of no use may still have been charged for.
	charged := llm.Response{Usage: used.Total()}
	if err == nil || charged.Usage.InputTokens > 0 {
		charged.Usage.Requests = 1
		e.price.charge(&charged)
		meter.Add(ctx, charged.Usage)
	}
	return result, e.outcome(ctx, err)
}
