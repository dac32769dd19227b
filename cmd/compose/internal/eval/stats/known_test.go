package stats

import (
	"math"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// The values in this file were printed by scipy 1.17.1 and statsmodels 0.15.0, with the
// calls that each test names.

// rowsOf returns so many rows, of which those from first up to last pass every repeat.
func rowsOf(n, first, last, repeats int) []int {
	passes := make([]int, n)
	for i := first; i < last; i++ {
		passes[i] = repeats
	}
	return passes
}

// statsmodels.stats.proportion.proportion_confint(passes, rows, method="wilson")
func TestAScoreHasWilsonsIntervalAndRepeatsThatAgreeAddNothing(t *testing.T) {
	for _, known := range []struct {
		passes, rows int
		want         Interval
	}{
		{0, 1, Interval{0, 0.7934506856}},
		{1, 1, Interval{0.2065493144, 1}},
		{0, 10, Interval{0, 0.2775327999}},
		{10, 10, Interval{0.7224672001, 1}},
		{1, 2, Interval{0.09453120573, 0.9054687943}},
		{7, 10, Interval{0.3967781475, 0.8922087326}},
		{33, 40, Interval{0.6805000967, 0.9125458625}},
		{81, 263, Interval{0.2552885199, 0.366209577}},
		{96, 120, Interval{0.7196332649, 0.8617552352}},
		{9999, 10000, Interval{0.9994337311, 0.9999823473}},
	} {
		for _, repeats := range []int{1, 7} {
			_, got := Score(rowsOf(known.rows, 0, known.passes, repeats), repeats)
			if !cmp.Equal(known.want, got, cmpopts.EquateApprox(0, 1e-9)) {
				t.Errorf("%+v with %d repeats: got %v", known, repeats, got)
			}
		}
	}
}

// p is statsmodels.stats.contingency_tables.mcnemar(table, exact=True).pvalue. Neither library
// has Tango's interval. Its ends are the roots of the score statistic by scipy.optimize.brentq,
// with the likelihood maximised by minimize_scalar and not by the formula that is used here.
func TestAComparisonHasMcNemarsPAndTangosInterval(t *testing.T) {
	for _, known := range []struct {
		better, worse, rows int
		p                   float64
		tango               Interval
	}{
		{0, 0, 40, 1, Interval{-0.0876216, 0.0876216}},
		{1, 0, 10, 1, Interval{-0.2052861, 0.4041500}},
		{5, 0, 40, 0.0625, Interval{0.0264257, 0.2611212}},
		{6, 0, 40, 0.03125, Interval{0.0492352, 0.2907232}},
		{3, 3, 20, 1, Interval{-0.2578962, 0.2578962}},
		{12, 3, 100, 0.03515625, Interval{0.0159771, 0.1737428}},
		{2, 10, 50, 0.03857421875, Interval{-0.3005048, -0.0280580}},
		{16, 7, 120, 0.09313964844, Interval{-0.0035672, 0.1576399}},
		{25, 12, 120, 0.04703102744, Interval{0.0093354, 0.2077199}},
		{86, 150, 1600, 3.71593614e-05, Interval{-0.0589980, -0.0213616}},
		{2600, 2400, 20000, 0.004883649738, Interval{0.0030715, 0.0169304}},
	} {
		want := known.tango
		if known.p >= Alpha {
			want[0] = min(want[0], 0)
		}
		for _, repeats := range []int{1, 7} {
			a := rowsOf(known.rows, 0, known.worse, repeats)
			b := rowsOf(known.rows, known.worse, known.worse+known.better, repeats)
			got := Compare(a, b, repeats)
			if math.Abs(got.P/known.p-1) > 1e-8 || !cmp.Equal(want, got.Interval, cmpopts.EquateApprox(0, 1e-6)) {
				t.Errorf("%+v with %d repeats: got %+v", known, repeats, got)
			}
		}
	}
}

// scipy.stats.permutation_test((changes,), numpy.sum, permutation_type="samples", n_resamples=numpy.inf).pvalue
func TestSwappingIsTheExactPermutationTest(t *testing.T) {
	for _, known := range []struct {
		changes []int
		p       float64
	}{
		{[]int{1, 2, 3}, 0.25},
		{[]int{3, -1, 2, 0, 5, 1, -2, 4}, 0.171875},
		{[]int{1, 1, 2, 1, 1, 3, -1, 0, 0, 2, 1, 1}, 0.015625},
		{[]int{-5, -4, 1, -3, -2, -2, 1, -1, -5, -3, 2, -4}, 0.0205078125},
		{[]int{2, -2, 1, -1}, 1},
		{[]int{2, 2, 2, 2, -2, 2, 2, 2, 2}, 0.0390625},
	} {
		if got := swapTest(known.changes); math.Abs(got-known.p) > 1e-12 {
			t.Errorf("%+v: got %v", known, got)
		}
	}
}

func TestTheNormalTailIsCloseToTheExactOneForManyRows(t *testing.T) {
	sizes := slices.Repeat([]int{1, 1, 2, 5}, 200)
	exact := exactTail(sizes, 820)
	if got := normalTail(sizes, 820); math.Abs(got/exact-1) > 0.005 {
		t.Errorf("got %v, and the exact chance is %v", got, exact)
	}
}
