package eval

import (
	"slices"
	"strings"

	"github.com/compose/compose/internal/text"
)

const (
	// A column is one of labels if it has at most so many values, each of at most so many bytes.
	maxLabels    = 30
	maxLabelSize = 60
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

func matrixOf(r *results, v *variantResults, x Expectation, labels []string) matrix {
	counts := make([][]int, len(labels))
	for i := range counts {
		counts[i] = make([]int, len(labels)+1)
	}
	totals := make([]int, len(labels))
	for i, row := range r.Rows {
		expected := labelIndex(labels, row.Text(x.Column))
		for _, t := range v.Tries[i] {
			given := len(labels)
			if t.isScored() {
				given = labelIndex(labels, x.pick(t.Output))
			}
			if t.isScored() && x.mark(row, t.Output).Outcome == pass { // as for a number that is spelt another way
				given = expected
			}
			counts[expected][given]++
			totals[expected]++
		}
	}

	m := matrix{Variant: v.Name, Field: x.String()}
	for i, label := range labels {
		name := text.Line(shown(label), maxLabelSize)
		m.Given = append(m.Given, name)
		row := matrixRow{Expected: name}
		for j, n := range counts[i] {
			row.Cells = append(row.Cells, matrixCell{Count: n, IsRight: i == j, Shade: (4*n + totals[i] - 1) / totals[i]})
		}
		m.Rows = append(m.Rows, row)
	}
	m.Given = append(m.Given, otherLabel)
	return m
}
