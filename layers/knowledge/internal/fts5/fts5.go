// Package fts5 reads what ranking needs straight from the tables in which
// SQLite keeps a full-text index. SQL offers the same facts only a row at a
// time, which costs many times as much as decoding them.
//
// The format is part of SQLite's file format, and is described at
// https://sqlite.org/fts5.html#fts5_data_structures. The package never writes
// to the index. It expects the default detail, none of the options
// contentless_delete and secure-delete, and that no rowid is used twice.
package fts5

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// ErrDamaged reports a record that does not follow the format.
var ErrDamaged = errors.New("a record of the full-text index is malformed")

// formatVersion is what FTS5 notes in the config of a table that can be read here.
const formatVersion = 4

// A Reader reads one FTS5 table as one transaction sees it. It lasts as long
// as the transaction, and is not safe for concurrent use.
type Reader struct {
	Rows   int64 // how many the table has
	Tokens int64 // in all rows and columns

	tx       *sql.Tx
	table    string
	weights  []int
	segments []segment
	leaves   *sql.Stmt
}

// A Posting says that a row has a term.
type Posting struct {
	Row       int64
	Frequency int32 // the term's occurrences, each counted by its column's weight
	MinLength int32 // the row has at least so many tokens, going by where the term last occurs
}

// NewReader starts to read a table whose columns have the given weights, all
// above 0. The table's name goes into SQL as it is.
func NewReader(ctx context.Context, tx *sql.Tx, table string, weights []int) (*Reader, error) {
	const query = `SELECT
		(SELECT v FROM %[1]s_config WHERE k = 'version'),
		(SELECT block FROM %[1]s_data WHERE id = 1),
		(SELECT block FROM %[1]s_data WHERE id = 10)`
	var version int
	var totals, structure []byte
	err := tx.QueryRowContext(ctx, fmt.Sprintf(query, table)).Scan(&version, &totals, &structure)
	if err != nil {
		return nil, err
	}
	if version != formatVersion {
		return nil, fmt.Errorf("%w: its format is %d, not %d", ErrDamaged, version, formatVersion)
	}

	r := &Reader{tx: tx, table: table, weights: weights}
	if err := r.parseTotals(totals); err != nil {
		return nil, err
	}
	r.segments, err = parseStructure(structure)
	if err != nil {
		return nil, err
	}
	r.leaves, err = tx.PrepareContext(ctx, fmt.Sprintf(leavesQuery, table))
	if err != nil {
		return nil, err
	}
	return r, nil
}

// parseTotals reads the number of rows, then that of each column's tokens. The
// record is empty until the first row is written.
func (r *Reader) parseTotals(record []byte) error {
	if len(record) == 0 {
		return nil
	}
	d := decoder{data: record}
	r.Rows = d.varint()
	r.Tokens = d.sum()
	return d.err
}

// Postings returns the rows that have a term, in order. The term is a token as
// the table's tokenizer gives it.
func (r *Reader) Postings(ctx context.Context, term string) ([]Posting, error) {
	key := []byte("0" + term) // other first bytes belong to indexes of prefixes
	var lists []doclist
	size := 0
	for _, s := range r.segments {
		list, err := r.findDoclist(ctx, s, key)
		if err != nil {
			return nil, err
		}
		lists = append(lists, list)
		size += len(list.data)
	}

	postings := make([]Posting, 0, size/minPostingBytes)
	for _, list := range lists {
		var err error
		postings, err = list.appendPostings(postings, r.weights)
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(postings, func(a, b Posting) int { return cmp.Compare(a.Row, b.Row) })
	return withoutDeleted(postings), nil
}

// withoutDeleted drops the rows that were deleted. Until their segments are
// merged, such a row keeps its posting and has a second with no occurrences.
func withoutDeleted(postings []Posting) []Posting {
	deleted := map[int64]bool{}
	for _, p := range postings {
		if p.Frequency == 0 {
			deleted[p.Row] = true
		}
	}
	if len(deleted) == 0 {
		return postings
	}
	return slices.DeleteFunc(postings, func(p Posting) bool { return deleted[p.Row] })
}

// Lengths calls visit with the number of tokens of each of the rows that exists.
func (r *Reader) Lengths(ctx context.Context, rows []int64, visit func(row, tokens int64)) error {
	list, err := json.Marshal(rows)
	if err != nil {
		return err
	}
	const query = "SELECT d.id, sz FROM json_each(?) CROSS JOIN %s_docsize d ON d.id = value"
	found, err := r.tx.QueryContext(ctx, fmt.Sprintf(query, r.table), string(list))
	if err != nil {
		return err
	}
	defer found.Close()
	var row int64
	var sizes sql.RawBytes // one for each column
	for found.Next() {
		if err := found.Scan(&row, &sizes); err != nil {
			return err
		}
		d := decoder{data: sizes}
		tokens := d.sum()
		if d.err != nil {
			return d.err
		}
		visit(row, tokens)
	}
	return found.Err()
}
