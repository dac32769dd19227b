package eval

import (
	"bufio"
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"path/filepath"
	"strings"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/internal/atomicfile"
	"github.com/compose/compose/internal/text"
)

//go:embed report.html
var reportTemplate string

// A page is what the report's template is given.
type page struct {
	Title, About                 string
	Verdicts, Failures, Cautions []string
	Table                        [][]string
	Scores                       scoreChart
	Plots                        []plot
	ByScorer                     [][]string // nil with one scorer
	Matrices                     []matrix
	Lists                        []rowList
}

func writeReport(dir string, s *Summary) error {
	showCommand := func(of sample) string {
		store := filepath.Join(cmp.Or(of.baselineDir, dir), workFolder, storeFile)
		return fmt.Sprintf("compose show %s --store %s --as-case", text.ShellWord(of.Session), text.ShellWord(store))
	}
	functions := template.FuncMap{"printable": text.Printable, "showCommand": showCommand}
	layout, err := template.New("").Funcs(functions).Parse(reportTemplate)
	if err != nil {
		return err
	}
	return atomicfile.Stream(filepath.Join(dir, ReportFile), func(w io.Writer) error {
		buffered := bufio.NewWriter(w)
		if err := layout.Execute(buffered, pageOf(s)); err != nil {
			return err
		}
		return buffered.Flush()
	})
}

func pageOf(s *Summary) page {
	r := s.results
	p := page{
		Title:    "Evaluation on " + filepath.Base(r.Data),
		About:    fmt.Sprintf("%s, %s each. Scored by %s.", text.Count(len(r.Rows), "row"), text.Count(r.Repeat, "try"), scorerNames(r.Scorers)),
		Verdicts: s.Verdicts(),
		Cautions: s.Cautions(),
		Table:    s.Table(),
		Scores:   scoreChartOf(s),
		Plots:    plotsOf(s.Variants),
		ByScorer: byScorer(s),
		Matrices: matricesOf(r),
		Lists:    listsOf(s),
	}
	for i, heading := range p.Table[0] {
		p.Table[0][i] = strings.ToLower(heading)
	}
	if r.JudgeUsage.Requests > 0 {
		p.About += " The judge used " + terminal.Usage(r.JudgeUsage) + "."
	}
	for _, gate := range s.Gates() {
		p.Failures = append(p.Failures, gate.Failures...)
	}
	return p
}

// byScorer returns the share of each variant's tries that each scorer has passed, under a row of headings.
func byScorer(s *Summary) [][]string {
	if len(s.results.Scorers) < 2 {
		return nil
	}
	table := [][]string{{"variant"}}
	for _, by := range s.results.Scorers {
		table[0] = append(table[0], by.Name)
	}
	for _, v := range s.Variants {
		row := []string{v.Name}
		for i := range s.results.Scorers {
			passed := 0
			for _, t := range v.tries {
				if t.isScored() && t.Marks[i].Outcome == pass {
					passed++
				}
			}
			row = append(row, percent(float64(passed)/float64(len(v.tries))))
		}
		table = append(table, row)
	}
	return table
}
