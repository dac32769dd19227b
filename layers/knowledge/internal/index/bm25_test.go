package index

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/compose/compose/internal/testkit/thorough"
)

// matchAny is the FTS5 query for chunks that have any of the words.
func matchAny(words []string) string {
	return `"` + strings.Join(slices.Compact(slices.Sorted(slices.Values(words))), `" OR "`) + `"`
}

// plainMatch is [Index.match] as FTS5 itself does it, by scoring every chunk.
func plainMatch(t testing.TB, x *Index, words []string, scope string, limit int) (ranked ranking) {
	t.Helper()
	query := "SELECT rowid, -bm25(words, 3, 1) FROM words WHERE words MATCH ?"
	args := []any{matchAny(words)}
	if scope != "" {
		query += " AND +rowid IN (SELECT c.id FROM files f JOIN chunks c ON f.id = file WHERE within GLOB ?)"
		args = append(args, scope+"/*")
	}
	err := each(t.Context(), x.db, query+" ORDER BY 2 DESC, 1 LIMIT ?", append(args, limit), func(rows *sql.Rows) error {
		var s scored
		err := rows.Scan(&s.id, &s.score)
		ranked = append(ranked, s)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return ranked
}

// checkRanking compares a search with FTS5's, and returns the number of hits.
func checkRanking(t testing.TB, x *Index, words []string, scope string, limit int) int {
	t.Helper()
	got, err := x.match(t.Context(), words, scope, limit)
	if err != nil {
		t.Fatal(err)
	}
	want := plainMatch(t, x, words, scope, limit)
	// The two logarithms may differ in their last bit.
	same := func(a, b scored) bool { return a.id == b.id && math.Abs(a.score-b.score) <= 1e-12*a.score }
	if !slices.EqualFunc(want, got, same) {
		t.Fatalf("the best %d for %q in scope %q:\n%s", limit, words, scope, cmp.Diff(want, got, cmp.AllowUnexported(scored{})))
	}
	return len(got)
}

// babble makes text in which, as in a language, a few words are common and most are rare.
type babble struct {
	*rand.Rand
	ranks *rand.Zipf
}

func newBabble(seed uint64) babble {
	random := rand.New(rand.NewPCG(seed, 0))
	return babble{random, rand.NewZipf(random, 1.1, 2, 2000)}
}

// chinese returns so many ideographs, with no spaces.
func (b babble) chinese(length int) string {
	var text []rune
	for range length {
		text = append(text, '一'+rune(b.ranks.Uint64()))
	}
	return string(text)
}

// text returns words of several scripts, of which some share a stem.
func (b babble) text(length int) string {
	var text []string
	for range length {
		rank := b.ranks.Uint64()
		switch b.IntN(8) {
		case 0:
			text = append(text, b.chinese(1+b.IntN(4)))
		case 1:
			text = append(text, fmt.Sprint("мир", rank))
		default:
			ending := []string{"", "", "s", "ing", "Header"}[b.IntN(5)]
			text = append(text, fmt.Sprint("ba", rank, "lt", ending))
		}
	}
	return strings.Join(text, " ")
}

// file returns sections of very different lengths. Some are repeated, so that scores tie.
func (b babble) file() string {
	var file strings.Builder
	for range 1 + b.IntN(20) {
		section := fmt.Sprintf("# %s\n%s\n", b.text(1+b.IntN(3)), b.text(1+b.IntN(1<<b.IntN(8))))
		copies := 1
		if b.IntN(40) == 0 {
			copies = 30
		}
		file.WriteString(strings.Repeat(section, copies))
	}
	return file.String()
}

// change adds, rewrites and removes some files, and updates the index.
func (b babble) change(x *Index) error {
	for range 8 {
		path := filepath.Join(x.options.Base, fmt.Sprint(b.IntN(3)), fmt.Sprint(b.IntN(15), ".md"))
		err := os.RemoveAll(path)
		if b.IntN(5) > 0 {
			err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(b.file()), 0o644))
		}
		if err != nil {
			return err
		}
	}
	_, err := x.Update(context.Background(), nil)
	return err
}

