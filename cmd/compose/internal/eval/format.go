package eval

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/compose/compose/cmd/compose/internal/eval/stats"
	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/llm"
)

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

// percentUnder writes a share that is under a bound, and rounds it down if it would not read so.
func percentUnder(share, bound float64) string {
	if math.Round(1000*share)/1000 < bound {
		return percent(share)
	}
	return roundedDown(100*share, 2) + "%"
}

func percents(i stats.Interval) string { return fmt.Sprintf("%.1f to %.1f", 100*i[0], 100*i[1]) }

// points writes a difference of scores in hundredths. It never rounds to 0 what is not 0, so
// that an interval reads as it is.
func points(difference float64) string {
	size := math.Abs(100 * difference)
	if size == 0 {
		return "0"
	}
	decimals := max(1, int(-math.Floor(math.Log10(size))))
	return strings.TrimSuffix(strconv.FormatFloat(100*difference, 'f', decimals, 64), ".0")
}

func signedPoints(difference float64) string {
	if difference > 0 {
		return "+" + points(difference)
	}
	return points(difference)
}

// pValue rounds down, so that a p under 0.05 never reads as 0.05.
func pValue(p float64) string {
	if p < 0.001 {
		return "p < 0.001"
	}
	return "p = " + roundedDown(p, 3)
}

// roundedDown writes a share with at most so many decimals.
func roundedDown(share float64, decimals int) string {
	const slack = 1e-9 // for a share such as 0.29, which is a little less as a float
	scale := math.Pow10(decimals)
	return strconv.FormatFloat(math.Floor(scale*share+slack)/scale, 'f', -1, 64)
}

func span(seconds float64) string {
	return terminal.Span(time.Duration(seconds * float64(time.Second)))
}

func tokens(used llm.Usage) int { return used.InputTokens + used.OutputTokens }

// Table returns the scores, under a row of headings.
func (s *Summary) Table() [][]string {
	var table [][]string
	add := func(heading string, cell func(*Score) string) {
		cells := []string{heading}
		for _, v := range s.Variants {
			cells = append(cells, cell(v))
		}
		if table == nil {
			table = make([][]string, len(cells))
		}
		for i := range cells {
			table[i] = append(table[i], cells[i])
		}
	}
	add("VARIANT", func(v *Score) string { return v.Name })
	add("ROWS", func(v *Score) string { return strconv.Itoa(v.N) })
	add("SCORE", func(v *Score) string { return percent(v.Score) })
	add("95% INTERVAL", func(v *Score) string { return percents(v.Interval) })
	if s.results.Repeat > 1 {
		add(fmt.Sprintf("PASS ALL %d", s.results.Repeat), func(v *Score) string { return percent(v.PassAll) })
	}
	add("MEDIAN TIME", func(v *Score) string { return span(v.Seconds) })
	add("TOKENS", func(v *Score) string { return strconv.Itoa(tokens(v.Usage)) })
	add("COST", func(v *Score) string {
		if v.Usage.Cost == nil {
			return "-"
		}
		return v.Usage.Cost.Round(6).String() + " " + v.Usage.Currency
	})
	return table
}
