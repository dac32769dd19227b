package main

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/queue"
	"github.com/compose/compose/internal/server"
	"github.com/compose/compose/layers/workspace"
	"github.com/compose/compose/spec"
)

type serveFlags struct {
	server.Config
	hostFlags
	addr, webhook, retain string
	logJSON, verbose      bool
}

func serveCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve DIR",
		Short: "Serve a folder of specs over HTTP, with an inbox for the people who answer",
		Long: `Serve a folder of specs over HTTP, with an inbox for the people who answer.

Every request needs the token in COMPOSE_TOKEN; one is made and printed if that is unset.
Processes that are given the same postgres:// store form a cluster.`,
		Example: `  compose serve specs/
  COMPOSE_STORE=postgres://db/compose compose serve specs/ --addr :8080 --host agents.example.com`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return f.serve(cmd, args[0]) },
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return nil, cobra.ShellCompDirectiveFilterDirs
		},
	}
	f.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.addr, "addr", "127.0.0.1:8080", "listen on `HOST:PORT`")
	flags.StringSliceVar(&f.Hosts, "host", nil, "also answer to this `NAME`, beside localhost and IP addresses")
	flags.IntVar(&f.Workers, "workers", 64, "make up to `N` runs at once; with 0 the node only answers requests")
	flags.IntVar(&f.MaxQueued, "max-queued", 1000, "answer 429 while `N` runs wait for a worker")
	flags.StringVar(&f.webhook, "webhook", "", "post each run's terminal event to `URL`, signed with $COMPOSE_WEBHOOK_SECRET")
	flags.StringVar(&f.retain, "retain", "", "prune finished sessions after `AGE`, such as 30d (default: keep them)")
	flags.BoolVar(&f.AcceptSnapshots, "accept-snapshots", false, "let requests bring a session_snapshot")
	flags.BoolVar(&f.logJSON, "log-json", false, "write the log as JSON lines")
	flags.BoolVar(&f.verbose, "log-requests", false, "also log every request")
	return cmd
}

func (f *serveFlags) check() (err error) {
	var retain spec.Duration
	switch {
	case f.store.none():
		return badRequest("a server needs a store; leave --store out, or name a file or a postgres:// URL")
	case f.Workers < 0 || f.Workers > queue.MaxRuns:
		return badRequest("--workers must be from 0 to %d", queue.MaxRuns)
	case f.MaxQueued < 1:
		return badRequest("--max-queued must be at least 1")
	case f.retain != "" && (retain.UnmarshalText([]byte(f.retain)) != nil || retain <= 0):
		return badRequest("--retain must be an age such as 12h or 30d, not %q", f.retain)
	case f.webhook != "":
		if f.Webhook, err = server.NewWebhook(f.webhook, os.Getenv("COMPOSE_WEBHOOK_SECRET")); err != nil {
			return badRequest("%w", err)
		}
	}
	f.Retain, f.CleanUp = time.Duration(retain), workspace.Prune
	return nil
}

func (f *serveFlags) serve(cmd *cobra.Command, dir string) (err error) {
	if err := f.check(); err != nil {
		return err
	}
	f.Specs, err = server.LoadSpecs(dir, func(path string) (*compositor.Plan, error) { return loadPlan(cmd, path, f.model.swap()) })
	if err != nil {
		return err
	}
	defer server.CloseSpecs(f.Specs)
	listener, err := net.Listen("tcp", f.addr)
	if err != nil {
		return badRequest("--addr: %w", err)
	}
	defer listener.Close()
	store, err := f.store.openStore(cmd.Context())
	if err != nil {
		return err
	}
	defer store.Close()

	address := listener.Addr().(*net.TCPAddr)
	page := "http://" + address.String() + "/"
	if address.IP.IsUnspecified() {
		page = fmt.Sprintf("http://localhost:%d/", address.Port)
	}
	if f.Token = strings.TrimSpace(os.Getenv("COMPOSE_TOKEN")); f.Token == "" {
		f.Token = rand.Text()
		terminal.Line(cmd.ErrOrStderr(), terminal.Plain, "COMPOSE_TOKEN is unset, so until this process ends the token is %s\nInbox: %s#token=%[1]s", f.Token, page)
	}
	f.Store, f.Hosts, f.Log = store, append(f.Hosts, f.addr), f.logger(cmd)
	return server.Serve(cmd.Context(), listener, f.Config)
}

func (f *serveFlags) logger(cmd *cobra.Command) *slog.Logger {
	options := new(slog.HandlerOptions)
	if f.verbose {
		options.Level = slog.LevelDebug
	}
	if f.logJSON {
		return slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), options))
	}
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), options))
}
