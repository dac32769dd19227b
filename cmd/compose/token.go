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

Give the token to whoever will call the server. Put the hash into the file that
"compose serve --access" reads. Nothing is stored.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			token, hash := access.NewToken()
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "token: %s\ntoken_sha256: %s\n", token, hash)
			return err
		},
	}
}
