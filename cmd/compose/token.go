package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/compose/compose/server/access"
)

func tokenCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "token",
		Short: "Make a token for a server, and print it with its hash",
		Long: `Make a token for a server, and print it with its hash.

The token goes to standard output, for whoever will call the server. The hash goes to
standard error, for the file that "compose serve --access" reads. Nothing is stored.`,
		Example: `  export APP_TOKEN=$(compose token)`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			token, hash := access.NewToken()
			if _, err := fmt.Fprintln(cmd.OutOrStdout(), token); err != nil {
				return err
			}
			_, err := fmt.Fprintln(cmd.ErrOrStderr(), "token_sha256:", hash)
			return err
		},
	}
}
