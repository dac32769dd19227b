// Dbos is DBOS Transact for Go: a workflow whose steps are Go functions.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/compose/compose/bench/internal/steps"
)

// DBOS polls both its queue and a queued workflow's result, by default once a second.
const (
	queuePoll  = 10 * time.Millisecond
	resultPoll = 25 * time.Millisecond
)

type engine struct {
	bench   *steps.Bench
	dbos    dbos.Context
	options []dbos.WorkflowOption
}

func (e *engine) workflow(ctx dbos.Context, run string) (result string, err error) {
	for number := 1; number <= e.bench.Flow.Steps && err == nil; number++ {
		step := func(context.Context) (string, error) { return e.bench.Step(run, number), nil }
		result, err = dbos.RunAsStep(ctx, step, dbos.WithStepName("step"))
	}
	return result, err
}

func (e *engine) Run(_ context.Context, run string) (id string, output []string, err error) {
	handle, err := dbos.RunWorkflow(e.dbos, e.workflow, run, e.options...)
	if err != nil {
		return "", nil, err
	}
	result, err := handle.GetResult(dbos.WithHandlePollingInterval(resultPoll))
	return handle.GetWorkflowID(), []string{result}, err
}

func (e *engine) Stored(_ context.Context, id string) (results []string, err error) {
	stored, err := dbos.GetWorkflowSteps(e.dbos, id, dbos.WithStepsLoadOutput(true))
	for _, step := range stored {
		var result string
		if err := json.Unmarshal([]byte(fmt.Sprint(step.Output)), &result); err != nil {
			return nil, err
		}
		results = append(results, result)
	}
	return results, err
}

func main() {
	steps.Main(func(ctx context.Context, b *steps.Bench) (steps.Engine, error) {
		warnings := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
		app, err := dbos.NewContext(ctx, dbos.Config{AppName: "bench", DatabaseURL: b.Database, Logger: warnings})
		if err != nil {
			return nil, err
		}
		e := &engine{bench: b, dbos: app}
		dbos.RegisterWorkflow(app, e.workflow)
		if b.Flow.Queued {
			// A limit on concurrency would cost it further queries, so there is none.
			queue, err := dbos.RegisterQueue(app, "bench", dbos.WithQueueBasePollingInterval(queuePoll))
			if err != nil {
				return nil, err
			}
			e.options = append(e.options, dbos.WithQueue(queue))
		}
		return e, dbos.Launch(app)
	})
}
