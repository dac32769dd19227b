package fts5

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"encoding/binary"
)

// A segment is a run of numbered pages, called leaves, that holds terms in
// order, each followed by its doclist. Every commit adds a segment, and FTS5
// merges them bit by bit, so a term may be in several.
type segment struct {
	id, firstLeaf, lastLeaf int64
}

// parseStructure returns the segments that the structure record lists, roughly
// the oldest first, which leaves their postings nearly in order.
func parseStructure(record []byte) ([]segment, error) {
	d := decoder{data: record}
	d.bytes(4) // a counter of changes to the config
	d.varint() // the number of levels
	count := d.varint()
	d.varint() // a counter of leaves written

	var segments []segment
	for d.more() {
		d.varint() // how many of this level's segments are being merged
		var level []segment
		for left := d.varint(); left > 0 && d.err == nil; left-- {
			level = append(level, segment{id: d.varint(), firstLeaf: d.varint(), lastLeaf: d.varint()})
		}
		segments = append(level, segments...)
	}
	if int64(len(segments)) != count {
		return nil, ErrDamaged
	}
	return segments, d.err
}

// leavesQuery takes a segment's id, its first and last leaf, and a key. It gives
// the leaves from the only one on which the key can be. The table _idx names
// that one, unless a merge under way has already removed it. Without the "+",
// SQLite would plan the statement anew for each value.
const leavesQuery = `
	SELECT block FROM %[1]s_data
	WHERE id >= (?1 << 37) + max(?2, coalesce(
			(SELECT pgno >> 1 FROM %[1]s_idx WHERE segid = +?1 AND term <= +?4 ORDER BY term DESC LIMIT 1), 0))
		AND id <= (?1 << 37) + ?3
	ORDER BY id`

// findDoclist returns a key's doclist in a segment, which is empty if the key is not there.
func (r *Reader) findDoclist(ctx context.Context, s segment, key []byte) (doclist, error) {
	// Watching the context costs a goroutine a statement, and the transaction
	// ends with it anyway.
	rows, err := r.leaves.QueryContext(context.WithoutCancel(ctx), s.id, s.firstLeaf, s.lastLeaf, key)
	if err != nil {
		return doclist{}, err
	}
	defer rows.Close()

	var list doclist
	var page sql.RawBytes
	for first := true; rows.Next(); first = false {
		if err := rows.Scan(&page); err != nil {
			return doclist{}, err
		}
		l, err := parseLeaf(page)
		if err != nil {
			return doclist{}, err
		}
		var part []byte
		var continues bool
		if first {
			part, continues, err = l.find(key)
		} else {
			part, continues, err = l.continuation()
			if l.firstRow != 0 {
				list.restarts = append(list.restarts, len(list.data)+l.firstRow-leafHeader)
			}
		}
		list.data = append(list.data, part...)
		if err != nil || !continues {
			return list, err
		}
	}
	return list, rows.Err()
}

// leafHeader is the size of the two offsets with which a leaf starts.
const leafHeader = 4

// A leaf is one page of a segment. Its offsets count from the start of the page.
type leaf struct {
	content  []byte  // the page without its footer
	firstRow int     // the offset of a rowid that comes before any term, or 0
	footer   decoder // the offsets of the terms, each as the distance from the one before
}

func parseLeaf(page []byte) (leaf, error) {
	if len(page) < leafHeader {
		return leaf{}, ErrDamaged
	}
	firstRow := int(binary.BigEndian.Uint16(page))
	footer := int(binary.BigEndian.Uint16(page[2:]))
	if footer < leafHeader || footer > len(page) {
		return leaf{}, ErrDamaged
	}
	return leaf{content: page[:footer], firstRow: firstRow, footer: decoder{data: page[footer:]}}, nil
}

// continuation returns what a leaf holds of a doclist that began on an earlier
// one, and whether the next leaf may hold more.
func (l *leaf) continuation() (part []byte, continues bool, err error) {
	if !l.footer.more() {
		return l.content[leafHeader:], true, nil
	}
	firstTerm := l.footer.varint()
	if firstTerm < leafHeader || firstTerm > int64(len(l.content)) {
		return nil, false, ErrDamaged
	}
	return l.content[leafHeader:firstTerm], false, nil
}

// find returns what a leaf holds of a key's doclist, and whether the next leaf may hold more.
func (l *leaf) find(key []byte) (part []byte, continues bool, err error) {
	if !l.footer.more() {
		return nil, false, nil
	}
	rest := decoder{data: l.content}
	rest.bytes(l.footer.varint())

	var term []byte
	for first := true; rest.more(); first = false {
		// An entry is a term and its doclist. The last one runs to the end of the leaf.
		last := !l.footer.more()
		size := int64(len(rest.data))
		if !last {
			size = l.footer.varint()
		}
		entry := decoder{data: rest.bytes(size)}

		// Every term but the first leaves out the bytes that it shares with the one before.
		var shared int64
		if !first {
			shared = entry.varint()
		}
		suffix := entry.bytes(entry.varint())
		if entry.err != nil || shared > int64(len(term)) {
			return nil, false, ErrDamaged
		}
		term = append(term[:shared], suffix...)

		order := bytes.Compare(term, key)
		if order == 0 {
			return entry.data, last, nil
		}
		if order > 0 {
			break
		}
	}
	return nil, false, cmp.Or(rest.err, l.footer.err)
}
