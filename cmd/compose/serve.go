package main

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/specdir"
	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/server"
	"github.com/compose/compose/worker"
)

type serveFlags struct {
	workerFlags
	addr            string
	hosts           []string
	maxQueued       int
	acceptSnapshots bool
	logRequests     bool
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
	flags.StringSliceVar(&f.hosts, "host", nil, "also answer to this `NAME`, beside localhost and IP addresses")
	flags.IntVar(&f.workers, "workers", 64, "make up to `N` runs at once; with 0 the node only answers requests")
	flags.IntVar(&f.maxQueued, "max-queued", 1000, "answer 429 while `N` runs wait for a worker")
	flags.BoolVar(&f.acceptSnapshots, "accept-snapshots", false, "let requests bring a session_snapshot")
	flags.BoolVar(&f.logRequests, "log-requests", false, "also log every request")
	return cmd
}

func (f *serveFlags) serve(cmd *cobra.Command, dir string) error {
	config, err := f.workerConfig(cmd)
	if err != nil {
		return err
	}
	paths, err := specdir.Find(dir)
	if err != nil {
		return err
	}
	specs, err := f.loadSpecs(cmd, paths)
	if err != nil {
		return err
	}
	defer specs.Close()

	// Listening comes before the store, so that a wrong address makes no database.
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

	token := serverToken(cmd, listener.Addr().(*net.TCPAddr))
	w, err := newWorker(cmd, config, store, specs)
	if err != nil {
		return err
	}
	defer w.Close()
	api, err := server.New(w, server.Config{
		Token:           token,
		Hosts:           append(f.hosts, f.addr),
		AcceptSnapshots: f.acceptSnapshots,
		SettingNames:    map[string]string{"Hosts": "--host", "AcceptSnapshots": "--accept-snapshots"},
		Log:             config.Log,
	})
	if err != nil {
		return err
	}

	config.Log.Info("serving", "address", listener.Addr().String(), "specs", len(specs), "workers", f.workers)
	return api.Serve(cmd.Context(), listener)
}

// workerConfig checks the flags, and returns what they say of the worker.
func (f *serveFlags) workerConfig(cmd *cobra.Command) (worker.Config, error) {
	if f.store.none() {
		return worker.Config{}, badRequest("a server needs a store; leave --store out, or name a file or a postgres:// URL")
	}
	if f.maxQueued < 1 {
		return worker.Config{}, badRequest("--max-queued must be at least 1")
	}
	level := slog.LevelInfo
	if f.logRequests {
		level = slog.LevelDebug
	}
	config, err := f.config(cmd, level)
	config.MaxQueued = f.maxQueued
	return config, err
}

// serverToken returns $COMPOSE_TOKEN. If that is unset it makes a token, and
// prints it with a link that signs in.
func serverToken(cmd *cobra.Command, address *net.TCPAddr) string {
	token := strings.TrimSpace(os.Getenv("COMPOSE_TOKEN"))
	if token != "" {
		return token
	}
	token = rand.Text()
	page := "http://" + address.String() + "/"
	if address.IP.IsUnspecified() {
		page = fmt.Sprintf("http://localhost:%d/", address.Port)
	}
	terminal.Line(cmd.ErrOrStderr(), terminal.Plain, "COMPOSE_TOKEN is unset, so until this process ends the token is %s\nInbox: %s#token=%[1]s", token, page)
	return token
}
