package postgres_test

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/compose/compose/internal/testkit/pgtest"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/postgres"
)

func TestAToolThatHoldsThePoolCostsNoLease(t *testing.T) {
	t.Parallel()
	const lease = 500 * time.Millisecond
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	url := pgtest.Start(t).Database(t)
	pool, err := pgxpool.New(ctx, url+"&pool_max_conns=1")
	rig.Must(t, err)
	defer pool.Close()
	store, err := postgres.New(ctx, pool)
	rig.Must(t, err)
	defer store.Close()
	host := session.New(store)
	host.Lease = lease
	elsewhere := open(t, url)

	var stillHeld bool
	var otherRun *runner.Result
	other := rig.Plan(t, "layers: [{type: model, config: {provider: script, script: [{text: Hi}]}}]")
	query := tools.Func("query", "Query.", func(context.Context, struct{}) (string, error) {
		conn, err := pool.Acquire(ctx)
		if err != nil {
			return "", err
		}
		defer conn.Release()

		// After this only a renewal can hold the run. On a busy machine one may be late.
		time.Sleep(2 * lease)
		for !stillHeld {
			runs, err := elsewhere.Runs(ctx, session.RunFilter{Session: "slow"})
			if err != nil {
				return "", err
			}
			stillHeld = runs[0].Held
			time.Sleep(10 * time.Millisecond)
		}

		// Commits go on too.
		otherRun, err = host.Run(ctx, other, session.Request{Request: runner.Request{Prompt: "Hi"}})
		return "done", err
	})
	plan := rig.Plan(t, `
layers:
  - {type: tools, config: {tools: [{func: query}]}}
  - {type: model, config: {provider: script, script: [{tool_calls: [{name: query}]}, {text: Done.}]}}
`, tools.Type(query))

	result, err := host.Run(ctx, plan, session.Request{Session: "slow", Request: runner.Request{Prompt: "Go"}})
	rig.Must(t, err)
	if !stillHeld {
		t.Error("the lease was not renewed while the tool had the pool")
	}
	if otherRun == nil {
		t.Fatal("no other run could be made while the tool had the pool")
	}
	rig.Equal(t, []runner.Status{result.Status, otherRun.Status}, []runner.Status{runner.Succeeded, runner.Succeeded})
}
