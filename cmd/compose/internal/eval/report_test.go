package eval

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/net/html"

	"github.com/compose/compose/cmd/compose/internal/batch"
	"github.com/compose/compose/cmd/compose/internal/eval/stats"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/runner"
)

// scoredResults has a row for each label, and a variant for each list of outputs.
func scoredResults(name string, labels []string, outputs ...[]string) *results {
	r := &results{Data: name, Repeat: 1}
	for i, label := range labels {
		r.Rows = append(r.Rows, batch.Row{ID: fmt.Sprint(name, i), Cells: map[string]any{name: label}})
	}
	for i, given := range outputs {
		v := &variantResults{Name: fmt.Sprint(name, i)}
		for _, output := range given {
			encoded, _ := schema.Encode(output)
			v.Tries = append(v.Tries, []*try{{Session: name, Status: runner.Succeeded, Output: encoded}})
		}
		r.Variants = append(r.Variants, v)
	}
	Expectation{Field: ".", Column: name}.score(r)
	return r
}

func reportOf(t *testing.T, r *results) string {
	t.Helper()
	dir := t.TempDir()
	if err := writeReport(dir, summarize(r, nil, 0.5)); err != nil {
		t.Fatal(err)
	}
	page, err := os.ReadFile(filepath.Join(dir, ReportFile))
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

func TestTextStaysTextInAReportThatLoadsNothing(t *testing.T) {
	const markup = `"><img src=x><script>a()<script>`
	page := reportOf(t, scoredResults(markup, []string{markup, "b"}, []string{markup, markup}, []string{"b", "b"}))
	document, err := html.Parse(strings.NewReader(page))
	if err != nil {
		t.Fatal(err)
	}
	shown := 0
	for node := range document.Descendants() {
		if node.Type == html.TextNode && node.Data == markup {
			shown++
		}
		if node.Type == html.ElementNode && (node.Data == "script" || node.Data == "img" || node.Data == "link") {
			t.Errorf("the report has a %s", node.Data)
		}
		for _, attribute := range node.Attr {
			if attribute.Key == "src" || attribute.Key == "href" {
				t.Errorf("the report has %+v", attribute)
			}
		}
	}
	if bad := regexp.MustCompile(`NaN|Inf|ZgotmplZ|url\(|@import`).FindString(page); shown == 0 || bad != "" {
		t.Errorf("the text is shown %d times, and the report has %q", shown, bad)
	}
}

func TestAReportOfThousandsOfRowsStaysSmall(t *testing.T) {
	var labels, wrong []string
	for i := range 5000 {
		labels = append(labels, strconv.Itoa(i))
		wrong = append(wrong, strings.Repeat("long ", 400))
	}
	page := reportOf(t, scoredResults("v", labels, labels, wrong))
	if len(page) > 500<<10 || !strings.Contains(page, "Worse in v1 than in v0 (5000)") || !strings.Contains(page, "4800 more are in") {
		t.Errorf("the report has %d bytes, or does not say what it leaves out", len(page))
	}
	if strings.Contains(page, "Confusion") {
		t.Error("answers that all differ are taken for labels")
	}
}

func TestAMatrixCountsWhatWasGivenForEachLabel(t *testing.T) {
	m := matricesOf(scoredResults("v", []string{"b", "a", "A", "a", "b"}, []string{"B", "a", "b", "c", "b"}))[0]
	var got [][]int
	for _, row := range m.Rows {
		var counts []int
		for _, cell := range row.Cells {
			counts = append(counts, cell.Count)
		}
		got = append(got, counts)
	}
	if diff := cmp.Diff([][]int{{1, 1, 1, 0}, {0, 2, 0, 0}}, got) + cmp.Diff([]string{"a", "b", "c", otherLabel}, m.Given); diff != "" {
		t.Error(diff)
	}
}

func TestAVerdictsWordsAgreeWithItsRoundedNumbers(t *testing.T) {
	for want, d := range map[string]stats.Difference{
		"b is better than a by 9 points (95%: 2 to 16; p = 0.01).":       {Difference: 0.09, Interval: stats.Interval{0.02, 0.16}, P: 0.01},
		"b is better than a by 0.5 points (95%: 0.003 to 1; p = 0.049).": {Difference: 0.005, Interval: stats.Interval{0.00003, 0.01}, P: 0.04999},
		"b is worse than a by 40 points (95%: 25.5 to 51.2; p < 0.001).": {Difference: -0.4, Interval: stats.Interval{-0.512, -0.255}, P: 1e-9},
		"No difference between a and b can be told from 40 rows (+5 points for b; 95%: -0.01 to +12; p = 0.05).": {
			Difference: 0.05, Interval: stats.Interval{-0.0001, 0.12}, P: 0.0504},
	} {
		c := &Comparison{A: "a", B: "b", N: 40, Difference: d}
		if got := c.verdict(c.A); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestAMatrixNamesOnlyTheCommonestLabelsThatNoRowExpects(t *testing.T) {
	given := strings.Fields("b c d e f g z Z")
	m := matricesOf(scoredResults("v", slices.Repeat([]string{"a"}, len(given)), given))[0]
	if diff := cmp.Diff([]string{"a", "z", "b", "c", "d", "e", otherLabel}, m.Given); diff != "" {
		t.Error(diff)
	}
	if cells := m.Rows[0].Cells; cells[1].Count != 2 || cells[6].Count != 2 {
		t.Errorf("got %+v", cells)
	}
}

func TestAReportHasTheCommandThatMakesATestOfATry(t *testing.T) {
	page := reportOf(t, scoredResults("s-1", []string{"a"}, []string{"b"}))
	if !regexp.MustCompile(`<code>compose show s-1 --store \S+sessions.db\S* --as-case</code>`).MatchString(page) {
		t.Errorf("got %s", page)
	}
}
