// Composeflow is compose with a flow whose steps are Go functions. Its store is
// PostgreSQL if the job has a database, and else SQLite.
package main

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/compose/compose/bench/internal/steps"
	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers/flow"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/postgres"
	"github.com/compose/compose/session/sqlite"
	"github.com/compose/compose/spec"
	"github.com/compose/compose/worker"
	"github.com/compose/compose/worker/cluster"
)

type stepArgs struct {
	Run    string `json:"run"`
	Number int    `json:"number"`
}

func newPlan(b *steps.Bench) (*compositor.Plan, error) {
	call := func(number any) flow.Step {
		return flow.Step{Call: "step", With: map[string]any{"run": "${prompt}", "number": number}}
	}
	var config flow.Config
	if b.Flow.Wide {
		config.Steps = []flow.Step{{ForEach: fmt.Sprintf("${1..%d}", b.Flow.Steps), Steps: []flow.Step{call("${item}")}}}
	} else {
		for i := range b.Flow.Steps {
			config.Steps = append(config.Steps, call(i+1))
		}
	}
	step := tools.Func("step", "", func(_ context.Context, args stepArgs) (string, error) { return b.Step(args.Run, args.Number), nil })
	return compositor.Resolve(&spec.Spec{Name: "bench", Layers: []spec.Layer{
		{Type: "tools", Config: tools.Config{Tools: []tools.Tool{{Func: "step"}}}},
		{Type: "flow", Config: config},
	}}, compositor.NewRegistry(tools.Type(step), flow.Type()))
}

type engine struct {
	plan   *compositor.Plan
	store  session.Store
	host   *session.Host
	worker *worker.Worker // nil unless the runs are queued
}

func (e *engine) Run(ctx context.Context, run string) (id string, output []string, err error) {
	result, err := e.execute(ctx, session.Request{Request: runner.Request{Prompt: run}})
	if err != nil {
		return "", nil, err
	}
	if result.Status != runner.Succeeded {
		return "", nil, fmt.Errorf("the run's status is %s: %w", result.Status, result.Error)
	}
	if result.Structured {
		err = result.Decode(&output)
		return result.RunID, output, err
	}
	return result.RunID, []string{result.Text()}, nil
}

func (e *engine) execute(ctx context.Context, req session.Request) (*runner.Result, error) {
	if e.worker == nil {
		return e.host.Run(ctx, e.plan, req)
	}
	run, err := e.worker.Submit(ctx, e.plan.Spec.Name, req)
	if err != nil {
		return nil, err
	}
	if _, err := e.worker.Wait(ctx, run.ID); err != nil {
		return nil, err
	}
	return e.worker.Host().Result(ctx, run.ID)
}

// Stored reads through a new host, which has nothing in memory.
func (e *engine) Stored(ctx context.Context, id string) (results []string, err error) {
	events, err := session.New(e.store).Events(ctx, id, 0, 0)
	for _, event := range events {
		if call, ok := event.Data.(*runner.ToolFinished); ok {
			results = append(results, call.Content)
		}
	}
	return results, err
}

// startWorker makes the process a node of a cluster, as a service on PostgreSQL is.
func (e *engine) startWorker(ctx context.Context, store *postgres.Store) (err error) {
	e.worker, err = worker.New(ctx, worker.Config{
		Store:   store,
		Cluster: cluster.New(store.Pool()),
		Prepare: func(context.Context, session.Run) (worker.Setup, error) { return worker.Setup{Plan: e.plan}, nil },
		Log:     slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})),
	})
	if err != nil {
		return err
	}
	go func() { log.Fatal("the worker has stopped: ", e.worker.Run(ctx)) }()
	return nil
}

func main() {
	steps.Main(func(ctx context.Context, b *steps.Bench) (steps.Engine, error) {
		plan, err := newPlan(b)
		if err != nil {
			return nil, err
		}
		if b.Database == "" {
			store, err := sqlite.Open(ctx, filepath.Join(b.Dir, "sessions.db"))
			if err != nil {
				return nil, err
			}
			return &engine{plan: plan, store: store, host: session.New(store)}, nil
		}
		store, err := postgres.Open(ctx, b.Database)
		if err != nil {
			return nil, err
		}
		e := &engine{plan: plan, store: store, host: session.New(store)}
		if b.Flow.Queued {
			err = e.startWorker(ctx, store)
		}
		return e, err
	})
}
