package main

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// A table is a group of trials with one kind of workload.
type table int

const (
	agentTable    table = iota // an agent talks to the fake model
	postgresTable              // durable steps on PostgreSQL
	fanOutTable                // durable steps on SQLite, side by side
	sessionTable               // short runs in a session with a past
	tableCount
)

// A cell is one row's figure for one contender.
type cell struct{ row, contender string }

// results holds the samples of each cell.
type results map[cell][]float64

func (r results) add(c contender, t trial, samples []sample) {
	for _, row := range t.rows {
		for _, s := range samples {
			if value := row.read(s); value > 0 {
				r[cell{row.key, c.name}] = append(r[cell{row.key, c.name}], value)
			}
		}
	}
}

// best returns the least figure of the contenders, or NaN if one has none.
func (r results) best(row string, contenders ...string) float64 {
	least := math.Inf(1)
	for _, name := range contenders {
		least = min(least, median(r[cell{row, name}]))
	}
	return least
}

func median(values []float64) float64 {
	n := len(values)
	if n == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(n-1)/2] + sorted[n/2]) / 2
}

// tables returns each table that has a figure, with an empty line after it.
func (r results) tables(entered []contender) string {
	var text strings.Builder
	for which := range tableCount {
		columns := slices.DeleteFunc(slices.Clone(entered), func(c contender) bool { return !slices.Contains(c.tables, which) })
		body := r.rows(which, columns)
		if body == "" {
			continue
		}
		head := []string{""}
		for _, c := range columns {
			head = append(head, c.title)
		}
		text.WriteString(line(head...) + "|---" + strings.Repeat("|--:", len(columns)) + "|\n" + body + "\n")
	}
	return text.String()
}

func (r results) rows(which table, columns []contender) string {
	var text strings.Builder
	for _, t := range trials {
		if t.table != which {
			continue
		}
		for _, row := range t.rows {
			cells := []string{row.title}
			for _, c := range columns {
				cells = append(cells, figure(r.best(row.key, c.name)))
			}
			if slices.ContainsFunc(cells[1:], func(cell string) bool { return cell != absent }) {
				text.WriteString(line(cells...))
			}
		}
	}
	return text.String()
}

func line(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

const absent = "–"

// figure writes three digits, or two of a fraction.
func figure(value float64) string {
	switch {
	case math.IsNaN(value):
		return absent
	case value < 1:
		return fmt.Sprintf("%#.2g", value)
	}
	return strconv.FormatFloat(value, 'f', max(0, 2-int(math.Log10(value))), 64)
}

func machine() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	_, name, _ := strings.Cut(string(info), "model name")
	name, _, _ = strings.Cut(name, "\n")
	return fmt.Sprintf("%d cores of %s, %s, %s/%s", runtime.NumCPU(), strings.Trim(name, "\t :"), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func load() string {
	averages, _ := os.ReadFile("/proc/loadavg")
	lastMinute, _, _ := strings.Cut(string(averages), " ")
	return lastMinute
}
