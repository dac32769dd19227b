// Composesqlite is compose as a library, with every step synced to SQLite.
package main

import (
	"context"
	"path/filepath"

	"github.com/compose/compose/bench/internal/composed"
	"github.com/compose/compose/bench/internal/work"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/sqlite"
)

func main() {
	work.Main(func(ctx context.Context, b *work.Bench) (work.Agent, error) {
		plan, err := composed.Plan(b)
		if err != nil {
			return nil, err
		}
		store, err := sqlite.Open(ctx, filepath.Join(b.Dir, "sessions.db"))
		if err != nil {
			return nil, err
		}
		host := session.New(store)
		return func(ctx context.Context, prompt string, show func(string)) error {
			res, err := host.Run(ctx, plan, session.Request{Request: runner.Request{Prompt: prompt, OnEvent: composed.Listen(show)}})
			if err != nil || res.Status != runner.Suspended {
				return err
			}
			resume := runner.Request{Answers: composed.Approve(res), OnEvent: composed.Listen(show)}
			_, err = host.Run(ctx, plan, session.Request{Session: res.Session, Request: resume})
			return err
		}, nil
	})
}
