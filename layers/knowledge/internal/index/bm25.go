package index

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"math"
	"slices"

	"github.com/compose/compose/layers/knowledge/internal/fts5"
)

// The ranking here is that of FTS5's bm25(words, 3, 1), with the same scores.
// FTS5 looks up the length of every chunk that has any of the words, and most
// of its time goes to that. But a word's positions already show how short the
// chunk can be, and so how high it can score. Only the chunks that could reach
// the top need to be looked up.

// The constants of BM25, as FTS5 has them.
const (
	saturation   = 1.2  // k1
	lengthEffect = 0.75 // b
	minRarity    = 1e-6 // the IDF of a term that half of the chunks have, or more
)

// columnWeights make a word of the lead count as three more. They were chosen on
// the odd-numbered queries of the Cranfield collection.
var columnWeights = []int{3, 1}

// These change the speed, and never the result.
const (
	trialFactor = 8    // so many chunks for each hit are scored first, to learn what score a hit needs
	window      = 1024 // so many consecutive ids have their ceilings summed together
)

// match ranks the chunks in a scope that have any of the words.
func (x *Index) match(ctx context.Context, words []string, scope string, limit int) (ranking, error) {
	if words == nil {
		return nil, nil
	}
	conn, err := x.db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	stems, err := stem(ctx, conn, slices.Compact(slices.Sorted(slices.Values(words))))
	if err != nil {
		return nil, err
	}

	// One transaction keeps an update from changing the index between the reads.
	tx, err := conn.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return nil, err
	}
	defer func() { _ = tx.Rollback() }()
	s, err := newScorer(ctx, tx, stems)
	if err != nil {
		return nil, err
	}
	ceilings := s.ceilings()
	if scope != "" {
		ceilings, err = inScope(ctx, tx, ceilings, scope)
		if err != nil {
			return nil, err
		}
	}
	return s.best(ctx, ceilings, limit)
}

// A scorer scores chunks for one query.
type scorer struct {
	index      *fts5.Reader
	terms      []term
	meanLength float64
}

type term struct {
	postings []fts5.Posting
	rarity   float64 // its IDF
}

func newScorer(ctx context.Context, tx *sql.Tx, stems []string) (*scorer, error) {
	index, err := fts5.NewReader(ctx, tx, "words", columnWeights)
	if err != nil {
		return nil, err
	}
	s := &scorer{index: index, meanLength: float64(index.Tokens) / float64(index.Rows)}
	// Two words with one stem count twice, but are read once.
	read := map[string][]fts5.Posting{}
	for _, stem := range stems {
		postings, ok := read[stem]
		if !ok {
			postings, err = index.Postings(ctx, stem)
			if err != nil {
				return nil, err
			}
			read[stem] = postings
		}
		with := float64(len(postings))
		without := float64(index.Rows) - with
		rarity := minRarity
		if without > with {
			rarity = math.Log((without + 0.5) / (with + 0.5))
		}
		s.terms = append(s.terms, term{postings, rarity})
	}
	return s, nil
}

// gain is what a term adds to the score of a chunk. It never rises with the length.
func (s *scorer) gain(t term, p fts5.Posting, length int64) float64 {
	frequency := float64(p.Frequency)
	damping := saturation * (1 - lengthEffect + lengthEffect*float64(length)/s.meanLength)
	return t.rarity * (frequency * (saturation + 1) / (frequency + damping))
}

// ceilings returns the chunks that have any of the terms, in the order of their
// ids, each with the highest score that it can have.
func (s *scorer) ceilings() ranking {
	unread := make([][]fts5.Posting, len(s.terms))
	total := 0
	for i, t := range s.terms {
		unread[i] = t.postings
		total += len(t.postings)
	}
	ceilings := make(ranking, 0, min(int64(total), s.index.Rows))

	// Ids may lie far apart, so the sums are made for a window of them at a time.
	// An array is several times as fast as a map.
	for start, ok := lowestRow(unread); ok; start, ok = lowestRow(unread) {
		var sums [window]float64
		for i, postings := range unread {
			for len(postings) > 0 && postings[0].Row-start < window {
				p := postings[0]
				sums[p.Row-start] += s.gain(s.terms[i], p, int64(p.MinLength))
				postings = postings[1:]
			}
			unread[i] = postings
		}
		for offset, sum := range &sums {
			if sum > 0 {
				ceilings = append(ceilings, scored{start + int64(offset), sum})
			}
		}
	}
	return ceilings
}

// lowestRow returns the lowest row in some ordered lists, unless all are empty.
func lowestRow(lists [][]fts5.Posting) (row int64, ok bool) {
	for _, list := range lists {
		if len(list) > 0 && (!ok || list[0].Row < row) {
			row = list[0].Row
			ok = true
		}
	}
	return row, ok
}

// best ranks the chunks that have a ceiling, and scores as few of them as it can.
func (s *scorer) best(ctx context.Context, ceilings ranking, limit int) (ranking, error) {
	limit = min(limit, len(ceilings))
	if limit == 0 {
		return nil, nil
	}
	promising := leaders{limit: trialFactor * limit}
	for _, ceiling := range ceilings {
		promising.add(ceiling)
	}
	trial := promising.top()
	best := leaders{limit: limit}
	if err := s.score(ctx, trial, &best); err != nil {
		return nil, err
	}

	lastTried := trial[len(trial)-1]
	best.trim()
	var rivals ranking
	for _, ceiling := range ceilings {
		if lastTried.beats(ceiling) && best.admits(ceiling) {
			rivals = append(rivals, ceiling)
		}
	}
	if err := s.score(ctx, rivals, &best); err != nil {
		return nil, err
	}
	return best.top(), nil
}

// score works out the scores of some chunks, and adds them to best.
func (s *scorer) score(ctx context.Context, chunks ranking, best *leaders) error {
	if len(chunks) == 0 {
		return nil
	}
	ids := make([]int64, len(chunks))
	for i, chunk := range chunks {
		ids[i] = chunk.id
	}
	byRow := func(p fts5.Posting, id int64) int { return cmp.Compare(p.Row, id) }
	return s.index.Lengths(ctx, ids, func(id, length int64) {
		chunk := scored{id: id}
		for _, t := range s.terms {
			if i, ok := slices.BinarySearchFunc(t.postings, id, byRow); ok {
				chunk.score += s.gain(t, t.postings[i], length)
			}
		}
		best.add(chunk)
	})
}

// inScope returns the ceilings of the chunks that lie in a scope.
func inScope(ctx context.Context, tx *sql.Tx, ceilings ranking, scope string) (ranking, error) {
	// One list costs far less than a row for each chunk.
	const query = "SELECT json_group_array(c.id) FROM files f JOIN chunks c ON f.id = file WHERE within > ? AND within < ?"
	var list []byte
	err := tx.QueryRowContext(ctx, query, scope+"/", scope+"0").Scan(&list) // "0" follows "/"
	if err != nil {
		return nil, err
	}
	var ids []int64
	if err := json.Unmarshal(list, &ids); err != nil {
		return nil, err
	}
	slices.Sort(ids)
	var kept ranking
	for _, ceiling := range ceilings {
		for len(ids) > 0 && ids[0] < ceiling.id {
			ids = ids[1:]
		}
		if len(ids) > 0 && ids[0] == ceiling.id {
			kept = append(kept, ceiling)
		}
	}
	return kept, nil
}
