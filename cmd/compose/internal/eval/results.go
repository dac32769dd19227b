package eval

import (
	"encoding/json"
	"errors"
	"iter"
	"os"
	"path/filepath"
	"slices"

	"github.com/compose/compose/cmd/compose/internal/batch"
	"github.com/compose/compose/internal/atomicfile"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

const resultsVersion = 1

// results are all the tries of an evaluation with their marks. Their file is what a later
// evaluation takes as its baseline.
type results struct {
	Version    int               `json:"version"`
	Data       string            `json:"data"`
	Repeat     int               `json:"repeat"`
	Scorers    []scorer          `json:"scorers"`
	JudgeUsage llm.Usage         `json:"judge_usage,omitzero"`
	Rows       []batch.Row       `json:"rows"`
	Variants   []*variantResults `json:"variants"`
}

type scorer struct {
	Name   string `json:"name"`
	Digest string `json:"digest"` // of all that decides its marks

	expectation *Expectation // if it is one
}

type variantResults struct {
	Name  string   `json:"name"`
	Spec  string   `json:"spec"`
	Model string   `json:"model,omitempty"`
	Tries [][]*try `json:"tries"` // by row, and then by repeat
}

// A try is one session of a variant on a row.
type try struct {
	Session string          `json:"session"`
	Status  runner.Status   `json:"status"`
	Output  json.RawMessage `json:"output,omitempty"`
	Failure string          `json:"failure,omitempty"` // why it fails with no scorer asked
	Marks   []mark          `json:"marks,omitempty"`   // by scorer
	Seconds float64         `json:"seconds"`
	Usage   llm.Usage       `json:"usage"`

	result *runner.Result
	calls  []*call
}

// A mark is what one scorer says of one try.
type mark struct {
	Outcome outcome `json:"outcome"`
	Reason  string  `json:"reason,omitempty"`
}

type outcome string

const (
	pass   outcome = "pass"
	fail   outcome = "fail"
	broken outcome = "broken" // the scorer gave no answer
)

func (t *try) isScored() bool { return t.Status == runner.Succeeded && t.Failure == "" }

func (t *try) has(o outcome) bool {
	return slices.ContainsFunc(t.Marks, func(m mark) bool { return m.Outcome == o })
}

func (t *try) outcome() outcome {
	switch {
	case !t.isScored() || t.has(fail):
		return fail
	case t.has(broken):
		return broken
	}
	return pass
}

func countPasses(tries []*try) int { return countOutcome(tries, pass) }

func countOutcome(tries []*try, o outcome) (count int) {
	for _, t := range tries {
		if t.outcome() == o {
			count++
		}
	}
	return count
}

// scored yields each try that the scorers are asked about, with its row.
func (r *results) scored() iter.Seq2[batch.Row, *try] {
	return func(yield func(batch.Row, *try) bool) {
		for _, v := range r.Variants {
			for i, tries := range v.Tries {
				for _, t := range tries {
					if t.isScored() && !yield(r.Rows[i], t) {
						return
					}
				}
			}
		}
	}
}

func (r *results) save(dir string) error {
	data, err := schema.Encode(r)
	if err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(dir, resultsFile), append(data, '\n'))
}

func readResults(dir string) (*results, error) {
	data, err := os.ReadFile(filepath.Join(dir, resultsFile))
	if err != nil {
		return nil, err
	}
	r := new(results)
	if err := schema.Unmarshal(data, r); err != nil {
		return nil, err
	}
	if r.Version > resultsVersion {
		return nil, errors.New("a newer version of this program wrote it")
	}
	if !r.isWhole() {
		return nil, errors.New("it does not have every try of an evaluation")
	}
	return r, nil
}

func (r *results) isWhole() bool {
	lacksTry := func(tries []*try) bool { return len(tries) != r.Repeat || slices.Contains(tries, nil) }
	for _, v := range r.Variants {
		if v == nil || len(v.Tries) != len(r.Rows) || slices.ContainsFunc(v.Tries, lacksTry) {
			return false
		}
	}
	for _, t := range r.scored() {
		if len(t.Marks) != len(r.Scorers) {
			return false
		}
	}
	return r.Repeat > 0 && len(r.Variants) > 0
}
