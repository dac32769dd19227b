package index

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/compose/compose/llm"
)

// topics embeds a text by whether it speaks of pets, cars or neither.
type topics struct {
	padding  int // extra dimensions
	maxBytes int
	failAt   int // fail once this many texts are done
	texts    int
}

func (e *topics) Embed(_ context.Context, texts []string) (vectors [][]float32, _ error) {
	if e.failAt > 0 && e.texts >= e.failAt {
		return nil, &llm.Error{Code: llm.CodeQuota, Message: "spent"}
	}
	for _, text := range texts {
		if e.maxBytes > 0 && len(text) > e.maxBytes {
			return nil, &llm.Error{Code: llm.CodeContextOverflow}
		}
		pets := strings.Count(text, "cat") + strings.Count(text, "kitten")
		cars := strings.Count(text, "car") + strings.Count(text, "truck")
		vectors = append(vectors, append([]float32{float32(pets), float32(cars), 0.1}, make([]float32, e.padding)...))
	}
	e.texts += len(texts)
	return vectors, nil
}

func TestHybridSearchFindsByMeaningAndByWord(t *testing.T) {
	options := folder(t, files{"pets": "a cat sleeps", "cars": "a car with error E4012", "misc": "lunch"})
	options.Embedder = &topics{}
	x, _ := build(t, options)
	for query, want := range map[string]string{"kitten": "pets", "E4012": "cars"} {
		if got := sources(t, x, Query{Text: query, Limit: 1}); got != want {
			t.Errorf("%q found %q, want %q", query, got, want)
		}
	}
	if got := sources(t, x, Query{Text: "truck", MinSimilarity: new(0.5)}); got != "cars" {
		t.Errorf("above the floor: %q", got)
	}
	write(t, options.Base, files{"vans": "truck"})
	build(t, options)
	if got := sources(t, x, Query{Text: "truck", MinSimilarity: new(0.5)}); got != "vans cars" {
		t.Errorf("after another's update: %q", got)
	}
}

func TestOnlyNewTextIsEmbeddedUntilTheModelChanges(t *testing.T) {
	options := folder(t, files{"a.md": "# One\ncat\n# Two\ncar\n"})
	embedded := func(want int) {
		t.Helper()
		embedder := &topics{}
		options.Embedder = embedder
		if _, report := build(t, options); embedder.texts != want || report.Embedded != want {
			t.Errorf("embedded %d texts and reported %d, want %d", embedder.texts, report.Embedded, want)
		}
	}
	embedded(2)
	embedded(0)
	write(t, options.Base, files{"a.md": "# One\ncat\n# Two\ntruck\n", "copy.md": "# Two\ncar\n"})
	embedded(1)
	options.Model = "another"
	embedded(3)

	options.Embedder = &topics{padding: 2}
	if x, _ := build(t, options); sources(t, x, Query{Text: "kitten", Limit: 1}) != "a.md" || x.loaded.size != 5 {
		t.Errorf("after a change of size, vectors have %d dimensions", x.loaded.size)
	}
}

func TestAnEmbeddersFailureKeepsItsCodeAndTheFinishedBatches(t *testing.T) {
	contents := files{}
	for i := range embedBatch + 3 {
		contents[fmt.Sprint(i)] = fmt.Sprint("cat ", i)
	}
	options := folder(t, contents)
	options.Embedder = &topics{failAt: embedBatch}
	x, err := Open(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	defer x.Close()
	_, err = x.Update(t.Context(), nil)
	if failure, ok := errors.AsType[*llm.Error](err); !ok || failure.Code != llm.CodeQuota {
		t.Fatalf("error = %v", err)
	}
	options.Embedder = &topics{}
	if _, report := build(t, options); report.Embedded != 3 {
		t.Errorf("report = %+v", report)
	}
}

func TestTextTooLongForTheEmbedderIsShortened(t *testing.T) {
	options := folder(t, files{"a": "car", "b": strings.Repeat("cat ", 300), "c": "lunch"})
	options.Embedder = &topics{maxBytes: 300}
	if x, _ := build(t, options); sources(t, x, Query{Text: "kitten", Limit: 1}) != "b" {
		t.Error("the long text has the wrong vector")
	}
}

func TestNearestAgreesWithAFullSort(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	point := func() vector {
		return unit([]float32{random.Float32() - 0.5, random.Float32() - 0.5, random.Float32()})
	}
	query := point()
	var set vectorSet
	var all ranking
	for id := range int64(1000) {
		set.entries = append(set.entries, vectorEntry{id: id, vector: point()})
		all = append(all, scored{id, query.dot(set.entries[id].vector)})
	}
	if diff := cmp.Diff(all.top(7), set.nearest(query, "", 7), cmp.AllowUnexported(scored{})); diff != "" {
		t.Error(diff)
	}
}
