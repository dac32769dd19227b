package fts5

// A doclist lists the rows of one segment that have a term. For each it holds
// the rowid, the size of its positions, and the positions.
type doclist struct {
	data []byte
	// A rowid is written as the distance from the one before, except for the first
	// on each leaf. These are the offsets of those.
	restarts []int
}

// minPostingBytes is what a row that has a term takes in a doclist, at the least.
const minPostingBytes = 3

// appendPostings decodes the list. The mark of a deleted row has no positions,
// and becomes a posting with a frequency of 0.
func (l doclist) appendPostings(postings []Posting, weights []int) ([]Posting, error) {
	d := decoder{data: l.data}
	restarts := l.restarts
	var row int64
	for d.more() {
		offset := len(l.data) - len(d.data)
		if len(restarts) > 0 && restarts[0] == offset {
			row = 0
			restarts = restarts[1:]
		}
		row += d.varint()
		if row < 0 {
			return nil, ErrDamaged
		}
		size := d.varint() >> 1 // the lowest bit is a flag
		posting, err := parsePositions(d.bytes(size), weights)
		if err != nil {
			return nil, err
		}
		posting.Row = row
		postings = append(postings, posting)
	}
	if len(restarts) > 0 {
		return nil, ErrDamaged
	}
	return postings, d.err
}

// parsePositions sums up where a term occurs in one row. The positions start in
// column 0. The value 1 announces the number of another column, and any other
// value is 2 more than the distance from the last position in the column.
func parsePositions(positions []byte, weights []int) (Posting, error) {
	d := decoder{data: positions}
	var p Posting
	weight := weights[0]
	for d.more() {
		value := d.varint()
		if value == 1 {
			column := d.varint()
			if column >= int64(len(weights)) {
				return Posting{}, ErrDamaged
			}
			weight = weights[column]
			continue
		}
		p.Frequency += int32(weight)
		p.MinLength += int32(value - 2)
	}
	return p, d.err
}
