package fts5

import (
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/compose/compose/internal/sqlitedb"
)

const vocabulary = 60

var weights = []int{3, 1}

// A table is a real FTS5 table, and a plain copy of what was written to it.
type table struct {
	*testing.T
	tx      *sql.Tx
	random  *rand.Rand
	rows    map[int64][2][]string // the words of each column
	ids     []int64               // of rows, in order
	lastRow int64
}

func newTable(t *testing.T, pageSize int) *table {
	db, err := sqlitedb.Open(t.Context(), filepath.Join(t.TempDir(), "db"), sqlitedb.Rebuildable)
	if err != nil {
		t.Fatal(err)
	}
	tx, err := db.Begin()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = errors.Join(tx.Rollback(), db.Close()) })
	tb := &table{T: t, tx: tx, random: rand.New(rand.NewPCG(uint64(pageSize), 0)), rows: map[int64][2][]string{}}
	tb.exec("CREATE VIRTUAL TABLE t USING fts5 (a, b, content = '', tokenize = 'ascii')")
	tb.exec("INSERT INTO t (t, rank) VALUES ('pgsz', ?)", pageSize)
	return tb
}

func (t *table) exec(statement string, args ...any) {
	t.Helper()
	if _, err := t.tx.Exec(statement, args...); err != nil {
		t.Fatal(err)
	}
}

// word returns one of a vocabulary in which many words start alike, and some are longer than a small page.
func word(n int) string { return strings.Repeat("é", n%7*n%40) + fmt.Sprint("w", n) }

func (t *table) words() (words []string) {
	for range t.random.IntN(1 << t.random.IntN(10)) {
		words = append(words, word(t.random.IntN(1+t.random.IntN(vocabulary))))
	}
	return words
}

// change adds and deletes a few rows, and has FTS5 write them out.
func (t *table) change() {
	for range 1 + t.random.IntN(12) {
		if len(t.ids) > 0 && t.random.IntN(4) == 0 {
			t.delete(t.random.IntN(len(t.ids)))
			continue
		}
		t.insert(1+t.random.Int64N(1<<t.random.IntN(36)), [2][]string{t.words(), t.words()})
	}
	t.flush()
}

// insert adds a row whose id is so far after the last.
func (t *table) insert(distance int64, row [2][]string) {
	t.lastRow += distance
	t.exec("INSERT INTO t (rowid, a, b) VALUES (?, ?, ?)", t.lastRow, strings.Join(row[0], " "), strings.Join(row[1], " "))
	t.rows[t.lastRow] = row
	t.ids = append(t.ids, t.lastRow)
}

func (t *table) delete(i int) {
	id := t.ids[i]
	t.exec("INSERT INTO t (t, rowid, a, b) VALUES ('delete', ?, ?, ?)", id, strings.Join(t.rows[id][0], " "), strings.Join(t.rows[id][1], " "))
	delete(t.rows, id)
	t.ids = append(t.ids[:i], t.ids[i+1:]...)
}

func (t *table) flush() { t.exec("SAVEPOINT flush; RELEASE flush") }

// contents is all that a Reader tells of a table.
type contents struct {
	Rows, Tokens int64
	Postings     map[string][]Posting
	Lengths      map[int64]int64
}

func (t *table) written() contents {
	c := contents{Rows: int64(len(t.ids)), Postings: map[string][]Posting{}, Lengths: map[int64]int64{}}
	for _, id := range t.ids {
		postings := map[string]Posting{}
		for column, words := range t.rows[id] {
			last := map[string]int{}
			for position, word := range words {
				p := postings[word]
				p.Row = id
				p.Frequency += int32(weights[column])
				p.MinLength += int32(position - last[word])
				last[word] = position
				postings[word] = p
			}
			c.Lengths[id] += int64(len(words))
			c.Tokens += int64(len(words))
		}
		for word, p := range postings {
			c.Postings[word] = append(c.Postings[word], p)
		}
	}
	return c
}

// read asks for every word, and for some words and a row that the table never had.
func (t *table) read() (contents, *Reader, error) {
	r, err := NewReader(t.Context(), t.tx, "t", weights)
	if err != nil {
		return contents{}, nil, err
	}
	c := contents{Rows: r.Rows, Tokens: r.Tokens, Postings: map[string][]Posting{}, Lengths: map[int64]int64{}}
	terms := []string{"", "a", "w", "w00", "éé", "中"}
	for n := range vocabulary {
		terms = append(terms, word(n))
	}
	for _, term := range terms {
		postings, err := r.Postings(t.Context(), term)
		if err != nil {
			return c, r, err
		}
		if len(postings) > 0 {
			c.Postings[term] = postings
		}
	}
	err = r.Lengths(t.Context(), append([]int64{0}, t.ids...), func(row, tokens int64) { c.Lengths[row] = tokens })
	return c, r, err
}

// Small pages put the end of a leaf at every kind of place, and merges of a few
// pages at a time are seen halfway.
func TestWhatWasWrittenIsReadThroughDeletesAndMerges(t *testing.T) {
	halfMerged := 0
	for _, pageSize := range []int{32, 67, 300, 4050} {
		t.Run(fmt.Sprint("pages of ", pageSize), func(t *testing.T) {
			tb := newTable(t, pageSize)
			for round := range 30 {
				got, r, err := tb.read()
				if err != nil {
					t.Fatalf("round %d: %v", round, err)
				}
				// A diff of so many postings is slow, so it is made only for a failure.
				if want := tb.written(); !reflect.DeepEqual(want, got) {
					t.Fatalf("round %d:\n%s", round, cmp.Diff(want, got))
				}
				for _, s := range r.segments {
					if s.firstLeaf > 1 {
						halfMerged++
					}
				}
				tb.change()
				if round%3 == 0 {
					tb.exec("INSERT INTO t (t, rank) VALUES ('merge', ?)", tb.random.IntN(40)-20)
				}
			}
		})
	}
	if halfMerged == 0 {
		t.Error("no merge was seen halfway")
	}
}

func TestADamagedRecordIsAnErrorAndNoCrash(t *testing.T) {
	tb := newTable(t, 300)
	tb.change()
	tb.change()
	noticed := 0
	for range 100 {
		var id int64
		var record []byte
		const query = "SELECT id, block FROM t_data LIMIT 1 OFFSET ? % (SELECT count(*) FROM t_data)"
		if err := tb.tx.QueryRow(query, tb.random.Int32()).Scan(&id, &record); err != nil {
			t.Fatal(err)
		}
		damaged := append([]byte{}, record...)
		at := tb.random.IntN(1 + tb.random.IntN(len(record)))
		damaged[at] = byte(tb.random.Int())
		if tb.random.IntN(4) == 0 {
			damaged = damaged[:at]
		}

		tb.exec("UPDATE t_data SET block = ? WHERE id = ?", damaged, id)
		_, _, err := tb.read()
		if errors.Is(err, ErrDamaged) {
			noticed++
		} else if err != nil {
			t.Fatal(err)
		}
		tb.exec("UPDATE t_data SET block = ? WHERE id = ?", record, id)
	}
	if noticed == 0 {
		t.Error("no damage was noticed")
	}
}

func TestAnotherFormatIsRefused(t *testing.T) {
	tb := newTable(t, 300)
	tb.exec("UPDATE t_config SET v = 5 WHERE k = 'version'")
	if _, _, err := tb.read(); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "its format is 5") {
		t.Errorf("error = %v", err)
	}
}
