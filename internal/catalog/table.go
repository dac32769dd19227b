package catalog

import (
	"cmp"
	_ "embed"
	"iter"
	"strconv"
	"strings"

	"github.com/shopspring/decimal"
)

// table has a line for each model, after comments that name its columns.
//
//go:embed models.tsv
var table string

// Date returns the day of the catalogue's data, as YYYY-MM-DD.
func Date() string {
	date, _, _ := strings.Cut(strings.TrimPrefix(table, "# "), ".")
	return date
}

// lines yields the line of each model.
func lines() iter.Seq[string] {
	return func(yield func(string) bool) {
		for line := range strings.Lines(table) {
			if line[0] == '#' {
				continue
			}
			if !yield(strings.TrimSpace(line)) {
				return
			}
		}
	}
}

// findLine returns the line of exactly this model.
func findLine(provider, name string) (string, bool) {
	if strings.ContainsAny(name, "\t\n") {
		return "", false
	}
	start := strings.Index(table, "\n"+provider+"\t"+name+"\t")
	if start < 0 {
		return "", false
	}
	line, _, _ := strings.Cut(table[start+1:], "\n")
	return strings.TrimSpace(line), true
}

// splitKey returns the first three columns of a line.
func splitKey(line string) (provider, name string, kind Kind) {
	provider, line, _ = strings.Cut(line, "\t")
	name, line, _ = strings.Cut(line, "\t")
	line, _, _ = strings.Cut(line, "\t")
	return provider, name, Kind(line)
}

// decode reads a line. It trusts the line, since a test decodes every one.
func decode(line string) Model {
	var columns [10]string // a line omits empty columns at its end
	copy(columns[:], strings.Split(line, "\t"))

	m := Model{
		Provider:    columns[0],
		Name:        columns[1],
		Kind:        Kind(columns[2]),
		InputWindow: number(columns[3]),
		OutputCap:   number(columns[4]),
		Levels:      decodeFacts(columns[7]),
		Retires:     columns[8],
		Successor:   columns[9],
	}
	for tier := range strings.FieldsSeq(columns[5]) {
		m.Prices = append(m.Prices, decodePrice(tier))
	}
	stated := decodeFacts(columns[6])
	for _, f := range m.facts() {
		*f.value = stated[f.word]
	}
	return m
}

// A namedFact is a field of a Model and its word in the table.
type namedFact struct {
	word   string
	value  *Fact
	ofHost bool // it is true of the model at this host only
}

func (m *Model) facts() []namedFact {
	return []namedFact{
		{word: "images", value: &m.Images},
		{word: "pdfs", value: &m.PDFs},
		{word: "tools", value: &m.Tools},
		{word: "forced", value: &m.ForcedChoice},
		{word: "sampling", value: &m.Sampling},
		{word: "schema", value: &m.NativeSchema, ofHost: true},
		{word: "reasoning", value: &m.Reasoning},
		{word: "adaptive", value: &m.AdaptiveThinking},
		{word: "between-tools", value: &m.BetweenTools},
		{word: "by-default", value: &m.ThinksByDefault},
		{word: "always", value: &m.AlwaysThinks},
		{word: "responses-only", value: &m.ResponsesOnly, ofHost: true},
		{word: "tools-need-responses", value: &m.ToolsNeedResponses, ofHost: true},
	}
}

// decodeFacts reads words such as "images !sampling".
func decodeFacts(column string) map[string]Fact {
	facts := map[string]Fact{}
	for word := range strings.FieldsSeq(column) {
		word, negated := strings.CutPrefix(word, "!")
		facts[word] = Yes
		if negated {
			facts[word] = No
		}
	}
	return facts
}

// decodePrice reads a tier such as "2.5/0.25//15" or "272000:5/0.5//22.5".
func decodePrice(tier string) Price {
	above, amounts, found := strings.Cut(tier, ":")
	if !found {
		amounts = tier
		above = ""
	}
	parts := strings.Split(amounts, "/")
	input := parts[0]
	return Price{
		Above:       number(above),
		Input:       decimal.RequireFromString(input),
		CachedInput: decimal.RequireFromString(cmp.Or(parts[1], input)),
		CacheWrite:  decimal.RequireFromString(cmp.Or(parts[2], input)),
		Output:      decimal.RequireFromString(cmp.Or(parts[3], "0")),
	}
}

// number returns the integer that s holds, or 0.
func number(s string) int {
	n, _ := strconv.Atoi(s)
	return n
}
