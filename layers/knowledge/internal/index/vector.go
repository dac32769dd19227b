package index

import (
	"context"
	"database/sql"
	"encoding/binary"
	"math"
	"slices"
	"strings"
)

// A vector has length 1, so the dot product of two is their cosine.
type vector []float32

func unit(raw []float32) vector {
	v := vector(slices.Clone(raw))
	if length := float32(math.Sqrt(v.dot(v))); length > 0 {
		for i := range v {
			v[i] /= length
		}
	}
	return v
}

func (v vector) dot(w vector) float64 {
	w = w[:len(v)]
	var even, odd float32 // two sums, so that additions overlap
	i := 0
	for ; i+1 < len(v); i += 2 {
		even += v[i] * w[i]
		odd += v[i+1] * w[i+1]
	}
	if i < len(v) {
		even += v[i] * w[i]
	}
	return float64(even + odd)
}

func (v vector) bytes() []byte {
	data := make([]byte, 0, 4*len(v))
	for _, f := range v {
		data = binary.LittleEndian.AppendUint32(data, math.Float32bits(f))
	}
	return data
}

func parseVector(data []byte) vector {
	v := make(vector, len(data)/4)
	for i := range v {
		v[i] = math.Float32frombits(binary.LittleEndian.Uint32(data[4*i:]))
	}
	return v
}

// A vectorSet holds one generation's vectors in memory. It is never changed.
type vectorSet struct {
	generation int64
	entries    []vectorEntry
	byID       map[int64]vector
	size       int // of every vector; 0 if there are none, -1 if they differ
}

type vectorEntry struct {
	id     int64
	within string
	vector vector
}

// vectors returns the current set, which is read again only after an update.
func (x *Index) vectors(ctx context.Context) (*vectorSet, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	set := &vectorSet{byID: map[int64]vector{}}
	if err := x.db.QueryRowContext(ctx, "SELECT generation FROM state").Scan(&set.generation); err != nil {
		return nil, err
	}
	if x.loaded != nil && x.loaded.generation == set.generation {
		return x.loaded, nil
	}
	const query = "SELECT c.id, within, vector FROM chunks c JOIN files f ON f.id = file JOIN vectors USING (digest)"
	err := each(ctx, x.db, query, nil, func(rows *sql.Rows) error {
		var entry vectorEntry
		var data sql.RawBytes
		if err := rows.Scan(&entry.id, &entry.within, &data); err != nil {
			return err
		}
		entry.vector = parseVector(data)
		if set.size == 0 {
			set.size = len(entry.vector)
		} else if set.size != len(entry.vector) {
			set.size = -1
		}
		set.entries = append(set.entries, entry)
		set.byID[entry.id] = entry.vector
		return nil
	})
	if err != nil {
		return nil, err
	}
	x.loaded = set
	return set, nil
}

// nearest compares v with every vector under the prefix, and ranks the best.
func (s *vectorSet) nearest(v vector, prefix string, limit int) ranking {
	best := leaders{limit: limit}
	for _, entry := range s.entries {
		if strings.HasPrefix(entry.within, prefix) {
			best.add(scored{entry.id, v.dot(entry.vector)})
		}
	}
	return best.top()
}

// towards moves v to halfway between itself and the mean of some chunks.
func (s *vectorSet) towards(v vector, chunks ranking) vector {
	moved := slices.Clone(v)
	for _, chunk := range chunks {
		for i, f := range s.byID[chunk.id] {
			moved[i] += f / float32(len(chunks))
		}
	}
	return unit(moved)
}
