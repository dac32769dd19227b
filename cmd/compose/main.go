// Compose runs LLM agents that are declared in YAML. See "compose help".
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	_ "time/tzdata" // for a flow's named time zones, on a machine that has none

	"github.com/spf13/cobra"

	_ "github.com/compose/compose/cmd/compose/internal/firstgc" // for a cheaper start
	"github.com/compose/compose/cmd/compose/internal/otlp"
	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/runner"
)

func main() { os.Exit(execute()) }

func execute() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C kills
	// Catch SIGPIPE, so that a closed output cannot kill a run before it is saved.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, flush := otlp.Trace(ctx, func(err error) { terminal.Warn(os.Stderr, "%v", err) })
	defer flush()
	ctx = showIndexing(ctx, os.Stderr)
	cmd, err := rootCommand().ExecuteContextC(ctx)
	return exitCode(cmd, err)
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "compose",
		Short: "Run LLM agents declared in YAML, suspend them, and resume them later",
		Long: `Run LLM agents declared in YAML, suspend them, and resume them later.

Exit codes: 0 succeeded, 1 failed, 2 bad spec, flags, snapshot or answers,
3 suspended, 4 another process has the session, 130 cancelled.`,
		SilenceErrors: true,
		SilenceUsage:  true,
		Version:       versionLine(),
	}
	root.Flags().Bool("version", false, "print the version") // declared here, or cobra would take -v for it
	root.SetVersionTemplate("{{.Version}}\n")
	root.AddCommand(
		batchCommand(),
		cancelCommand(),
		chatCommand(),
		deleteCommand(),
		evalCommand(),
		explainCommand(),
		exportCommand(),
		indexCommand(),
		initCommand(),
		mcpCommand(),
		memoryCommand(),
		pendingCommand(),
		pruneCommand(),
		resumeCommand(),
		runCommand(),
		runsCommand(),
		schemaCommand(),
		searchCommand(),
		sendCommand(),
		serveCommand(),
		showCommand(),
		testCommand(),
		tokenCommand(),
		usageCommand(),
		validateCommand(),
		versionCommand(),
		workCommand(),
	)
	for _, cmd := range root.Commands() {
		wrapErrors(cmd)
	}
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		// Cobra checks the arguments only of a command that can run.
		completion.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	return root
}

// badRequest returns an error that exits 2.
func badRequest(format string, args ...any) error {
	return runner.Errorf(runner.CodeInvalidRequest, format, args...)
}
