package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/spec"
)

func validateCommand() *cobra.Command {
	var asJSON, noEnv bool
	cmd := &cobra.Command{
		Use:   "validate SPEC...",
		Short: "Report every mistake in specs, with no side effect",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			var opts []spec.Option
			if noEnv {
				opts = append(opts, spec.AllowUnsetEnv())
			}
			all := spec.Problems{}
			for _, path := range paths {
				problems := check(path, opts)
				all = append(all, problems...)
				if len(problems) > 0 && !asJSON {
					terminal.Line(cmd.ErrOrStderr(), terminal.Plain, "%v", problems)
				}
				if problems.Err() == nil && !asJSON {
					terminal.Line(cmd.OutOrStdout(), terminal.Plain, "%s: ok", path)
				}
			}
			var err error
			if asJSON {
				err = printJSON(cmd.OutOrStdout(), map[string]any{"valid": all.Err() == nil, "problems": all})
			}
			if all.Err() != nil {
				return exitRefused
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, `print {"valid", "problems"}`)
	cmd.Flags().BoolVar(&noEnv, "no-env", false, "unset variables are no error")
	return cmd
}

// check returns a spec's mistakes and warnings.
func check(path string, opts []spec.Option) spec.Problems {
	plan, err := resolve(path, opts...)
	if err != nil {
		problems, _ := errors.AsType[spec.Problems](err) // as Load and Resolve promise
		return problems
	}
	defer plan.Close()
	return plan.Warnings
}
