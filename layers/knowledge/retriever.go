package knowledge

import (
	"context"

	"github.com/compose/compose/compositor"
)

// A Retriever searches a store of documents. It must be safe for concurrent use.
type Retriever interface {
	// Retrieve returns the best hits first. The layer calls it for each search, uses at most
	// Query.Limit hits, and does not change the slice.
	//
	// An error in the search for a prompt fails the run. One in a search that was made as a tool
	// call is that call's error. The code of a [runner.Error] or an [llm.Error] is kept.
	Retrieve(ctx context.Context, query Query) ([]Hit, error)
}

// RetrieverFunc makes a [Retriever] of a function.
type RetrieverFunc func(ctx context.Context, query Query) ([]Hit, error)

// Retrieve calls f.
func (f RetrieverFunc) Retrieve(ctx context.Context, query Query) ([]Hit, error) {
	return f(ctx, query)
}

// A Query is what a [Retriever] is asked.
type Query struct {
	Text string
	// Scope, unless empty, is the part of the store that the hits must come
	// from: names joined by slashes, none of them empty, "." or "..".
	Scope string
	Limit int // the most hits wanted
}

// A Hit is a passage that a search found. Only Source and Text are required.
type Hit struct {
	Layer   string  `json:"layer"`           // set by the search
	Source  string  `json:"source"`          // its file, from the spec's folder
	Lines   [2]int  `json:"lines,omitzero"`  // the first and the last
	Page    int     `json:"page,omitempty"`  // in a PDF, which has no lines
	Place   string  `json:"place,omitempty"` // a heading, slide, sheet or cell, in another file that has none
	ID      string  `json:"id,omitempty"`    // of its document, in a file of many
	Heading string  `json:"heading,omitempty"`
	Score   float64 `json:"score"`
	// Similarity is the embedder's cosine between the query and the text.
	Similarity float64 `json:"similarity,omitempty"`
	Text       string  `json:"text"`
}

// RetrieverType returns a layer type with no config, whose layers fill the
// retriever slot with r. The layers of any type whose value is a [Retriever] fit
// that slot too.
func RetrieverType(name string, r Retriever) compositor.Type {
	return compositor.Define(
		compositor.Type{Name: name, Doc: "A store that a knowledge layer can search."},
		// The wrapper hides any Close method: r stays its owner's to close.
		func(*compositor.Build, *struct{}) (RetrieverFunc, error) { return r.Retrieve, nil },
	)
}