func TestWordsRankExactlyAsFTS5RanksThem(t *testing.T) {
	for seed := range thorough.Size[uint64](1, 3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			b := newBabble(seed)
			x, _ := build(t, folder(t, nil))
			hits := checkRanking(t, x, []string{"nothing"}, "", 10)
			for range 10 {
				if err := b.change(x); err != nil {
					t.Fatal(err)
				}
				for range 25 {
					query := words(b.text(1+b.IntN(1<<b.IntN(7))), b.IntN(2) == 0)
					scope := []string{"", "", "", "1", "none"}[b.IntN(5)]
					limit := []int{1, 1, 3, 10, 50, math.MaxInt}[b.IntN(6)]
					hits += checkRanking(t, x, query, scope, limit)
				}
			}
			if hits < 1000 {
				t.Errorf("only %d hits were compared", hits)
			}
		})
	}
}

func TestOddWordsRankAsFTS5RanksThem(t *testing.T) {
	odd := []string{"ies", "sses", "eed", "ing", "\u0820\u0800ing", "丸丸", "0", strings.Repeat("long", 300)}
	contents := files{}
	for i, word := range odd {
		contents[fmt.Sprint("f", i)] = word
	}
	x, _ := build(t, folder(t, contents))
	for _, word := range odd {
		if checkRanking(t, x, words(word, false), "", 10) == 0 {
			t.Errorf("%q was not found", word)
		}
	}
}

func TestTheFirstOfManyEqualChunksWin(t *testing.T) {
	// The word ends each chunk, so the chunk's ceiling is as near its score as can be.
	x, _ := build(t, folder(t, files{"a.md": strings.Repeat("# Fruit\napple\n", 500)}))
	if hits := checkRanking(t, x, []string{"apple"}, "", 3); hits != 3 {
		t.Errorf("%d hits", hits)
	}
}

func TestSearchesGoOnDuringUpdates(t *testing.T) {
	x, _ := build(t, folder(t, files{"kept.md": "apple"}))
	updating, done := context.WithCancel(t.Context())
	var searchers sync.WaitGroup
	for range 2 {
		searchers.Go(func() {
			for updating.Err() == nil {
				hits, err := x.Search(t.Context(), Query{Text: "apple ba0lt ba1lt", Limit: 10_000})
				if !slices.ContainsFunc(hits, func(h Hit) bool { return h.Source == "kept.md" }) {
					t.Errorf("the file that never changed is not among %d hits: %v", len(hits), err)
					return
				}
			}
		})
	}
	b := newBabble(1)
	for range 10 {
		if err := b.change(x); err != nil {
			t.Error(err)
		}
	}
	done()
	searchers.Wait()
}

func TestACancelledSearchLeavesNoTraceInTheNext(t *testing.T) {
	x, _ := build(t, folder(t, files{"a": "apple", "b": "pear"}))
	for i := range 200 {
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*3*time.Microsecond)
		_, err := x.Search(ctx, Query{Text: "pear", Limit: 1})
		cancel()
		if err != nil && !errors.Is(err, context.DeadlineExceeded) {
			t.Fatal(err)
		}
		if got := sources(t, x, Query{Text: "apple"}); got != "a" {
			t.Fatalf("found %q", got)
		}
	}
}

func TestASearchDoesNotWaitForAWriter(t *testing.T) {
	x, _ := build(t, folder(t, files{"a": "apple"}))
	writing, err := x.db.BeginTx(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = writing.Rollback() }()
	if got := sources(t, x, Query{Text: "apples"}); got != "a" {
		t.Errorf("found %q", got)
	}
}

func TestASearchOfDamagedWordsNamesTheRemedy(t *testing.T) {
	x, _ := build(t, folder(t, files{"a": "apple"}))
	if _, err := x.db.ExecContext(t.Context(), "UPDATE words_data SET block = x'0000ffff' WHERE id > 10"); err != nil {
		t.Fatal(err)
	}
	_, err := x.Search(t.Context(), Query{Text: "apple", Limit: 1})
	if err == nil || !strings.Contains(err.Error(), x.path+" is damaged; delete it") {
		t.Errorf("error = %v", err)
	}
}
