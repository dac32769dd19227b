package main

import (
	"cmp"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/specdir"
	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers/workspace"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/postgres"
	"github.com/compose/compose/spec"
	"github.com/compose/compose/worker"
	"github.com/compose/compose/worker/cluster"
)

// workerFlags are the flags that work, serve and mcp share.
type workerFlags struct {
	hostFlags
	workers int // each command registers this one, in its own words
	webhook string
	retain  string
	logJSON bool

	rateLimitWait waitFlag
}

func (f *workerFlags) register(cmd *cobra.Command) {
	f.model.register(cmd)
	f.store.registerStore(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.webhook, "webhook", "", "post each run's terminal event to `URL`, signed with $COMPOSE_WEBHOOK_SECRET")
	flags.StringVar(&f.retain, "retain", "", "prune finished sessions after `AGE`, such as 30d; their names cannot be used again (default: keep them)")
	f.rateLimitWait = waitFlag(time.Hour)
	flags.Var(&f.rateLimitWait, "rate-limit-wait", "put a run off for up to this `DURATION` while its provider answers with a rate limit; with 0 it retries and fails")
	flags.BoolVar(&f.logJSON, "log-json", false, "write the log as JSON lines")
}

// config checks the flags, and returns the part of a worker's config that they give.
func (f *workerFlags) config(cmd *cobra.Command, level slog.Level) (worker.Config, error) {
	config := worker.Config{Concurrency: f.workers, CleanUp: workspace.Prune}
	if f.workers < 0 || f.workers > worker.MaxConcurrency {
		return config, badRequest("--workers must be from 0 to %d", worker.MaxConcurrency)
	}
	if f.workers == 0 {
		config.Concurrency = -1 // to the worker, 0 means the default
	}

	if f.retain != "" {
		var age spec.Duration
		err := age.UnmarshalText([]byte(f.retain))
		if err != nil || age <= 0 {
			return config, badRequest("--retain must be an age such as 12h or 30d, not %q", f.retain)
		}
		config.Retain = time.Duration(age)
	}

	config.RateLimitWait = cmp.Or(time.Duration(f.rateLimitWait), -1) // to the worker, 0 means the default

	if f.webhook != "" {
		announce, err := worker.Webhook(f.webhook, os.Getenv("COMPOSE_WEBHOOK_SECRET"))
		if err != nil {
			return config, badRequest("--webhook needs a URL, and its secret in COMPOSE_WEBHOOK_SECRET: %w", err)
		}
		config.Announce = announce
	}

	options := &slog.HandlerOptions{Level: level}
	config.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), options))
	if f.logJSON {
		config.Log = slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), options))
	}
	return config, nil
}

// withWorker makes a worker for the specs that the arguments name, and closes all once use has returned.
func (f *workerFlags) withWorker(cmd *cobra.Command, args []string, use func(*worker.Worker, specdir.Set, *slog.Logger) error) error {
	config, err := f.config(cmd, slog.LevelInfo)
	if err != nil {
		return err
	}
	specs, err := f.loadSpecs(cmd, args)
	if err != nil {
		return err
	}
	defer specs.Close()

	store, err := f.store.openStore(cmd.Context())
	if err != nil {
		return err
	}
	defer store.Close()
	w, err := newWorker(cmd, config, store, specs)
	if err != nil {
		return err
	}
	defer w.Close()
	return use(w, specs, config.Log)
}

// loadSpecs loads the specs that the arguments name, as files or as folders.
func (f *workerFlags) loadSpecs(cmd *cobra.Command, args []string) (specdir.Set, error) {
	paths, err := specPaths(args)
	if err != nil {
		return nil, err
	}
	return specdir.Load(paths, func(path string) (*compositor.Plan, error) {
		return loadPlan(cmd, path, f.model.swap())
	})
}

// specPaths replaces each folder among the arguments with the specs in it.
func specPaths(args []string) ([]string, error) {
	var paths []string
	for _, arg := range args {
		info, err := os.Stat(arg)
		if err != nil || !info.IsDir() { // loading it says what is wrong
			paths = append(paths, arg)
			continue
		}
		found, err := specdir.Find(arg)
		if err != nil {
			return nil, err
		}
		paths = append(paths, found...)
	}
	return paths, nil
}

// newWorker returns a worker for specs on a store. On PostgreSQL it joins the cluster.
func newWorker(cmd *cobra.Command, config worker.Config, store session.Store, specs specdir.Set) (*worker.Worker, error) {
	config.Store = store
	config.Specs = specs.Names()
	config.Prepare = specs.Prepare

	if shared, ok := store.(*postgres.Store); ok {
		config.Cluster = cluster.New(shared.Pool())
		for _, name := range config.Specs {
			if hasWorkspace(specs[name].Plan) {
				config.Log.Warn("a run can move between nodes, so its workspace must be on a folder that all of them share under one path: its root, or else XDG_STATE_HOME", "spec", name)
			}
		}
	}
	return worker.New(cmd.Context(), config)
}

// hasWorkspace reports whether a plan or one of its sub-agents has a workspace.
func hasWorkspace(plan *compositor.Plan) bool {
	return slices.ContainsFunc(plan.Layers, compositor.Provides[*workspace.Layer]) || slices.ContainsFunc(plan.Children(), hasWorkspace)
}
