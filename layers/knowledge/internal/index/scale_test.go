package index

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/compose/compose/internal/sqlitedb"
	"github.com/compose/compose/internal/testkit/need"
)

func cranfieldTexts(b *testing.B, name string) (texts []string) {
	file, err := os.Open(filepath.Join(need.Shared(b, "cranfield"), name))
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	for lines := json.NewDecoder(file); lines.More(); {
		var line struct{ Text string }
		if err := lines.Decode(&line); err != nil {
			b.Fatal(err)
		}
		texts = append(texts, line.Text)
	}
	return texts
}

// corpus writes Markdown files of 20 sections, each of five sentences drawn
// from Cranfield, and returns the sections too.
func corpus(b *testing.B, chunks int) (Options, []string) {
	sentences := strings.Split(strings.Join(cranfieldTexts(b, "documents.jsonl"), " "), " . ")
	sentences = slices.DeleteFunc(sentences, func(s string) bool { return len(s) > 300 })
	random := rand.New(rand.NewPCG(5, 6))
	sections, contents := make([]string, chunks), files{}
	for i := range sections {
		sections[i] = fmt.Sprintf("# Note %d\n", i)
		for range 5 {
			sections[i] += sentences[random.IntN(len(sentences))] + ". "
		}
		contents[fmt.Sprintf("%d/%d.md", i/2000, i/20)] += sections[i] + "\n"
	}
	return folder(b, contents), sections
}

func BenchmarkBuild(b *testing.B) {
	for _, chunks := range []int{10_000, 30_000, 100_000} {
		b.Run(fmt.Sprint(chunks), func(b *testing.B) {
			options, _ := corpus(b, chunks)
			for b.Loop() {
				options.Dir = b.TempDir()
				if _, report := build(b, options); report.Chunks != chunks {
					b.Fatalf("report = %+v", report)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*chunks), "µs/chunk")
		})
	}
}

// BenchmarkLarge works on 100,000 chunks. The part "query" asks Cranfield's
// queries, and the parts after it ask other kinds.
func BenchmarkLarge(b *testing.B) {
	options, sections := corpus(b, 100_000)
	x, _ := build(b, options)
	b.Run("start", func(b *testing.B) {
		for b.Loop() {
			again, report := build(b, options)
			if err := again.Close(); err != nil || report.Read != 0 {
				b.Fatalf("read %d files: %v", report.Read, err)
			}
		}
	})
	bare := bareFTS5(b, sections)
	for _, kind := range []struct {
		name    string
		queries []string
	}{
		{"query", cranfieldTexts(b, "queries.jsonl")},
		{"abstract", cranfieldTexts(b, "documents.jsonl")[:15]},
		{"common-word", strings.Fields("flow pressure number results boundary layer theory method heat wing mach")},
		{"rare-word", strings.Fields("helicopter ozone galcit sextic hovercraft 4711 90210 xyzzy")},
		{"word-in-every-heading", []string{"note"}},
	} {
		b.Run(kind.name, func(b *testing.B) { compareWithBare(b, x, bare, kind.queries) })
	}
}

// BenchmarkChinese works on 100,000 chunks of 60 random ideographs. FTS5 cannot
// cut them into words, so the bare table is given the same pairs as the index.
func BenchmarkChinese(b *testing.B) {
	random := newBabble(1)
	contents := files{}
	var pairs, queries []string
	for i := range 100_000 {
		text := random.chinese(60)
		contents[fmt.Sprintf("%d.md", i/20)] += fmt.Sprintf("# %d\n%s\n", i, text)
		pairs = append(pairs, strings.Join(words(text, true), " "))
	}
	for range 101 {
		queries = append(queries, random.chinese(4+random.IntN(20)))
	}
	x, _ := build(b, folder(b, contents))
	compareWithBare(b, x, bareFTS5(b, pairs), queries)
}

// compareWithBare puts each query in turn to the index and, as the same words, to
// a plain FTS5 table of the same text. It reports the two medians and their ratio.
func compareWithBare(b *testing.B, x *Index, bare *sql.DB, queries []string) {
	const plain = "SELECT rowid FROM bare WHERE bare MATCH ? ORDER BY bm25(bare) LIMIT 10"
	var ours, theirs []time.Duration
	for b.Loop() {
		for _, query := range queries {
			start := time.Now()
			search(b, x, Query{Text: query, Limit: 10})
			ours = append(ours, time.Since(start))

			start = time.Now()
			err := each(b.Context(), bare, plain, []any{matchAny(words(query, false))}, func(*sql.Rows) error { return nil })
			if err != nil {
				b.Fatal(err)
			}
			theirs = append(theirs, time.Since(start))
		}
	}
	b.ReportMetric(median(ours), "median-ms")
	b.ReportMetric(median(theirs), "bare-median-ms")
	b.ReportMetric(median(ours)/median(theirs), "ratio")
}

// noise is an embedder that costs nearly nothing, so that the index's own work shows.
type noise struct{}

func (noise) Embed(_ context.Context, texts []string) (vectors [][]float32, _ error) {
	for range texts {
		v := make([]float32, 384)
		for i := range v {
			v[i] = rand.Float32() - 0.5
		}
		vectors = append(vectors, v)
	}
	return vectors, nil
}

// BenchmarkVectors searches 100,000 vectors, with a word that matches nothing.
func BenchmarkVectors(b *testing.B) {
	options, _ := corpus(b, 100_000)
	options.Embedder = noise{}
	x, _ := build(b, options)
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			x.loaded = nil
			search(b, x, Query{Text: "xyzzy"})
		}
	})
	b.Run("later", func(b *testing.B) {
		for b.Loop() {
			search(b, x, Query{Text: "xyzzy"})
		}
	})
}

func bareFTS5(b *testing.B, texts []string) *sql.DB {
	db, err := sqlitedb.Open(b.Context(), filepath.Join(b.TempDir(), "bare.db"), sqlitedb.Rebuildable)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = db.Close() })
	list, _ := json.Marshal(texts)
	_, err = db.Exec(`CREATE VIRTUAL TABLE bare USING fts5 (text, tokenize = 'porter unicode61');
		INSERT INTO bare SELECT value FROM json_each(?)`, string(list))
	if err != nil {
		b.Fatal(err)
	}
	return db
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}
