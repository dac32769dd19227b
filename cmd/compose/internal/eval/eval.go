// Package eval scores variants of an agent on rows with known answers, and compares them.
//
// Each variant is a batch for each repeat, and the judge is a batch too. Their outputs are
// named for all that decides them, so a later command finds what still holds and does only the
// rest. Their sessions are in a store of the evaluation's own, where no worker can take one
// over and run its tools without the stubs.
package eval

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/compose/compose/cmd/compose/internal/batch"
	"github.com/compose/compose/cmd/compose/internal/spectest"
	"github.com/compose/compose/compositor"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/sqlite"
)

// What an evaluation's folder has.
const (
	ReportFile  = "report.html"
	resultsFile = "evaluation.json"
	workFolder  = "tries"

	// These are in workFolder.
	storeFile     = "sessions.db"
	questionsFile = "questions.jsonl"
)

// Options describe an evaluation.
type Options struct {
	// Batch says how rows are read and run. Its plan, host and output are not used, and its
	// cap on cost is for all the variants and the judge together.
	Batch     batch.Options
	Principal session.Principal
	Dir       string
	Variants  []Variant
	Repeat    int
	Stubs     *spectest.Stubs

	Expect  []Expectation
	Judge   *compositor.Plan // from [JudgeSpec], or nil
	Command string           // that scores a try, if one does

	Baseline string  // the folder of an earlier evaluation, if any
	Min      float64 // the least score that passes

	// Show runs one stage of the work, and may show its progress meanwhile.
	Show func(ctx context.Context, stage string, work batch.Work) error
}

// An Evaluation is checked, and holds its folder until it is closed.
type Evaluation struct {
	Options
	rows     []batch.Row
	baseline *baseline // or nil
	tries    batches   // by repeat, and then by variant
	lock     *flock.Flock
	store    *sqlite.Store
}

// Open checks all that can be known before a try, and works out which tries are left. It calls
// no model, tool or scorer.
func Open(ctx context.Context, o Options) (*Evaluation, error) {
	e := &Evaluation{Options: o}
	e.Batch.Disposable = true
	e.Batch.Columns.AllRead = o.Judge != nil || o.Command != ""
	for _, expectation := range o.Expect {
		e.Batch.Columns.Expected = append(e.Batch.Columns.Expected, expectation.Column)
	}
	nameVariants(e.Variants)
	if err := e.check(ctx); err != nil {
		return nil, err
	}
	if err := e.open(ctx); err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

func refuse(format string, args ...any) error {
	return runner.Errorf(runner.CodeInvalidRequest, format, args...)
}

// check reads the rows and the baseline. It writes nothing.
func (e *Evaluation) check(ctx context.Context) (err error) {
	for _, v := range e.Variants {
		o := e.Batch
		o.Plan = v.Plan
		e.rows, err = batch.Read(ctx, o)
		if err != nil {
			return err
		}
		if err := e.checkExpectations(v); err != nil {
			return err
		}
	}
	if err := e.checkStubs(); err != nil {
		return err
	}
	for _, v := range e.Variants {
		if err := e.checkDataIsHidden(ctx, v); err != nil {
			return err
		}
	}
	if e.Baseline != "" {
		e.baseline, err = e.readBaseline()
	}
	return err
}

func (e *Evaluation) checkStubs() error {
	var plans []*compositor.Plan
	var unsafe []string
	for _, v := range e.Variants {
		plans = append(plans, v.Plan)
		if missing := e.Stubs.Missing(v.Plan); len(missing) > 0 {
			unsafe = append(unsafe, fmt.Sprintf("%s: %s", v.name, strings.Join(missing, ", ")))
		}
	}
	if err := e.Stubs.Check(plans); err != nil {
		return refuse("%w", err)
	}
	if len(unsafe) > 0 {
		return refuse("nothing was run, as these tools may have side effects and have no stub:\n%s\n"+
			"Name a file with --stubs that has, under stubs, a {tool: NAME, result: …} for each. To let them run, add --real-tools.",
			strings.Join(unsafe, "\n"))
	}
	return nil
}

func (e *Evaluation) open(ctx context.Context) (err error) {
	if err := os.MkdirAll(e.workPath(""), 0o755); err != nil {
		return refuse("--out: %w", err)
	}
	e.lock = flock.New(e.workPath(".lock"))
	locked, err := e.lock.TryLock()
	if err != nil {
		return refuse("--out: %w", err)
	}
	if !locked {
		return runner.Errorf(runner.CodeConflict, "another evaluation is writing %s", e.Dir)
	}
	e.store, err = sqlite.Open(ctx, e.workPath(storeFile))
	if err != nil {
		return err
	}
	e.Batch.Tenant = e.Principal.Tenant
	e.Batch.Host, err = session.New(e.store).As(e.Principal)
	if err != nil {
		return err
	}
	return e.openTries(ctx)
}

func (e *Evaluation) workPath(name string) string { return filepath.Join(e.Dir, workFolder, name) }

// Close releases the folder.
func (e *Evaluation) Close() {
	for _, b := range e.tries {
		b.Close()
	}
	if e.store != nil {
		_ = e.store.Close() // every commit is on the disk already
	}
	if e.lock != nil {
		e.lock.Close()
	}
}

// Run makes the tries that are left, scores them and writes the report. After an error the
// same evaluation, opened again, goes on from where this one stopped.
func (e *Evaluation) Run(ctx context.Context) (*Summary, error) {
	// If this command stops, nobody must take an earlier one's results for its own.
	for _, name := range []string{ReportFile, resultsFile} {
		if err := os.Remove(filepath.Join(e.Dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	if err := e.countEarlierVerdicts(ctx); err != nil {
		return nil, err
	}
	if err := e.Show(ctx, "tries", e.tries); err != nil {
		return nil, err
	}
	r, err := e.collect()
	if err != nil {
		return nil, err
	}
	if err := e.score(ctx, r); err != nil {
		return nil, err
	}
	if err := r.save(e.Dir); err != nil {
		return nil, err
	}
	summary := summarize(r, e.baseline, e.Min)
	return summary, writeReport(e.Dir, summary)
}

// score gives each try that succeeded a mark from each scorer.
func (e *Evaluation) score(ctx context.Context, r *results) error {
	for _, expectation := range e.Expect {
		expectation.score(r)
	}
	if e.Judge != nil {
		if err := e.judge(ctx, r); err != nil {
			return err
		}
	}
	if e.Command != "" {
		return e.scoreByCommand(ctx, r)
	}
	return nil
}

// Progress counts the tries, those of earlier commands included.
func (e *Evaluation) Progress() batch.Progress { return e.tries.Progress() }
