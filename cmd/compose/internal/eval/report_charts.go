package eval

import (
	"math"
	"slices"
	"strconv"

	"github.com/compose/compose/internal/text"
)

// colours is how many the template has for variants.
const colours = 6

// A tick is a mark on an axis, at a place in its chart.
type tick struct {
	At    float64
	Label string
}

// A point is a variant in a chart, with the ends of its interval along the axis of scores.
type point struct {
	Number, Colour int
	Name, Label    string
	X, Y           float64
	Low, High      float64
}

func newPoint(index int, v *Score) point {
	return point{Number: index + 1, Colour: index % colours, Name: text.Line(v.Name, 90), Label: percent(v.Score)}
}

// An axis maps values from 0 up to Most to places in a chart.
type axis struct{ From, To, Most float64 }

func (a axis) place(value float64) float64 {
	return math.Round(10*(a.From+(a.To-a.From)*value/a.Most)) / 10
}

func (a axis) ticks(label func(float64) string) (ticks []tick) {
	const steps = 4
	for i := range steps + 1 {
		value := a.Most * float64(i) / steps
		ticks = append(ticks, tick{At: a.place(value), Label: label(value)})
	}
	return ticks
}

func wholePercent(share float64) string { return strconv.Itoa(int(100*share)) + "%" }

// A scoreChart has a line for each variant's interval. Its places across are in hundredths of its width.
type scoreChart struct {
	Height, Bottom float64
	Ticks          []tick
	Points         []point
	Min            float64 // the place of the least score that passes, or 0
}

func scoreChartOf(s *Summary) scoreChart {
	const lineHeight = 48
	across := axis{From: 4, To: 95, Most: 1}
	chart := scoreChart{Ticks: across.ticks(wholePercent), Bottom: float64(len(s.Variants)*lineHeight + 8)}
	chart.Height = chart.Bottom + 22
	if s.min > 0 {
		chart.Min = across.place(s.min)
	}
	for i, v := range s.Variants {
		p := newPoint(i, v)
		p.X = across.place(v.Score)
		p.Y = float64(i*lineHeight + 34)
		p.Low = across.place(v.Interval[0])
		p.High = across.place(v.Interval[1])
		chart.Points = append(chart.Points, p)
	}
	return chart
}

// A plot sets the scores against what they cost.
type plot struct {
	Title      string
	Across, Up []tick
	Points     []point
}

// plotsOf plots the cost, or else the tokens if any were counted, and the time.
func plotsOf(variants []*Score) (plots []plot) {
	currency := variants[0].Usage.Currency
	lacksCost := func(v *Score) bool { return v.Usage.Cost == nil || v.Usage.Currency != currency }
	switch {
	case !slices.ContainsFunc(variants, lacksCost):
		perThousand := func(v *Score) float64 { return 1000 * v.Usage.Cost.InexactFloat64() / float64(len(v.tries)) }
		plots = append(plots, plotOf(currency+" for 1,000 tries", variants, perThousand))
	case slices.ContainsFunc(variants, func(v *Score) bool { return tokens(v.Usage) > 0 }):
		perTry := func(v *Score) float64 { return float64(tokens(v.Usage)) / float64(len(v.tries)) }
		plots = append(plots, plotOf("tokens a try", variants, perTry))
	}
	if slices.ContainsFunc(variants, func(v *Score) bool { return v.Seconds >= 1 }) {
		return append(plots, plotOf("median seconds a try", variants, func(v *Score) float64 { return v.Seconds }))
	}
	return append(plots, plotOf("median milliseconds a try", variants, func(v *Score) float64 { return 1000 * v.Seconds }))
}

func plotOf(title string, variants []*Score, measure func(*Score) float64) plot {
	most := 0.0
	for _, v := range variants {
		most = max(most, measure(v))
	}
	across := axis{From: 48, To: 400, Most: roundAbove(most)}
	up := axis{From: 200, To: 14, Most: 1}
	short := func(value float64) string {
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64) // it was just written
		return strconv.FormatFloat(rounded, 'f', -1, 64)
	}
	p := plot{Title: title, Across: across.ticks(short), Up: up.ticks(wholePercent)}
	for i, v := range variants {
		dot := newPoint(i, v)
		dot.Label += " at " + short(measure(v))
		dot.X = across.place(measure(v))
		dot.Y = up.place(v.Score)
		dot.Low = up.place(v.Interval[0])
		dot.High = up.place(v.Interval[1])
		p.Points = append(p.Points, dot)
	}
	return p
}

// roundAbove returns a number a little above a value, whose quarters are round.
func roundAbove(value float64) float64 {
	if value <= 0 {
		return 1
	}
	unit := math.Pow(10, math.Floor(math.Log10(value)))
	for _, factor := range []float64{1.2, 2, 4, 6, 8} {
		if value < factor*unit {
			return factor * unit
		}
	}
	return 12 * unit
}
