package index

import (
	"cmp"
	"slices"
)

type scored struct {
	id    int64
	score float64
}

// beats reports whether s ranks above other. Of equal scores, the lower id does.
func (s scored) beats(other scored) bool {
	return s.score > other.score || s.score == other.score && s.id < other.id
}

type ranking []scored

// top sorts r and returns its n best.
func (r ranking) top(n int) ranking {
	slices.SortFunc(r, func(a, b scored) int { return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(a.id, b.id)) })
	return r[:min(n, len(r))]
}

// leaders keeps the best of many chunks without sorting them all.
type leaders struct {
	limit int
	kept  ranking
	full  bool // kept starts with limit chunks, in order
}

// admits reports whether a chunk beats the last of those that the latest trim kept.
func (l *leaders) admits(chunk scored) bool {
	return !l.full || chunk.beats(l.kept[l.limit-1])
}

func (l *leaders) add(chunk scored) {
	if !l.admits(chunk) {
		return
	}
	l.kept = append(l.kept, chunk)
	if len(l.kept) == 2*l.limit {
		l.trim()
	}
}

func (l *leaders) trim() {
	l.kept = l.kept.top(l.limit)
	l.full = len(l.kept) == l.limit
}

// top returns the best chunks, in order.
func (l *leaders) top() ranking {
	l.trim()
	return l.kept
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
