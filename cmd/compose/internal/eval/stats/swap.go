package stats

import (
	"math"
	"slices"
)

// maxSwapWork bounds the additions of exactTail. It is reached only with more than a
// thousand changed rows, where the normal distribution serves as well.
const maxSwapWork = 50_000_000

// swapTest returns the chance of a sum at least as far from 0 as that of the changes, if
// each were as likely to have the other sign. With changes of one size this is McNemar's exact test.
func swapTest(changes []int) float64 {
	var sizes []int
	gains := 0
	losses := 0
	for _, change := range changes {
		gains += max(change, 0)
		losses += max(-change, 0)
		if change != 0 {
			sizes = append(sizes, max(change, -change))
		}
	}
	if gains == losses {
		return 1
	}
	lesser := min(gains, losses)
	var tail float64
	switch {
	case len(sizes)*lesser <= maxSwapWork:
		tail = exactTail(sizes, lesser)
	case slices.Min(sizes) == slices.Max(sizes):
		tail = binomialTail(len(sizes), lesser/sizes[0])
	default:
		tail = normalTail(sizes, lesser)
	}
	return min(2*tail, 1)
}

// binomialTail returns the chance of at most so many heads in some tosses of a fair coin.
func binomialTail(tosses, most int) float64 {
	logFactorial := func(n int) float64 {
		value, _ := math.Lgamma(float64(n + 1))
		return value
	}
	sum := 0.0
	for heads := range most + 1 {
		sum += math.Exp(logFactorial(tosses) - logFactorial(heads) - logFactorial(tosses-heads) - float64(tosses)*math.Ln2)
	}
	return sum
}

// exactTail returns the chance that a sum is at most the given one, if a fair coin decides
// for each size whether it is in the sum.
func exactTail(sizes []int, most int) float64 {
	chances := make([]float64, most+1) // by sum
	chances[0] = 1
	for _, size := range sizes {
		for sum := most; sum >= 0; sum-- {
			if sum >= size {
				chances[sum] += chances[sum-size]
			}
			chances[sum] /= 2
		}
	}
	tail := 0.0
	for _, chance := range chances {
		tail += chance
	}
	return tail
}

// normalTail approximates exactTail.
func normalTail(sizes []int, most int) float64 {
	mean := 0.0
	variance := 0.0
	for _, size := range sizes {
		mean += float64(size) / 2
		variance += float64(size*size) / 4
	}
	return math.Erfc((mean-float64(most)-0.5)/math.Sqrt(2*variance)) / 2
}
