package credential_test

import (
	"context"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/sqlite"
	"github.com/compose/compose/worker"
)

func TestNoTokenIsInAWorkersLog(t *testing.T) {
	shop := newShop(t)
	shop.change(func() { shop.takesNone = true }) // and each refusal quotes the token
	plan := rig.Plan(t, specOf(shop.credential(byRefresh), modelAt("openai", shop.provider(t).URL, "")))
	store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "store.db"))
	rig.Must(t, err)
	defer store.Close()

	var log strings.Builder
	w, err := worker.New(t.Context(), worker.Config{
		Store:   store,
		Log:     slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})),
		Prepare: func(context.Context, session.Run) (worker.Setup, error) { return worker.Setup{Plan: plan}, nil },
	})
	rig.Must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { _ = w.Run(ctx) })
	run, err := w.Submit(ctx, "s", session.Request{Request: runner.Request{Prompt: "Refund it"}})
	if err == nil {
		_, err = w.Wait(ctx, run.ID)
	}
	stop()
	running.Wait()
	w.Close()
	rig.Must(t, err)

	rig.Equal(t, shop.counts(), "2 tokens, 2 refusals, 0 refunds")
	rig.Match(t, []string{log.String()}, "…status=failed…")
	for _, token := range append(shop.issued, clientSecret) {
		if strings.Contains(log.String(), token) {
			t.Errorf("%s is in the log:\n%s", token, &log)
		}
	}
}
