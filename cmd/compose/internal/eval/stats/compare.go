package stats

import "math"

// A Difference is what two variants' scores on the same rows tell.
type Difference struct {
	Difference float64  `json:"difference"` // the second score less the first
	Interval   Interval `json:"interval"`   // has 0 in it exactly if P is not under Alpha
	P          float64  `json:"p"`          // two-sided
}

// Significant reports whether the variants can be told apart.
func (d Difference) Significant() bool { return d.P < Alpha }

// Compare takes two variants' passes for each of the same rows, out of so many repeats.
// There must be a row.
//
// With one try a row, P is that of McNemar's exact test and the interval is Tango's. With
// repeats, P is that of swapping the two variants within rows, or the interval's own if
// that is greater.
func Compare(a, b []int, repeats int) Difference {
	changes := make([]int, len(a))
	total := 0
	for i := range a {
		changes[i] = b[i] - a[i]
		total += changes[i]
	}
	table := tableOf(changes, repeats)
	d := Difference{Difference: float64(total) / float64(len(a)*repeats), P: swapTest(changes)}
	if table.hasPartialRows {
		d.P = max(d.P, math.Erfc(math.Abs(table.distance(0))/math.Sqrt2))
	}
	d.Interval = Interval{table.bound(d.Difference, -1), table.bound(d.Difference, 1)}
	if !d.Significant() { // the exact test is more careful than the interval, and has the last word on 0
		d.Interval = Interval{min(d.Interval[0], 0), max(d.Interval[1], 0)}
	}
	return d
}

// A pairedTable counts the rows that got better and those that got worse. A row that did so
// in some of its repeats counts in part.
type pairedTable struct {
	better, worse, rows float64
	hasPartialRows      bool
}

func tableOf(changes []int, repeats int) pairedTable {
	t := pairedTable{rows: float64(len(changes))}
	mixed := 0.0 // by how much the squares of the changes fall short of those of whole rows
	for _, change := range changes {
		part := float64(change) / float64(repeats)
		t.better += max(part, 0)
		t.worse += max(-part, 0)
		mixed += math.Abs(part) - part*part
	}
	t.hasPartialRows = mixed > 0

	// As in Score, small changes are worth as much as more rows. The gain is reckoned as
	// if one more row had wholly changed in each direction.
	net := t.better - t.worse
	spread := 1 - mixed/(t.better+t.worse+2-net*net/(t.rows+2))
	t.better /= spread
	t.worse /= spread
	t.rows /= spread
	return t
}

// distance is Tango's score statistic: by how many standard errors the table's difference
// lies above a supposed true one.
func (t pairedTable) distance(supposed float64) float64 {
	// The likeliest share of worse rows under that supposition is the root of a quadratic.
	linear := (2*t.rows-t.better+t.worse)*supposed - t.better - t.worse
	constant := -t.worse * supposed * (1 - supposed)
	worse := (math.Sqrt(max(linear*linear-8*t.rows*constant, 0)) - linear) / (4 * t.rows)

	excess := t.better - t.worse - t.rows*supposed
	if excess == 0 {
		return 0
	}
	return excess / math.Sqrt(max(t.rows*(2*worse+supposed*(1-supposed)), 0))
}

// bound finds by bisection where the interval ends, between a difference inside it and one beyond.
func (t pairedTable) bound(inside, beyond float64) float64 {
	for range 50 {
		middle := (inside + beyond) / 2
		if math.Abs(t.distance(middle)) <= z {
			inside = middle
		} else {
			beyond = middle
		}
	}
	return inside
}
