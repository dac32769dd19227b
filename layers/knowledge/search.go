package knowledge

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/meter"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/knowledge/internal/index"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

const (
	maxQueryChars = 1500
	maxTopK       = 10_000
	// rerankDepth is the fewest candidates that a reranker is given to choose from.
	rerankDepth = 20
)

// A Request is a search outside a run.
type Request struct {
	Query  string
	Inputs map[string]any // those that a scope refers to
	// TopK, if positive, replaces the layers' top_k and lifts the bound on the
	// passages' total size.
	TopK int
}

// Found is the outcome of [Search].
type Found struct {
	Hits     []Hit    `json:"hits"`
	Warnings []string `json:"warnings,omitempty"`
	// Usage is that of the calls for embeddings and rankings, with those of any
	// indexing that the search caused.
	Usage llm.Usage `json:"retrieval_usage,omitzero"`
}

// Search returns the passages that a plan's knowledge layers would give the
// model for a query. Its error is a [*runner.Error].
func Search(ctx context.Context, plan *compositor.Plan, req Request) (*Found, error) {
	layers := layersOf(plan)
	switch {
	case layers == nil:
		return nil, runner.Errorf(runner.CodeInvalidRequest, "the spec has no knowledge layer")
	case strings.TrimSpace(req.Query) == "":
		return nil, runner.Errorf(runner.CodeInvalidRequest, "the query is blank")
	case req.TopK > maxTopK:
		return nil, runner.Errorf(runner.CodeInvalidRequest, "a search gives at most %d hits", maxTopK)
	}
	inputs := req.Inputs
	if len(inputs) > 0 || slices.ContainsFunc(layers, func(l *layer) bool { return l.config.Scope.Refs() != nil }) {
		var err error
		inputs, err = plan.Inputs.Bind(inputs)
		if err != nil {
			return nil, runner.Errorf(runner.CodeInvalidRequest, "%w", err)
		}
	}
	found := new(Found)
	s := search{query: req.Query, inputs: inputs, secrets: plan.Secrets, topK: req.TopK, warn: func(message string) {
		found.Warnings = append(found.Warnings, secret.Set(plan.Secrets).Redact(message))
	}}
	metered, used := meter.Start[llm.Usage](ctx)
	hits, err := s.across(metered, layers)
	if err != nil {
		return nil, redact(plan, err)
	}
	found.Hits = hits
	found.Usage = used.Total()
	if req.TopK <= 0 {
		found.Hits = withinBudget(hits)
	}
	return found, nil
}

// redact does outside a run what the runner does for errors within one.
func redact(plan *compositor.Plan, err error) error {
	coded := runner.AsError(err)
	clean := secret.Set(plan.Secrets).Redact(coded.Message)
	if clean != coded.Message {
		return &runner.Error{Code: coded.Code, Reason: coded.Reason, Message: clean}
	}
	return coded
}

// A search is one query, put to one layer or several.
type search struct {
	query   string
	inputs  map[string]any
	secrets secret.Set
	topK    int  // 0 for the layers' own
	whole   bool // passages are not cut for a model's sake
	warn    func(message string)
}

// across merges the layers' hits. Their scores have no common scale, so they
// take turns: each layer's best, then each one's second, and so on.
func (s search) across(ctx context.Context, layers []*layer) ([]Hit, error) {
	s.query = shorten(s.query)
	type ranked struct {
		Hit
		rank int
	}
	var all []ranked
	overall := 0
	for _, l := range layers {
		limit := l.config.TopK
		if s.topK > 0 {
			limit = s.topK
		}
		hits, err := s.within(ctx, l, limit)
		if err != nil {
			return nil, fmt.Errorf("layer %q: %w", l.name, err)
		}
		for rank, hit := range hits {
			all = append(all, ranked{hit, rank})
		}
		overall = max(overall, limit)
	}
	slices.SortStableFunc(all, func(a, b ranked) int { return cmp.Or(a.rank-b.rank, cmp.Compare(b.Score, a.Score)) })

	merged := []Hit{}
	seen := map[identity]bool{}
	for _, r := range all {
		if id := identify(r.Hit); !seen[id] && len(merged) < overall {
			merged = append(merged, r.Hit)
			seen[id] = true
		}
	}
	return merged, nil
}

// shorten keeps both ends of a long query: the question usually stands before
// or after whatever was pasted.
func shorten(query string) string {
	if text.Head(query, maxQueryChars) == query {
		return query
	}
	return text.Head(query, maxQueryChars/2) + "\n" + text.Tail(query, maxQueryChars/2)
}

// within returns one layer's best hits.
func (s search) within(ctx context.Context, l *layer, limit int) ([]Hit, error) {
	scope, err := l.scope(s.inputs)
	if err != nil {
		return nil, err
	}
	query := Query{Text: s.query, Scope: scope, Limit: limit}
	if l.reranker != nil {
		query.Limit = max(rerankDepth, 2*limit)
	}
	var hits []Hit
	if l.files != nil {
		hits, err = l.searchFiles(ctx, query, s.warn)
	} else {
		hits, err = l.retriever.Retrieve(ctx, query)
	}
	if err != nil {
		return nil, err
	}
	hits = slices.Clone(hits[:min(len(hits), query.Limit)]) // a retriever may keep its slice
	for i := range hits {
		hit := &hits[i]
		hit.Layer = l.name
		for _, field := range []*string{&hit.Source, &hit.Place, &hit.ID, &hit.Heading, &hit.Text} {
			*field = s.secrets.Redact(*field)
		}
		hit.Text = text.Clean(hit.Text)
		if !s.whole {
			hit.Text = clip(hit.Text, maxHitChars)
		}
	}

	floor := l.config.MinScore
	if l.reranker != nil && len(hits) > 0 {
		err := s.rerank(ctx, l, hits)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if err != nil {
			s.warn(fmt.Sprintf("layer %q: the reranker failed, so the passages are in the search's own order and min_score is not applied: %v", l.name, err))
			floor = nil
		}
	} else if l.files != nil {
		floor = nil // the index has held the cosine to it
	}
	hits = slices.DeleteFunc(hits, func(hit Hit) bool { return floor != nil && hit.Score < *floor })
	return hits[:min(len(hits), limit)], nil
}

// rerank scores and sorts the hits anew, or leaves them as they are.
func (s search) rerank(ctx context.Context, l *layer, hits []Hit) error {
	documents := make([]string, len(hits))
	for i, hit := range hits {
		documents[i] = index.WithHeading(hit.Heading, clip(hit.Text, maxHitChars))
	}
	scores, err := l.reranker.Rerank(ctx, s.query, documents)
	if err != nil {
		return err
	}
	if len(scores) != len(hits) {
		return fmt.Errorf("it gave %d scores for %d passages", len(scores), len(hits))
	}
	for i := range hits {
		hits[i].Score = scores[i]
	}
	slices.SortStableFunc(hits, func(a, b Hit) int { return cmp.Compare(b.Score, a.Score) })
	return nil
}
