package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/batch"
	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/runner"
)

type batchFlags struct {
	rowFlags
	hostFlags
}

func batchCommand() *cobra.Command {
	var f batchFlags
	cmd := &cobra.Command{
		Use:   "batch SPEC ROWS --out FILE",
		Short: "Run a spec once for each row of a CSV or JSON Lines file",
		Long: `Run a spec once for each row of a CSV or JSON Lines file. Columns become inputs.

A line of FILE is a row's result with its "id". The same command, after a crash or
Ctrl-C, goes on where it stopped. It exits 0 if every row succeeded, else 1 if any
failed, else 3.`,
		Example: `  compose batch triage.yaml tickets.csv --out results.jsonl --prompt-column text --limit 20
  compose batch triage.yaml tickets.csv --out results.jsonl --prompt-column text --max-cost 5`,
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0], args[1]) },
	}
	f.hostFlags.register(cmd)
	f.rowFlags.register(cmd, "batch")
	cmd.Flags().StringVar(&f.Out, "out", "", "the `FILE` of results, as JSON Lines")
	cmd.Flags().BoolVar(&f.AllowDrift, "allow-drift", false, "go on even if the spec or the model is not that of the earlier rows")
	cmd.Flags().BoolVar(&f.RestartRows, "restart-rows", false, "run from the start the rows that were begun and cannot be carried on; their calls may be made again")
	return cmd
}

func (f *batchFlags) check(cmd *cobra.Command, path string) error {
	if f.Out == "" {
		return badRequest("name the file of results with --out")
	}
	if err := f.rowFlags.check(cmd); err != nil {
		return err
	}
	return f.checkPrices(path, f.model.swap())
}

// run runs the spec at path for the rows that are left in the file rows. The results go to the
// output file, and progress and the summary to standard error.
func (f *batchFlags) run(cmd *cobra.Command, path, rows string) (err error) {
	ctx := cmd.Context()
	notes := cmd.ErrOrStderr()
	f.Plan, err = loadPlan(cmd, path, f.model.swap())
	if err != nil {
		return err
	}
	defer f.Plan.Close()
	if err := f.check(cmd, path); err != nil {
		return err
	}
	host, closeStore, err := f.store.open(ctx)
	if err != nil {
		return err
	}
	defer closeStore()
	bar := &terminal.Bar{Out: notes}
	f.Rows = rows
	f.Host = host
	f.Tenant = host.Principal().Tenant
	f.NoStore = f.store.none()
	f.SpecPath = absolute(path)
	f.Warn = func(message string) {
		bar.Clear()
		terminal.Warn(notes, "%s", message)
	}
	b, err := batch.Open(ctx, f.Options)
	if err != nil {
		return err
	}
	defer b.Close()
	err = runWithBar(ctx, b, bar, "")
	return f.finish(notes, b.Progress(), err)
}

// runWithBar runs a batch, with a bar if there is a terminal for it. The bar's label starts with the prefix.
func runWithBar(ctx context.Context, b batch.Work, bar *terminal.Bar, prefix string) error {
	if !terminal.IsTerminal(bar.Out) {
		return b.Run(ctx)
	}
	defer bar.Clear()
	began := time.Now()
	ended := make(chan error)
	go func() { ended <- b.Run(ctx) }()
	ticks := time.Tick(200 * time.Millisecond)
	for {
		select {
		case err := <-ended:
			return err
		case <-ticks:
			p := b.Progress()
			if ctx.Err() != nil {
				bar.Set("stopping after the calls in flight", p.Done(), p.Total)
			} else {
				bar.Set(prefix+barLabel(p, time.Since(began)), p.Done(), p.Total)
			}
		}
	}
}

// barLabel returns the text beside the progress bar. The rate and the time left count only the
// rows that this command has done, and not those of earlier ones.
func barLabel(p batch.Progress, elapsed time.Duration) string {
	label := fmt.Sprintf("%d/%d", p.Done(), p.Total)
	if rate := float64(p.Done()-p.Earlier) / elapsed.Seconds(); rate > 0 {
		left := time.Duration(float64(p.Total-p.Done())/rate) * time.Second
		if rate < 1 {
			label += fmt.Sprintf(", %.1f/min, %s left", 60*rate, left)
		} else {
			label += fmt.Sprintf(", %.1f/s, %s left", rate, left)
		}
	}
	if p.Usage.Cost != nil {
		label += fmt.Sprintf(", %s %s", p.Usage.Cost.StringFixed(3), p.Usage.Currency)
	}
	if p.Failed > 0 {
		label += fmt.Sprintf(", %d failed", p.Failed)
	}
	if p.Slowed {
		label += ", rate limit"
	}
	return label
}

