package index

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"

	"github.com/compose/compose/internal/document"
)

// These were chosen on the odd-numbered queries of the Cranfield collection.
const (
	wordScore      = "-bm25(words, 3, 1)" // a word of the lead counts as three more
	fusionDepth    = 50                   // how far down each ranking fusion looks
	fusionDamping  = 20                   // the k of reciprocal rank fusion
	feedbackChunks = 3                    // the best hits, which steer the second search by meaning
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
	return hits, x.explain(err)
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

func (x *Index) match(ctx context.Context, words []string, scope string, limit int) (ranked ranking, err error) {
	if words == nil {
		return nil, nil
	}
	query := "SELECT rowid, " + wordScore + " FROM words WHERE words MATCH ?"
	args := []any{matchAny(words)}
	if scope != "" {
		// The "+" keeps SQLite from running the match once for each chunk in scope.
		query += " AND +rowid IN (SELECT c.id FROM files f JOIN chunks c ON f.id = file WHERE within > ? AND within < ?)"
		args = append(args, scope+"/", scope+"0") // "0" follows "/"
	}
	err = each(ctx, x.db, query+" ORDER BY 2 DESC LIMIT ?", append(args, limit), func(rows *sql.Rows) error {
		ranked = append(ranked, scored{})
		return rows.Scan(&ranked[len(ranked)-1].id, &ranked[len(ranked)-1].score)
	})
	return ranked, err
}

func (x *Index) load(ctx context.Context, ranked ranking, similarity func(id int64) float64) ([]Hit, error) {
	const query = "SELECT source, record, page, coalesce(place, ''), first_line, last_line, heading, text " +
		"FROM chunks c JOIN files f ON f.id = file LEFT JOIN places ON chunk = c.id WHERE c.id = ?"
	hits := make([]Hit, 0, len(ranked))
	for _, s := range ranked {
		h := Hit{Score: s.score, Similarity: similarity(s.id)}
		err := x.db.QueryRowContext(ctx, query, s.id).Scan(&h.Source, &h.Record, &h.Page, &h.Place, &h.Lines[0], &h.Lines[1], &h.Heading, &h.Text)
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

type scored struct {
	id    int64
	score float64
}

type ranking []scored

// top sorts r and returns its n best.
func (r ranking) top(n int) ranking {
	slices.SortFunc(r, func(a, b scored) int { return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(a.id, b.id)) })
	return r[:min(n, len(r))]
}

// fuse scores each chunk by its places in the rankings, whose own scores have
// no common scale. The result is unsorted.
func fuse(rankings ...ranking) ranking {
	sums := map[int64]float64{}
	for _, r := range rankings {
		for place, s := range r {
			sums[s.id] += 1 / float64(fusionDamping+place+1)
		}
	}
	fused := make(ranking, 0, len(sums))
	for id, sum := range sums {
		fused = append(fused, scored{id, sum})
	}
	return fused
}
