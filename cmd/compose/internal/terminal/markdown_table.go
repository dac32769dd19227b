package terminal

import (
	"fmt"
	"strings"

	"charm.land/lipgloss/v2"
)

// endTable shows the rows that are held, in columns. Lines that make no table, or one that
// is too wide for the terminal, keep their bars.
func (m *markdown) endTable() {
	rows := m.table
	m.table = nil
	lines, fits := columns(rows, Width(m.out))
	if !fits {
		lines = nil
		for _, row := range rows {
			lines = append(lines, inline(prose, row))
		}
	}
	for _, line := range lines {
		fmt.Fprintln(m.out, line)
	}
}

// columns lays out a table: a heading, a rule, and rows with as many cells as the heading.
func columns(rows []string, room int) (lines []string, fits bool) {
	if len(rows) < 2 || strings.Trim(rows[1], "|-: ") != "" {
		return nil, false
	}
	cells := [][]string{cellsOf(rows[0], prose.Bold(true))}
	for _, row := range rows[2:] {
		cells = append(cells, cellsOf(row, prose))
	}
	widths := make([]int, len(cells[0]))
	for _, row := range cells {
		if len(row) != len(widths) {
			return nil, false
		}
		for i, cell := range row {
			widths[i] = max(widths[i], lipgloss.Width(cell))
		}
	}
	const gap = 2
	total := -gap
	for _, width := range widths {
		total += width + gap
	}
	if total > room {
		return nil, false
	}
	for _, row := range cells {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString(cell + strings.Repeat(" ", widths[i]-lipgloss.Width(cell)+gap))
		}
		lines = append(lines, strings.TrimRight(line.String(), " "))
	}
	return lines, true
}

func cellsOf(row string, style lipgloss.Style) []string {
	row = strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(row), "|"), "|")
	var cells []string
	for cell := range strings.SplitSeq(row, "|") {
		cells = append(cells, inline(style, strings.TrimSpace(cell)))
	}
	return cells
}
