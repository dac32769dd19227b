package llm

import "context"

// An Embedder turns texts into vectors. It must be safe for concurrent use.
type Embedder interface {
	// Embed returns a vector for each text, in order. A knowledge layer calls it for passages
	// while it indexes them, and for each query. If an [*Error] refuses the request, the layer
	// may try again with fewer or shorter texts. An error that remains fails the indexing or the
	// search.
	Embed(ctx context.Context, texts []string) ([][]float32, error)
}

// A Reranker judges how well documents answer a query. It must be safe for
// concurrent use.
type Reranker interface {
	// Rerank returns a score for each document, in order. Higher is better. A knowledge layer
	// calls it after each search that has found something. An error does not fail the search:
	// the layer warns, and keeps the passages in the order in which it found them.
	Rerank(ctx context.Context, query string, documents []string) ([]float64, error)
}
