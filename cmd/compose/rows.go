package main

import (
	"slices"

	"github.com/shopspring/decimal"
	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/batch"
	"github.com/compose/compose/internal/charset"
	"github.com/compose/compose/spec"
)

const maxConcurrency = 1000

// rowFlags are the flags of every command that runs a spec on a file of rows.
type rowFlags struct {
	batch.Options
	maxCost, decimalMark, encoding string
}

// register is given a noun for the command's work as a whole.
func (f *rowFlags) register(cmd *cobra.Command, whole string) {
	cmd.Flags().StringVar(&f.Columns.ID, "id", "", "the `COLUMN` that names a row (default: id, or else the row's number)")
	cmd.Flags().StringVar(&f.Columns.Prompt, "prompt-column", "", "the `COLUMN` of prompts (default: prompt, or else the spec's own message)")
	cmd.Flags().StringVar(&f.Columns.Attach, "attach-column", "", "the `COLUMN` of files to attach, as paths under the folder of ROWS")
	cmd.Flags().IntVar(&f.Concurrency, "concurrency", 8, "run `N` rows at once")
	cmd.Flags().IntVar(&f.Limit, "limit", 0, "run only the first `N` rows")
	cmd.Flags().StringVar(&f.maxCost, "max-cost", "", "stop once the "+whole+" has cost `AMOUNT`, earlier commands included")
	cmd.Flags().BoolVar(&f.RetryFailed, "retry-failed", false, "go on with the rows that failed")
	cmd.Flags().StringVar(&f.decimalMark, "decimal-mark", "", "the `MARK` before the decimals of the numbers in ROWS, point or comma; the other one groups thousands")
	cmd.Flags().StringVar(&f.encoding, "encoding", "", "the `NAME` of the encoding of ROWS, such as windows-1252 or gbk (default: UTF-8)")
}

func (f *rowFlags) check(cmd *cobra.Command) error {
	f.DecimalMark = map[string]string{"point": ".", ".": ".", "comma": ",", ",": ","}[f.decimalMark]
	saved, unknown := charset.Lookup(f.encoding)
	f.Encoding = saved
	switch {
	case unknown != nil:
		return badRequest("--encoding: %w", unknown)
	case f.decimalMark != "" && f.DecimalMark == "":
		return badRequest("--decimal-mark is point or comma")
	case f.Concurrency < 1 || f.Concurrency > maxConcurrency:
		return badRequest("--concurrency is from 1 to %d", maxConcurrency)
	case cmd.Flag("limit").Changed && f.Limit < 1:
		return badRequest("--limit is at least 1")
	case !cmd.Flag("max-cost").Changed:
		return nil
	}
	amount, err := decimal.NewFromString(f.maxCost)
	f.MaxCost = &amount
	if err != nil || amount.IsNegative() || max(amount.Exponent(), -amount.Exponent()) > 30 {
		return badRequest("--max-cost %q is not an amount, such as 2.50", f.maxCost)
	}
	return nil
}

// checkPrices refuses a cap on the cost of a spec whose models have no prices, just as the
// spec's own cap would be.
func (f *rowFlags) checkPrices(path string, opts ...spec.Option) error {
	if f.MaxCost == nil {
		return nil
	}
	capped := spec.Edit(func(s *spec.Spec) error {
		s.Limits.MaxCost = f.MaxCost
		return nil
	})
	plan, err := resolve(path, append(slices.Clip(opts), capped)...)
	if err != nil {
		return badRequest("--max-cost is checked as limits.max_cost is:\n%v", err)
	}
	return plan.Close()
}
