package llm

import "context"

// An Embedder turns texts into vectors. It must be safe for concurrent use.
type Embedder interface {
	// Embed returns a vector for each text, in order.
	Embed(ctx context.Context, texts []string) ([][]float32, error)
}

// A Reranker judges how well documents answer a query. It must be safe for
// concurrent use.
type Reranker interface {
	// Rerank returns a score for each document, in order. Higher is better.
	Rerank(ctx context.Context, query string, documents []string) ([]float64, error)
}
