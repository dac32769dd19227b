package knowledge_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/need"
	"github.com/compose/compose/layers/knowledge"
)

// cranfield returns the mean nDCG@10 of the odd-numbered queries, the even ones
// and all, for a layer with the given deps on the given model layers.
func cranfield(t testing.TB, models, deps string) (odd, even, all float64) {
	dir := need.Shared(t, "cranfield")
	d := newDesk(t, nil)
	plan := d.plan(fmt.Sprintf("%s- {type: knowledge, deps: {%s}, config: {paths: %q}}", models, deps, filepath.Join(dir, "documents.jsonl")))
	queries, err := os.ReadFile(filepath.Join(dir, "queries.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	var sums, counts [2]float64
	for line := range strings.Lines(string(queries)) {
		var query struct {
			ID       int `json:"id,string"`
			Text     string
			Relevant []string
		}
		if err := json.Unmarshal([]byte(line), &query); err != nil {
			t.Fatal(err)
		}
		found := d.search(plan, knowledge.Request{Query: query.Text, TopK: 10})
		if found.Warnings != nil {
			t.Fatal(found.Warnings)
		}
		sums[query.ID%2] += ndcg(found.Hits, query.Relevant)
		counts[query.ID%2]++
	}
	return sums[1] / counts[1], sums[0] / counts[0], (sums[0] + sums[1]) / (counts[0] + counts[1])
}

// ndcg scores ten hits. A second chunk of one document takes a place and gains nothing.
func ndcg(hits []knowledge.Hit, relevant []string) float64 {
	var gain, ideal float64
	seen := map[string]bool{}
	for place, hit := range hits {
		if slices.Contains(relevant, hit.ID) && !seen[hit.ID] {
			gain += 1 / math.Log2(float64(place+2))
		}
		seen[hit.ID] = true
	}
	for place := range min(10, len(relevant)) {
		ideal += 1 / math.Log2(float64(place+2))
	}
	return gain / ideal
}

func TestCranfieldByWordsAloneBeatsPlainFTS5(t *testing.T) {
	if _, _, all := cranfield(t, "", ""); all < 0.38 {
		t.Errorf("nDCG@10 is %.4f", all)
	}
}

// BenchmarkCranfield takes the addresses of the models, as scripts/local-model.sh
// prints them, from COMPOSE_TEST_EMBEDDER and COMPOSE_TEST_RERANKER.
func BenchmarkCranfield(b *testing.B) {
	for _, slots := range [][]string{nil, {"embedder"}, {"embedder", "reranker"}} {
		b.Run(strings.Join(append([]string{"words"}, slots...), "+"), func(b *testing.B) {
			var models, deps string
			for _, slot := range slots {
				variable := "COMPOSE_TEST_" + strings.ToUpper(slot)
				if os.Getenv(variable) == "" {
					b.Skip("needs " + variable)
				}
				models, deps = models+modelLayer(slot, "local", os.Getenv(variable)), deps+slot+": "+slot+", "
			}
			for b.Loop() {
				odd, even, all := cranfield(b, models, deps)
				b.ReportMetric(odd, "nDCG-odd")
				b.ReportMetric(even, "nDCG-even")
				b.ReportMetric(all, "nDCG-all")
			}
		})
	}
}
