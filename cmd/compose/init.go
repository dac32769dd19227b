package main

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/starter"
	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/spec"
)

func initCommand() *cobra.Command {
	var dir, name, model string
	cmd := &cobra.Command{
		Use:   "init [" + strings.Join(starter.Templates(), " | ") + "]",
		Short: "Write a small spec that runs, and its tests",
		Long: `Write a small spec that runs, its tests, and their schemas for editors.

  assistant  a conversation with one tool (the default)
  extract    text in, JSON out
  approval   a tool that waits for a person's approval
  flow       steps in a fixed order, with an approval among them
  coder      a coding agent for the repository in this folder`,
		Example: `  compose init
  compose init extract --name reviews --model openai/gpt-6-luna`,
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: starter.Templates(),
		RunE: func(cmd *cobra.Command, args []string) error {
			template := starter.Templates()[0]
			if len(args) > 0 {
				template = args[0]
			}
			paths, err := starter.Write(dir, template, cmp.Or(strings.TrimSuffix(name, ".yaml"), template), model)
			if err != nil {
				return badRequest("%w", err)
			}
			if model != "" {
				warnOfModel(cmd, paths[0])
			}
			use := "run"
			if template == "coder" {
				use = "chat"
			}
			terminal.Line(cmd.OutOrStdout(), terminal.Plain, "Wrote %s and %s. Try:\n  %s\n  %s", paths[0], paths[1],
				terminal.Command("compose", use, paths[0]), terminal.Command("compose", "test", paths[0]))
			return nil
		},
	}
	cmd.Flags().StringVar(&dir, "dir", ".", "the `FOLDER` to write in")
	cmd.Flags().StringVar(&name, "name", "", "the spec's `NAME` (default: the template's)")
	cmd.Flags().StringVar(&model, "model", "", "the spec's model, as `PROVIDER/NAME` (default: a script, which needs no key)")
	return cmd
}

// warnOfModel prints what validate would say of a new spec's model, such as that
// it is retiring.
func warnOfModel(cmd *cobra.Command, path string) {
	for _, problem := range check(path) {
		if strings.HasSuffix(problem.Path, ".model") {
			terminal.Line(cmd.ErrOrStderr(), terminal.Caution, "%v", spec.Problems{problem})
		}
	}
}
