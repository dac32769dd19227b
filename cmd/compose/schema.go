package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/compose/compose/schemas"
)

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:       "schema [" + strings.Join(schemas.Names(), " | ") + "]",
		Short:     "Print the JSON Schema of a spec, for editors, or of another format",
		Args:      cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs),
		ValidArgs: schemas.Names(),
		RunE: func(cmd *cobra.Command, args []string) error {
			name := "spec"
			if len(args) > 0 {
				name = args[0]
			}
			_, err := cmd.OutOrStdout().Write(schemas.Get(name))
			return err
		},
	}
}
