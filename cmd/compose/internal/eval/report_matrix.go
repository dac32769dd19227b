package eval

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
)

const (
	// A column is one of labels if it has at most so many values, each of at most so many bytes.
	maxLabels    = 30
	maxLabelSize = 60
	// maxUnexpected is how many of the labels that no row expects get a column.
	maxUnexpected = 5
	// otherLabel heads the column of the tries that gave none of the labels.
	otherLabel = "(other or none)"
)

// A matrix counts a variant's tries by the label that was expected and the one that it gave.
type matrix struct {
	Variant, Field string
	Given          []string
	Rows           []matrixRow
}

type matrixRow struct {
	Expected string
	Cells    []matrixCell
}

type matrixCell struct {
	Count   int
	IsRight bool
	Shade   int // from 0 to 4, by the cell's share of its row
}

func matricesOf(r *results) (matrices []matrix) {
	for _, by := range r.Scorers {
		if by.expectation == nil {
			continue
		}
		labels := labelsOf(r, by.expectation.Column)
		if labels == nil {
			continue
		}
		for _, v := range r.Variants {
			matrices = append(matrices, matrixOf(r, v, *by.expectation, labels))
		}
	}
	return matrices
}

// labelsOf returns a column's values in order, or nil if they do not look like labels.
func labelsOf(r *results, column string) (labels []string) {
	for _, row := range r.Rows {
		cell := row.Text(column)
		if labelIndex(labels, cell) < len(labels) {
			continue
		}
		if len(labels) == maxLabels || len(cell) > maxLabelSize {
			return nil
		}
		labels = append(labels, strings.TrimSpace(cell))
	}
	if len(labels) == len(r.Rows) && len(labels) > maxLabels/3 { // each row has an answer of its own
		return nil
	}
	slices.Sort(labels)
	return labels
}

// labelIndex returns len(labels) for a value that is none of them.
func labelIndex(labels []string, value any) int {
	i := slices.IndexFunc(labels, func(label string) bool { return matchesCell(value, label) })
	if i < 0 {
		return len(labels)
	}
	return i
}

// unexpectedLabels returns the commonest labels that a variant gave and that no row expects.
func unexpectedLabels(r *results, v *variantResults, x Expectation, labels []string) []string {
	counts := map[string]int{}
	for i, row := range r.Rows {
		for _, t := range v.Tries[i] {
			if !t.isScored() || x.mark(row, t.Output).Outcome == pass {
				continue
			}
			value := x.pick(t.Output)
			label := strings.ToLower(strings.TrimSpace(schema.Text(value)))
			isLabel := value != nil && label != "" && len(label) <= maxLabelSize && matchesCell(value, label)
			if isLabel && labelIndex(labels, value) == len(labels) {
				counts[label]++
			}
		}
	}
	commonest := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(counts[b]-counts[a], strings.Compare(a, b))
	})
	return commonest[:min(len(commonest), maxUnexpected)]
}

func matrixOf(r *results, v *variantResults, x Expectation, labels []string) matrix {
	columns := slices.Concat(labels, unexpectedLabels(r, v, x, labels))
	counts := make([][]int, len(labels))
	for i := range counts {
		counts[i] = make([]int, len(columns)+1)
	}
	totals := make([]int, len(labels))
	for i, row := range r.Rows {
		expected := labelIndex(labels, row.Text(x.Column))
		for _, t := range v.Tries[i] {
			given := len(columns)
			if t.isScored() {
				given = labelIndex(columns, x.pick(t.Output))
			}
			if t.isScored() && x.mark(row, t.Output).Outcome == pass { // as for a number that is spelt another way
				given = expected
			}
			counts[expected][given]++
			totals[expected]++
		}
	}

	m := matrix{Variant: v.Name, Field: x.String()}
	for _, label := range columns {
		m.Given = append(m.Given, text.Line(shown(label), maxLabelSize))
	}
	for i := range labels {
		row := matrixRow{Expected: m.Given[i]}
		for j, n := range counts[i] {
			row.Cells = append(row.Cells, matrixCell{Count: n, IsRight: i == j, Shade: (4*n + totals[i] - 1) / totals[i]})
		}
		m.Rows = append(m.Rows, row)
	}
	m.Given = append(m.Given, otherLabel)
	return m
}
