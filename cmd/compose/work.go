package main

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/specdir"
	"github.com/compose/compose/worker"
)

func workCommand() *cobra.Command {
	var f workerFlags
	var once bool
	cmd := &cobra.Command{
		Use:   "work DIR|SPEC...",
		Short: "Execute the runs of some specs in the background, with no HTTP",
		Long: `Execute the runs of some specs in the background, with no HTTP.

It does the work of "compose serve" on the same store, and goes on until it is stopped.
It executes queued runs, recovers interrupted ones, and starts those of schedule layers.
It wakes a session that has a message from "compose send", a sleep or timer that has ended,
or a call that has expired.
Processes that are given the same postgres:// store form a cluster.`,
		Example: `  COMPOSE_STORE=postgres://db/compose compose work specs/
  compose work deploy.yaml --once`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return work(cmd, &f, args, once) },
	}
	f.register(cmd)
	cmd.Flags().IntVar(&f.workers, "workers", 64, "make up to `N` runs at once")
	cmd.Flags().BoolVar(&once, "once", false, "do what is due now, then exit")
	return cmd
}

func work(cmd *cobra.Command, f *workerFlags, args []string, once bool) error {
	if f.store.none() {
		return badRequest("a worker needs a store; leave --store out, or name a file or a postgres:// URL")
	}
	return f.withWorker(cmd, args, func(w *worker.Worker, specs specdir.Set, log *slog.Logger) error {
		if f.workers == 0 {
			log.Warn("with --workers 0 no run is executed; what is due is only queued for another worker")
		}
		if once {
			return w.RunOnce(cmd.Context())
		}
		log.Info("working", "specs", len(specs), "workers", f.workers)
		return w.Run(cmd.Context())
	})
}
