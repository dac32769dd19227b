package main

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/eval"
	"github.com/compose/compose/cmd/compose/internal/spectest"
	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/bounded"
	"github.com/compose/compose/internal/text"
)

const maxRubricSize = 1 << 20

// load checks the flags, and fills in the options from the files that they name.
func (f *evalFlags) load(cmd *cobra.Command, paths []string) (err error) {
	if err := f.check(cmd); err != nil {
		return err
	}
	for _, written := range f.expect {
		expectation, err := eval.ParseExpectation(written)
		if err != nil {
			return badRequest("--expect: %w", err)
		}
		f.options.Expect = append(f.options.Expect, expectation)
	}
	if err := f.loadVariants(cmd, paths); err != nil {
		return err
	}
	if f.judge != "" {
		f.options.Judge, err = f.loadJudge()
		if err != nil {
			return err
		}
	}
	return f.loadStubs()
}

// check refuses flags that are missing, empty or out of range, before any spec is loaded.
func (f *evalFlags) check(cmd *cobra.Command) error {
	// An unset shell variable must not switch a scorer or a gate off.
	for _, name := range []string{"judge", "judge-model", "scorer", "baseline", "stubs", "junit"} {
		if flag := cmd.Flag(name); flag.Changed && strings.TrimSpace(flag.Value.String()) == "" {
			return badRequest("--%s is empty", name)
		}
	}
	o := f.options
	isShare := o.Min >= 0 && o.Min <= 1
	switch {
	case slices.Contains(f.models, ""):
		return badRequest("--model is empty")
	case f.rows.Rows == "":
		return badRequest("name the file of rows with --data")
	case o.Dir == "":
		return badRequest("name a folder for the tries and the report with --out")
	case len(f.expect) == 0 && f.judge == "" && o.Command == "":
		return badRequest("say what passes with --expect FIELD=COLUMN, --judge RUBRIC_FILE or --scorer COMMAND")
	case f.judgeModel != "" && f.judge == "":
		return badRequest("--judge-model needs --judge")
	case o.Repeat < 1 || o.Repeat > maxRepeat:
		return badRequest("--repeat is from 1 to %d", maxRepeat)
	case !isShare:
		return badRequest("--min is from 0 to 1, such as 0.9 for 90%%")
	}
	return f.rows.check(cmd)
}

// loadVariants resolves each spec once for each --model, or once if there is none. The order
// matters: the later variants are compared with the first.
func (f *evalFlags) loadVariants(cmd *cobra.Command, paths []string) error {
	choices := f.models
	if len(choices) == 0 {
		choices = []string{""}
	}
	for _, path := range paths {
		for _, choice := range choices {
			model := modelFlag{choice: choice}
			plan, err := loadPlan(cmd, path, model.swap())
			if err != nil {
				return err
			}
			f.options.Variants = append(f.options.Variants, eval.Variant{Path: path, Model: choice, Plan: plan})
			if err := f.rows.checkPrices(path, model.swap()); err != nil {
				return err
			}
		}
	}
	return nil
}

// loadJudge returns the plan that judges outputs by the rubric. It is made from the first
// variant's spec, so that it can use that spec's model layers.
func (f *evalFlags) loadJudge() (*compositor.Plan, error) {
	rubric, err := readRubric(f.judge)
	if err != nil {
		return nil, badRequest("--judge: %s: %w", f.judge, err)
	}
	if strings.TrimSpace(rubric) == "" {
		return nil, badRequest("--judge: %s is empty; write there what a good output is", f.judge)
	}
	first := f.options.Variants[0]
	namesLayer := f.judgeModel != "" && !strings.Contains(f.judgeModel, "/")
	options := eval.JudgeSpec(rubric, cmp.Or(f.judgeModel, first.Plan.Spec.ModelChoice), namesLayer)
	plan, err := resolve(first.Path, options...)
	if err != nil {
		return nil, badRequest("the judge's model comes from %s, or from --judge-model:\n%v", first.Path, err)
	}
	return plan, f.rows.checkPrices(first.Path, options...)
}

func readRubric(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := bounded.ReadAll(file, "it", maxRubricSize)
	if err != nil {
		return "", err
	}
	return text.Decode(data)
}

func (f *evalFlags) loadStubs() (err error) {
	switch {
	case f.realTools:
		f.options.Stubs = spectest.RealTools()
	case f.stubs == "":
		f.options.Stubs = spectest.NoStubs()
	default:
		f.options.Stubs, err = spectest.ReadStubs(f.stubs)
	}
	if err != nil {
		return badRequest("%w", err)
	}
	return nil
}

// closePlans closes the plans that load has made, even if load failed part of the way.
func (f *evalFlags) closePlans() {
	for _, v := range f.options.Variants {
		v.Plan.Close()
	}
	if f.options.Judge != nil {
		f.options.Judge.Close()
	}
}
