package eval

import (
	"errors"
	"io/fs"
	"maps"
	"slices"

	"github.com/compose/compose/cmd/compose/internal/batch"
	"github.com/compose/compose/internal/text"
)

// minPairs is the fewest rows on which a comparison can have a p under 0.05, with any number of repeats.
const minPairs = 6

// A baseline is an earlier evaluation, with the rows that it shares with this one.
type baseline struct {
	*results
	dir    string
	shared []rowPair
}

// A rowPair has the indexes of one row on the two sides of a comparison.
type rowPair struct{ a, b int }

func (e *Evaluation) readBaseline() (*baseline, error) {
	if sameFile(e.Baseline, e.Dir) {
		return nil, refuse("--baseline is the folder of --out, so a worse score would become the next baseline; copy the folder, or choose another --out")
	}
	r, err := readResults(e.Baseline)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, refuse("--baseline: %s has no %s; name the --out of an evaluation that ran to its end", e.Baseline, resultsFile)
	}
	if err != nil {
		return nil, refuse("--baseline: the %s in %s cannot be read: %w", resultsFile, e.Baseline, err)
	}
	shared := pairRows(r.Rows, e.rows)
	if len(shared) == 0 {
		return nil, refuse("--baseline: no row of %s has the values of a row in %s, which was made from %s", e.Batch.Rows, e.Baseline, r.Data)
	}
	if len(shared) < minPairs {
		return nil, refuse("--baseline: %s shares only %s with %s, and it takes %d to show that a score is worse; add rows, or use --min",
			e.Batch.Rows, text.Count(len(shared), "row"), e.Baseline, minPairs)
	}
	return &baseline{results: r, dir: e.Baseline, shared: shared}, nil
}

// pairRows pairs the rows that have the same values in the columns that both sides have. Their
// places do not count, so rows may be added, removed and sorted.
func pairRows(a, b []batch.Row) []rowPair {
	columns := sharedColumns(a, b)
	if len(columns) == 0 {
		return nil
	}
	keyOf := func(row batch.Row) string {
		var cells []string
		for _, column := range columns {
			cells = append(cells, row.Text(column))
		}
		return digest(cells)
	}
	unpaired := map[string][]int{}
	for i, row := range a {
		key := keyOf(row)
		unpaired[key] = append(unpaired[key], i)
	}
	var pairs []rowPair
	for i, row := range b {
		key := keyOf(row)
		if same := unpaired[key]; len(same) > 0 {
			pairs = append(pairs, rowPair{a: same[0], b: i})
			unpaired[key] = same[1:]
		}
	}
	return pairs
}

func sharedColumns(a, b []batch.Row) []string {
	written := map[string]bool{}
	for _, row := range b {
		for column := range row.Cells {
			written[column] = true
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(written)), func(column string) bool {
		return !slices.ContainsFunc(a, func(row batch.Row) bool { return row.Text(column) != "" })
	})
}

// counterpart returns the variant of the same name, or else the first of the same spec, or else the first.
func (b *baseline) counterpart(now *variantResults) *variantResults {
	i := slices.IndexFunc(b.Variants, func(v *variantResults) bool { return v.Name == now.Name })
	if i < 0 {
		i = slices.IndexFunc(b.Variants, func(v *variantResults) bool { return v.Spec == now.Spec })
	}
	return b.Variants[max(i, 0)]
}
