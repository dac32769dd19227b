package main

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/specdir"
	"github.com/compose/compose/server/mcpserver"
	"github.com/compose/compose/worker"
)

func mcpCommand() *cobra.Command {
	var f workerFlags
	var elicitApprovals bool
	cmd := &cobra.Command{
		Use:   "mcp DIR|SPEC...",
		Short: "Serve specs as the tools of an MCP server, on standard input and output",
		Long: `Serve specs as the tools of an MCP server, on standard input and output.

An MCP client, such as a desktop app or an editor, starts this command. Each spec is a tool
of its name. Questions are put to the client's user, and approvals only with --elicit-approvals;
otherwise they wait for "compose resume". Meanwhile it does the work of "compose work".
"compose serve" has the same tools over HTTP, at /mcp.`,
		Example: `  compose mcp support.yaml
  compose mcp specs/ --elicit-approvals`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return serveMCP(cmd, &f, args, elicitApprovals) },
	}
	f.register(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&elicitApprovals, "elicit-approvals", false, "let the client's user approve calls; only for a client that asks a person")
	flags.Var(&f.store.tenant, "tenant", "act on the sessions and memories of the tenant `NAME`, and on no others")
	flags.IntVar(&f.workers, "workers", 64, "make up to `N` runs at once; with 0 they are left to another worker")
	return cmd
}

func serveMCP(cmd *cobra.Command, f *workerFlags, args []string, elicitApprovals bool) error {
	if f.store.none() {
		return badRequest("an MCP server needs a store; leave --store out, or name a file or a postgres:// URL")
	}
	return f.withWorker(cmd, args, func(w *worker.Worker, specs specdir.Set, log *slog.Logger) error {
		// With these "compose resume" finds the spec, and the worker of another project with a
		// spec of the same name leaves the runs alone.
		files := map[string]string{}
		for name, served := range specs {
			files[name] = absolute(served.Path)
		}
		log.Info("serving MCP on standard input and output", "specs", len(specs))
		return mcpserver.ServeStdio(cmd.Context(), w, mcpserver.StdioConfig{
			Config:          mcpserver.Config{Version: versionName(), Log: log},
			In:              cmd.InOrStdin(),
			Out:             cmd.OutOrStdout(),
			Principal:       f.store.principal(),
			ElicitApprovals: elicitApprovals,
			SpecPaths:       files,
		})
	})
}
