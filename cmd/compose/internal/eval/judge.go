package eval

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/compose/compose/cmd/compose/internal/batch"
	"github.com/compose/compose/internal/atomicfile"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

// A question is a row of the judge's batch. It is named for its prompt, so one output for one
// row is judged once, whichever tries gave it.
type question struct {
	ID     string `json:"id"`
	Prompt string `json:"prompt"`
}

func questionOf(row batch.Row, t *try) question {
	// As JSON, neither the row nor the output can close its own quotation.
	data := schema.Text(struct {
		Row    map[string]any  `json:"row"`
		Output json.RawMessage `json:"output"`
	}{row.Cells, t.Output})
	return question{ID: digest(data), Prompt: data}
}

// openJudge opens the batch that judges the tries so far. It returns nil if there is none to judge.
func (e *Evaluation) openJudge(ctx context.Context, r *results) (*batch.Batch, error) {
	name, err := behaviourDigest(ctx, e.Judge)
	if err != nil {
		return nil, err
	}
	// What the user has said of the file of rows, such as its columns, does not hold for the questions.
	o := batch.Options{
		Plan:           e.Judge,
		Host:           e.Batch.Host,
		Tenant:         e.Batch.Tenant,
		Rows:           e.workPath(questionsFile),
		Out:            e.workPath("judge-" + digest(name, e.Principal.Tenant) + ".jsonl"),
		Concurrency:    e.Batch.Concurrency,
		MaxCost:        e.Batch.MaxCost,
		SpentElsewhere: e.tries.cost(),
		RetryFailed:    true,
		Disposable:     true,
		Observe:        func() batch.RowObserver { return judgeGuard{} },
		Warn:           e.Batch.Warn,
	}

	asked := map[string]bool{}
	err = atomicfile.Stream(o.Rows, func(w io.Writer) error {
		for row, t := range r.scored() {
			q := questionOf(row, t)
			if asked[q.ID] {
				continue
			}
			asked[q.ID] = true
			if err := json.NewEncoder(w).Encode(q); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil || len(asked) == 0 {
		return nil, err
	}
	return batch.Open(ctx, o)
}

// countEarlierVerdicts makes what the judge has cost so far count towards the cap of the tries that are left.
func (e *Evaluation) countEarlierVerdicts(ctx context.Context) error {
	p := e.tries.Progress()
	if e.Judge == nil || e.Batch.MaxCost == nil || p.Done() == p.Total {
		return nil
	}
	r, err := e.collect()
	if err != nil {
		return err
	}
	verdicts, err := e.openJudge(ctx, r)
	if verdicts == nil {
		return err
	}
	defer verdicts.Close()
	for _, b := range e.tries {
		b.SpentElsewhere = costOf(verdicts.Progress().Usage)
	}
	return nil
}

func (e *Evaluation) judge(ctx context.Context, r *results) error {
	r.Scorers = append(r.Scorers, scorer{Name: "the judge (" + batch.ModelName(e.Judge) + ")", Digest: batch.SpecDigest(e.Judge)})
	b, err := e.openJudge(ctx, r)
	if b == nil {
		return err
	}
	defer b.Close()
	if err := e.Show(ctx, "judge", b); err != nil {
		return fmt.Errorf("the judge: %w", err)
	}
	r.JudgeUsage = b.Progress().Usage
	lines, err := b.Lines()
	if err != nil {
		return err
	}
	for row, t := range r.scored() {
		t.Marks = append(t.Marks, markOfVerdict(lines[questionOf(row, t).ID].Result))
	}
	return nil
}

func markOfVerdict(result *runner.Result) mark {
	if result.Error != nil {
		return mark{Outcome: broken, Reason: text.Line(fmt.Sprintf("%s: %s", result.Error.Code, result.Error.Message), maxReason)}
	}
	var verdict struct {
		Pass   bool   `json:"pass"`
		Reason string `json:"reason"`
	}
	if err := result.Decode(&verdict); err != nil {
		return mark{Outcome: broken, Reason: err.Error()}
	}
	m := mark{Outcome: fail, Reason: text.Head(verdict.Reason, maxReason)}
	if verdict.Pass {
		m.Outcome = pass
	}
	return m
}

// A judgeGuard fails an answer that has a block of code amid other words. The output layer would
// take JSON from that block, where the judge may only have quoted the output.
type judgeGuard struct{}

func (judgeGuard) Prepare(req *runner.Request) {
	req.Middleware = append(req.Middleware, runner.Middleware{Name: "judge", Model: refuseQuotations})
}

func (judgeGuard) Follow(runner.Event) {}

func (judgeGuard) Notes() json.RawMessage { return nil }

func refuseQuotations(ctx context.Context, call *runner.ModelCall, next runner.ModelHandler) (*llm.Response, error) {
	resp, err := next(ctx, call)
	if err != nil || len(resp.Message.Calls) > 0 {
		return resp, err
	}
	said := strings.TrimSpace(resp.Message.Text)
	hasBlock := strings.Contains(said, "```") || strings.Contains(said, "~~~")
	bare := strings.TrimPrefix(strings.Trim(said, "`~"), "json")
	if hasBlock && !json.Valid([]byte(bare)) {
		return nil, &llm.Error{Code: llm.CodeModelError, Message: "the answer has other words beside {pass, reason}"}
	}
	return resp, nil
}
