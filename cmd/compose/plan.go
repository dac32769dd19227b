package main

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers"
	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/spec"
)

// resolve loads a spec and checks it against the built-in types.
func resolve(path string, opts ...spec.Option) (*compositor.Plan, error) {
	file, err := spec.Load(path, opts...)
	if err != nil {
		return nil, err
	}
	return compositor.Resolve(file, layers.Builtin())
}

// loadPlan is resolve for a command that goes on to use the plan: it prints the warnings.
func loadPlan(cmd *cobra.Command, path string, opts ...spec.Option) (*compositor.Plan, error) {
	plan, err := resolve(path, opts...)
	if err == nil && len(plan.Warnings) > 0 {
		terminal.Line(cmd.ErrOrStderr(), terminal.Caution, "%v", plan.Warnings)
	}
	return plan, err
}

// modelFlag is the flag that swaps the main model.
type modelFlag struct{ choice string }

func (f *modelFlag) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.choice, "model", "", "use another main model: a `LAYER` of the spec, or PROVIDER/NAME (default $COMPOSE_MODEL)")
}

func (f *modelFlag) swap() spec.Option {
	return model.Swap(cmp.Or(f.choice, os.Getenv("COMPOSE_MODEL")))
}

// words returns the flag as it was given, for a command that is printed.
func (f *modelFlag) words() []string {
	if f.choice == "" {
		return nil
	}
	return []string{"--model", f.choice}
}

// completeSpec completes a first argument that is a spec.
func completeSpec(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return []string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt
}
