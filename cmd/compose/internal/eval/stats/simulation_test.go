package stats

import (
	"math"
	"math/rand/v2"
	"testing"
)

// A population has equally likely kinds of rows, each with the chances that A and B pass a try.
type population [][2]float64

func (p population) truth() (a, b float64) {
	for _, kind := range p {
		a += kind[0] / float64(len(p))
		b += kind[1] / float64(len(p))
	}
	return a, b
}

func (p population) sample(random *rand.Rand, rows, repeats int) (a, b []int) {
	a = make([]int, rows)
	b = make([]int, rows)
	for i := range rows {
		kind := p[random.IntN(len(p))]
		for range repeats {
			if random.Float64() < kind[0] {
				a[i]++
			}
			if random.Float64() < kind[1] {
				b[i]++
			}
		}
	}
	return a, b
}

// twice returns a population in which B is A.
func (p population) twice() (same population) {
	for _, kind := range p {
		same = append(same, [2]float64{kind[0], kind[0]})
	}
	return same
}

var populations = map[string]population{
	"rows alike":     {{0.7, 0.8}},
	"easy and hard":  {{0.05, 0.3}, {0.4, 0.6}, {0.9, 0.8}, {0.98, 0.98}, {1, 1}},
	"nearly certain": {{0.02, 0.98}, {0.02, 0.02}, {0.98, 0.02}, {0.02, 0.98}, {0.98, 0.98}, {0.98, 0.98}, {0.98, 0.98}},
	"rare failures":  {{0, 0.1}, {1, 1}, {1, 1}, {1, 1}, {0.95, 1}, {0.95, 0.9}, {1, 1}, {1, 1}, {1, 1}, {1, 1}, {1, 0.5}, {1, 1}},
}

func (i Interval) has(x float64) bool { return i[0] <= x && x <= i[1] }

// checkAgreement fails the test if the parts of a difference contradict each other.
func checkAgreement(t *testing.T, d Difference) {
	t.Helper()
	if d.Significant() == d.Interval.has(0) || !d.Interval.has(d.Difference) || math.IsNaN(d.P) || d.Interval[0] < -1 || d.Interval[1] > 1 {
		t.Fatalf("%+v contradicts itself", d)
	}
}

func TestIntervalsCoverTheTruthAndEqualVariantsAreSeldomCalledDifferent(t *testing.T) {
	const samples = 2000
	const share = 1.0 / samples
	for name, p := range populations {
		for _, size := range []struct{ rows, repeats int }{{10, 1}, {40, 1}, {200, 1}, {10, 5}, {40, 5}, {200, 5}} {
			random := rand.New(rand.NewPCG(1, 2))
			trueA, trueB := p.truth()
			equal := p.twice()
			var scoreCovered, differenceCovered, falseAlarms float64
			for range samples {
				a, b := p.sample(random, size.rows, size.repeats)
				if _, interval := Score(a, size.repeats); interval.has(trueA) {
					scoreCovered += share
				}
				d := Compare(a, b, size.repeats)
				checkAgreement(t, d)
				if d.Interval.has(trueB - trueA) {
					differenceCovered += share
				}
				a, b = equal.sample(random, size.rows, size.repeats)
				if Compare(a, b, size.repeats).Significant() {
					falseAlarms += share
				}
			}
			t.Logf("%-14s %+v: score covered %.3f, difference %.3f, false alarms %.3f", name, size, scoreCovered, differenceCovered, falseAlarms)
			// Few rows have few outcomes, so that no interval can be at just 95% for them.
			least := 0.92
			most := 1.001
			if size.rows >= 200 {
				least = 0.935
				most = 0.975
			}
			if min(scoreCovered, differenceCovered) < least || max(scoreCovered, differenceCovered) > most || falseAlarms > Alpha {
				t.Errorf("%s %+v is out of bounds", name, size)
			}
		}
	}
}

func TestIntervalAndPAgreeOnEverySmallTable(t *testing.T) {
	for _, rows := range []int{1, 2, 5, 6, 30, 150} {
		for better := range rows + 1 {
			for worse := range rows - better + 1 {
				checkAgreement(t, Compare(rowsOf(rows, 0, worse, 1), rowsOf(rows, worse, worse+better, 1), 1))
			}
		}
	}
}

func TestManyRepeatsOfFewRowsTellNoDifference(t *testing.T) {
	d := Compare([]int{0, 3, 1, 0, 2}, []int{100, 99, 98, 100, 97}, 100)
	checkAgreement(t, d)
	if d.Significant() {
		t.Errorf("five rows gave %+v", d)
	}
	if _, interval := Score([]int{50}, 100); interval[1]-interval[0] < 0.8 {
		t.Errorf("one row gave the interval %v", interval)
	}
}