// finish prints the summary of a batch, and returns the exit code as an error. Stopped is the
// error that ended the batch early, or nil. It decides the code before a failed row does, and a
// failed row before a suspended one.
func (f *batchFlags) finish(w io.Writer, p batch.Progress, stopped error) error {
	summary := fmt.Sprintf("%d of %d rows succeeded", p.Succeeded, p.Total)
	if p.Failed > 0 {
		summary += fmt.Sprintf(", %d failed", p.Failed)
	}
	if p.Suspended > 0 {
		summary += fmt.Sprintf(", %d suspended", p.Suspended)
	}
	if left := p.Total - p.Done(); left > 0 {
		summary += fmt.Sprintf(", %d left", left)
	}
	if p.Earlier > 0 {
		summary += fmt.Sprintf(" (%d done before)", p.Earlier)
	}
	terminal.Line(w, terminal.Strong, "%s; %s%s", summary, terminal.Usage(p.Usage), terminal.Retrieval(p.RetrievalUsage))
	var code error
	if p.Suspended > 0 {
		code = exitSuspended
	}
	f.showWaiting(w, p)
	if p.Failed > 0 {
		code = exitFailed
		terminal.Line(w, terminal.Failure, "%s", p.FirstFailure)
		terminal.Line(w, terminal.Plain, "To go on with the rows that failed, add --retry-failed.")
	}
	if errors.Is(stopped, context.Canceled) {
		terminal.Line(w, terminal.Caution, "Interrupted. The same command goes on from here.")
		return exitCancelled
	}
	if stopped == nil {
		return code
	}
	if coded, ok := errors.AsType[*runner.Error](stopped); ok {
		stopped = fmt.Errorf("%s: %w", coded.Code, coded)
	}
	terminal.Line(w, terminal.Failure, "compose: stopped: %v", stopped)
	cause := runner.AsError(stopped).Code
	terminal.Line(w, terminal.Plain, "%s", f.advice(cause))
	return exitFor(cause)
}

// showWaiting says what becomes of the rows in which calls wait.
func (f *batchFlags) showWaiting(w io.Writer, p batch.Progress) {
	switch {
	case p.Suspended > 0 && f.NoStore:
		terminal.Line(w, terminal.Caution, "With no store, the suspended rows cannot be answered.")
	case p.Paused > 0:
		terminal.Line(w, terminal.Caution, "To see what waits: %s --all\nOnce its time, signal or answer has come, the same command goes on and brings %s up to date.",
			f.pendingCommand(), f.Out)
	case p.Suspended > 0:
		terminal.Line(w, terminal.Caution, "To see what waits: %s\nOnce it is answered, the same command brings %s up to date.",
			f.pendingCommand(), f.Out)
	}
	switch {
	case p.Background > 0 && f.NoStore:
		terminal.Line(w, terminal.Caution, "Rows that left timers or calls in the background: %d. With no store, those never run.", p.Background)
	case p.Background > 0:
		terminal.Line(w, terminal.Caution, "Rows that left timers or calls in the background: %d. Their lines are final. To see what still waits: %s --all",
			p.Background, f.pendingCommand())
	}
}

// advice says how to go on with a batch that an error has stopped.
func (f *batchFlags) advice(code runner.Code) string {
	switch code {
	case runner.CodeSpecDrift:
		return "Restore the spec, or add --allow-drift. The same command then goes on from here."
	case runner.CodePendingCalls:
		return "To see what waits: " + f.pendingCommand() + "\nOnce it is answered, the same command goes on from here."
	}
	return "Once that is dealt with, the same command goes on from here."
}

// pendingCommand returns the command line that lists the waiting calls in this batch's store.
func (f *batchFlags) pendingCommand() string {
	return terminal.Command(append([]string{"compose", "pending"}, f.store.words()...)...)
}
