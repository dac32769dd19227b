// Package stats says how far scores on a sample of rows can be trusted.
//
// The row is the unit. Its repeats make its share of passes more exact, but they add no
// rows. With one try a row every function here is a textbook one.
package stats

import "math"

// Alpha is the p under which a difference counts. Intervals are at the level 1 - Alpha.
const Alpha = 0.05

// z is the quantile of the normal distribution at 1 - Alpha/2.
const z = 1.959963984540054

// An Interval has its low end and its high end.
type Interval [2]float64

// Score returns the share of tries that pass, with Wilson's interval. passes has a count for
// each row, out of so many repeats. There must be a row.
func Score(passes []int, repeats int) (float64, Interval) {
	total := 0
	mixed := 0.0 // the variance that lies within rows, summed over them
	for _, count := range passes {
		total += count
		share := float64(count) / float64(repeats)
		mixed += share * (1 - share)
	}
	rows := float64(len(passes))
	score := float64(total) / float64(len(passes)*repeats)

	// Rows that pass in part lie closer together than rows that pass or fail, which is worth
	// as much as more rows. A small sample may have missed the extreme rows, so the gain is
	// reckoned as if it had z²/2 more at each end.
	padded := rows + z*z
	centre := (rows*score + z*z/2) / padded
	spread := 1 - mixed/(padded*centre*(1-centre))
	return score, wilson(score, rows/spread)
}

func wilson(share, n float64) Interval {
	centre := (n*share + z*z/2) / (n + z*z)
	half := z * math.Sqrt(n*share*(1-share)+z*z/4) / (n + z*z)
	// At 0 and at 1, rounding must not leave the share itself outside.
	return Interval{max(min(centre-half, share), 0), min(max(centre+half, share), 1)}
}
