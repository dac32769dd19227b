package eval

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/shopspring/decimal"

	"github.com/compose/compose/cmd/compose/internal/batch"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// batches run one after another, under one cap on cost.
type batches []*batch.Batch

func (all batches) Run(ctx context.Context) error {
	for _, b := range all {
		others := all.cost().Sub(costOf(b.Progress().Usage))
		b.SpentElsewhere = b.SpentElsewhere.Add(others)
		if err := b.Run(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (all batches) Progress() (total batch.Progress) {
	for _, b := range all {
		p := b.Progress()
		total.Total += p.Total
		total.Succeeded += p.Succeeded
		total.Failed += p.Failed
		total.Suspended += p.Suspended
		total.Earlier += p.Earlier
		total.Usage = total.Usage.Add(p.Usage)
		total.Slowed = total.Slowed || p.Slowed
	}
	return total
}

// cost adds up amounts even if their currencies differ, so that none escapes the cap.
func (all batches) cost() (total decimal.Decimal) {
	for _, b := range all {
		total = total.Add(costOf(b.Progress().Usage))
	}
	return total
}

func costOf(used llm.Usage) decimal.Decimal {
	if used.Cost == nil {
		return decimal.Zero
	}
	return *used.Cost
}

// openTries opens a batch for each repeat of each variant.
func (e *Evaluation) openTries(ctx context.Context) error {
	names, err := e.outputNames(ctx)
	if err != nil {
		return err
	}
	for repeat := range e.Repeat {
		for i, v := range e.Variants {
			o := e.Batch
			o.Plan = v.Plan
			o.Out = e.workPath(fmt.Sprintf("%s-%d.jsonl", names[i], repeat+1))
			o.Observe = func() batch.RowObserver { return newObserver(e.Stubs.Shield(v.Plan)) }
			b, err := batch.Open(ctx, o)
			if err != nil {
				return err
			}
			e.tries = append(e.tries, b)
		}
	}
	return nil
}

// outputNames returns a name for each variant that changes with all that decides its tries.
func (e *Evaluation) outputNames(ctx context.Context) ([]string, error) {
	var names []string
	twins := map[string]int{} // variants that are alike have tries of their own all the same
	for _, v := range e.Variants {
		plan, err := behaviourDigest(ctx, v.Plan)
		if err != nil {
			return nil, err
		}
		names = append(names, digest(plan, twins[plan], e.Stubs.Digest(), e.Principal.Tenant))
		twins[plan]++
	}
	return names, nil
}

// collect returns the tries as they stand, with no marks. One that has no line yet has no status.
func (e *Evaluation) collect() (*results, error) {
	r := &results{Version: resultsVersion, Data: e.Batch.Rows, Repeat: e.Repeat, Rows: e.rows}
	for _, v := range e.Variants {
		r.Variants = append(r.Variants, &variantResults{
			Name:  v.name,
			Spec:  v.Plan.Spec.Name,
			Model: batch.ModelName(v.Plan),
			Tries: make([][]*try, len(e.rows)),
		})
	}
	for i, b := range e.tries {
		lines, err := b.Lines()
		if err != nil {
			return nil, err
		}
		v := r.Variants[i%len(r.Variants)]
		for j, row := range e.rows {
			t, err := tryOf(lines[row.ID])
			if err != nil {
				return nil, fmt.Errorf("%s: the line of the row %s: %w", b.Out, row.ID, err)
			}
			v.Tries[j] = append(v.Tries[j], t)
		}
	}
	return r, nil
}

func tryOf(line batch.Line) (*try, error) {
	if line.Result == nil {
		return new(try), nil
	}
	t := &try{
		Session: line.Result.Session,
		Status:  line.Result.Status,
		Output:  line.Result.Output,
		Usage:   line.Result.Usage,
		result:  line.Result,
	}
	var seen notes
	if err := json.Unmarshal(line.Notes, &seen); err != nil {
		return nil, err
	}
	t.calls = seen.Calls
	t.Seconds = seen.Seconds
	switch {
	case seen.Unstubbed != "":
		t.Failure = "a call of " + seen.Unstubbed + " has no stub"
	case line.Result.Error != nil:
		t.Failure = fmt.Sprintf("%s: %s", line.Result.Error.Code, line.Result.Error.Message)
	case len(line.Result.Deferred) > 0 && line.Result.Deferred[0].Kind == snapshot.KindUncertain:
		t.Failure = fmt.Sprintf("%s: a call of %s may have taken effect, and is not made again", t.Status, line.Result.Deferred[0].Name)
	case len(line.Result.Deferred) > 0:
		waiting := line.Result.Deferred[0]
		t.Failure = fmt.Sprintf("%s: %s waits for its %s", t.Status, waiting.Name, waiting.Kind)
		if waiting.Kind.TakesAnswer() {
			t.Failure += "; give that under answers in the file of --stubs"
		}
	case t.Status != runner.Succeeded:
		t.Failure = string(t.Status)
	}
	return t, nil
}
