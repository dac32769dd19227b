package main

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/server"
	"github.com/compose/compose/server/access"
	"github.com/compose/compose/server/chatapi"
	"github.com/compose/compose/server/mcpserver"
	"github.com/compose/compose/worker"
)

// serveFlags are the flags of "compose serve", which has those of a worker too.
type serveFlags struct {
	workerFlags
	addr            string
	accessFile      string
	hosts           []string
	origins         []string
	maxQueued       int
	acceptSnapshots bool
	logRequests     bool
}

func serveCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve DIR|SPEC...",
		Short: "Serve specs over HTTP, with an inbox for the people who answer",
		Long: `Serve specs over HTTP, with an inbox for the people who answer.

Every request needs a token. The one in COMPOSE_TOKEN can do everything. With --access, each
person or program has its own, with its own rights; SIGHUP has that file read again.
With neither, a token is made and printed.
OpenAI clients can use the specs as models, with the base URL http://HOST:PORT/v1.
MCP clients can use them as tools, at http://HOST:PORT/mcp.
Processes that are given the same postgres:// store form a cluster.`,
		Example: `  compose serve specs/
  compose serve specs/ --access access.yaml
  COMPOSE_STORE=postgres://db/compose compose serve specs/ --addr :8080 --host agents.example.com`,
		Args: cobra.MinimumNArgs(1),
		RunE: f.serve,
	}
	f.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.addr, "addr", "127.0.0.1:8080", "listen on `HOST:PORT`")
	flags.StringVar(&f.accessFile, "access", "", "read who may call, and their rights, from `FILE`")
	flags.StringSliceVar(&f.hosts, "host", nil, "also answer to this `NAME`, beside localhost and IP addresses")
	flags.StringSliceVar(&f.origins, "allow-origin", nil, "let pages from this `URL`, such as https://chat.example.com, call the server")
	flags.IntVar(&f.workers, "workers", 64, "make up to `N` runs at once; with 0 the node only answers requests")
	flags.IntVar(&f.maxQueued, "max-queued", 1000, "answer 429 while `N` runs wait for a worker")
	flags.BoolVar(&f.acceptSnapshots, "accept-snapshots", false, "let requests bring a session_snapshot")
	flags.BoolVar(&f.logRequests, "log-requests", false, "also log every request")
	return cmd
}

// serve runs a worker and the HTTP API until the command's context ends. It checks the flags,
// the specs and the access file before it opens the store.
func (f *serveFlags) serve(cmd *cobra.Command, args []string) error {
	config, err := f.workerConfig(cmd)
	if err != nil {
		return err
	}
	// SIGHUP is caught from the start, so that one sent while the specs load does not end the
	// process.
	var hangups <-chan os.Signal
	if f.accessFile != "" {
		hangups = catchHangups()
	}
	specs, err := f.loadSpecs(cmd, args)
	if err != nil {
		return err
	}
	defer specs.Close()

	serverConfig := server.Config{
		Token:           strings.TrimSpace(os.Getenv("COMPOSE_TOKEN")),
		Hosts:           append(f.hosts, f.addr),
		Origins:         f.origins,
		AcceptSnapshots: f.acceptSnapshots,
		Protocols:       []server.Protocol{chatapi.New()},
		Log:             config.Log,
	}
	var people *access.File
	if f.accessFile != "" {
		people, err = access.Load(f.accessFile, access.Options{Specs: specs.Names(), SharedToken: serverConfig.Token})
		if err != nil {
			return err
		}
		serverConfig.Authenticator = people
	}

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

	if serverConfig.Token == "" && people == nil {
		serverConfig.Token = makeToken(cmd, listener.Addr().(*net.TCPAddr))
	}
	w, err := newWorker(cmd, config, store, specs)
	if err != nil {
		return err
	}
	defer w.Close()
	mcp := mcpserver.New(mcpserver.Config{Version: versionName(), Log: config.Log})
	defer mcp.Close()
	serverConfig.Protocols = append(serverConfig.Protocols, mcp)
	api, err := server.New(w, serverConfig)
	if err != nil {
		return badRequest("%w", err)
	}
	if people != nil {
		go reloadAccess(cmd.Context(), hangups, people, api, config.Log)
	}

	config.Log.Info("serving", "address", listener.Addr().String(), "specs", len(specs), "workers", f.workers)
	return api.Serve(cmd.Context(), listener)
}

// workerConfig checks the flags, and returns what they say of the worker.
func (f *serveFlags) workerConfig(cmd *cobra.Command) (worker.Config, error) {
	if f.store.none() {
		return worker.Config{}, badRequest("a server needs a store; leave --store out, or name a file or a postgres:// URL")
	}
	if cmd.Flags().Changed("access") && f.accessFile == "" {
		return worker.Config{}, badRequest("--access needs the name of a file")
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

// makeToken makes a token, and prints it with a link that signs in.
func makeToken(cmd *cobra.Command, address *net.TCPAddr) string {
	token := rand.Text()
	page := "http://" + address.String() + "/"
	if address.IP.IsUnspecified() {
		page = fmt.Sprintf("http://localhost:%d/", address.Port)
	}
	terminal.Line(cmd.ErrOrStderr(), terminal.Plain, "COMPOSE_TOKEN is unset, so until this process ends the token is %s\nInbox: %s#token=%[1]s", token, page)
	return token
}
