package index

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"

	"github.com/compose/compose/layers/internal/document"
)

// These were chosen on the odd-numbered queries of the Cranfield collection.
const (
	fusionDepth    = 50 // how far down each ranking fusion looks
	fusionDamping  = 20 // the k of reciprocal rank fusion
	feedbackChunks = 3  // the best hits, which steer the second search by meaning
)

// A Query asks for the chunks that best match a text.
type Query struct {
	Text          string
	Scope         string   // a subfolder of each indexed folder, with slashes; empty for all
	Limit         int      // at least 1
	MinSimilarity *float64 // needs an embedder
}

// A Hit is a chunk that a search found.
type Hit struct {
	document.Chunk
	Source     string
	Score      float64 // BM25, or with an embedder the fused score
	Similarity float64 // with an embedder, its cosine with the query
}

// Search returns the best chunks first. No text is an error: it is only ever
// taken as words.
func (x *Index) Search(ctx context.Context, q Query) ([]Hit, error) {
	search := x.searchWords
	if x.options.Embedder != nil {
		search = x.searchBoth
	}
	hits, err := search(ctx, q)
	if err != nil {
		// A cancel ends the transaction, and the next statement reports only that.
		return nil, cmp.Or(ctx.Err(), x.explain(err))
	}
	return hits, nil
}

func (x *Index) searchWords(ctx context.Context, q Query) ([]Hit, error) {
	ranked, err := x.byWords(ctx, q, q.Limit)
	if err != nil {
		return nil, err
	}
	return x.load(ctx, ranked, func(int64) float64 { return 0 })
}

// searchBoth fuses the rankings by words and by meaning. The best hits then
// show what the query is about, and the search by meaning runs again from there.
func (x *Index) searchBoth(ctx context.Context, q Query) ([]Hit, error) {
	embedded, err := x.embed(ctx, []string{q.Text})
	if err != nil {
		return nil, err
	}
	query := embedded[0]
	depth := max(q.Limit, fusionDepth)
	set, err := x.vectorsOfSize(ctx, len(query))
	if err != nil {
		return nil, err
	}
	byWords, err := x.byWords(ctx, q, depth)
	if err != nil {
		return nil, err
	}
	first := fuse(byWords, set.nearest(query, q.prefix(), depth)).top(feedbackChunks)
	ranked := fuse(byWords, set.nearest(set.towards(query, first), q.prefix(), depth))

	similarity := func(id int64) float64 { return set.byID[id].dot(query) }
	if q.MinSimilarity != nil {
		ranked = slices.DeleteFunc(ranked, func(s scored) bool { return similarity(s.id) < *q.MinSimilarity })
	}
	return x.load(ctx, ranked.top(q.Limit), similarity)
}

func (x *Index) vectorsOfSize(ctx context.Context, size int) (*vectorSet, error) {
	for resized := false; ; resized = true {
		set, err := x.vectors(ctx)
		if err != nil || set.size == size || set.size == 0 {
			return set, err
		}
		if resized {
			return nil, errors.New("embedder: the size of its vectors keeps changing")
		}
		if err := x.resize(ctx, size); err != nil {
			return nil, err
		}
	}
}

func (q Query) prefix() string {
	if q.Scope == "" {
		return ""
	}
	return q.Scope + "/"
}

// byWords ranks by BM25. Single ideographs match too much to be tried unless
// whole words find nothing.
func (x *Index) byWords(ctx context.Context, q Query, limit int) (ranking, error) {
	whole := words(q.Text, false)
	ranked, err := x.match(ctx, whole, q.Scope, limit)
	if err != nil || ranked != nil {
		return ranked, err
	}
	if singles := words(q.Text, true); len(singles) > len(whole) {
		return x.match(ctx, singles, q.Scope, limit)
	}
	return nil, nil
}

func (x *Index) load(ctx context.Context, ranked ranking, similarity func(id int64) float64) ([]Hit, error) {
	const query = "SELECT source, record, page, coalesce(place, ''), first_line, last_line, heading, text " +
		"FROM chunks c JOIN files f ON f.id = file LEFT JOIN places ON chunk = c.id WHERE c.id = ?"
	statement, err := x.db.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer statement.Close()
	hits := make([]Hit, 0, len(ranked))
	for _, s := range ranked {
		h := Hit{Score: s.score, Similarity: similarity(s.id)}
		err := statement.QueryRowContext(ctx, s.id).Scan(&h.Source, &h.Record, &h.Page, &h.Place, &h.Lines[0], &h.Lines[1], &h.Heading, &h.Text)
		if errors.Is(err, sql.ErrNoRows) {
			continue // an update has just removed it
		}
		if err != nil {
			return nil, err
		}
		hits = append(hits, h)
	}
	return hits, nil
}
