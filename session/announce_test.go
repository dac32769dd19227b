package session_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/sqlite"
)

func TestAnEndIsOwedUntilItIsAnnounced(t *testing.T) {
	ctx := t.Context()
	store, err := sqlite.Open(ctx, filepath.Join(t.TempDir(), "sessions.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	host, plan := session.New(store), deployPlan()
	expect := func(when string, err error, due, pruned int) {
		t.Helper()
		runs, listErr := host.Runs(ctx, session.RunFilter{Due: true})
		n, pruneErr := host.Prune(ctx, session.PruneFilter{Waiting: true}, nil)
		if err != nil || listErr != nil || pruneErr != nil || len(runs) != due || n != pruned {
			t.Fatalf("%s: %d due and %d pruned, want %d and %d (%v, %v, %v)", when, len(runs), n, due, pruned, err, listErr, pruneErr)
		}
	}
	run, err := host.Accept(ctx, plan, session.Request{Announce: true, Request: runner.Request{Prompt: "Ship it"}})
	expect("queued", err, 0, 0)
	_, err = host.Execute(ctx, plan, run.ID, runner.Request{})
	expect("ended", err, 1, 0)
	expect("postponed", store.Signal(ctx, run.ID, session.Signal{Postpone: time.Hour}), 0, 0)
	expect("announced", store.Signal(ctx, run.ID, session.Signal{Announced: true}), 0, 1)
}
