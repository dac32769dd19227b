// Compose is compose as a library, with no store.
package main

import (
	"context"

	"github.com/compose/compose/bench/internal/composed"
	"github.com/compose/compose/bench/internal/work"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

func main() {
	work.Main(func(_ context.Context, b *work.Bench) (work.Agent, error) {
		plan, err := composed.Plan(b)
		return func(ctx context.Context, prompt string, show func(string)) error {
			res, err := runner.Run(ctx, plan, runner.Request{Prompt: prompt, OnEvent: composed.Listen(show)})
			if err != nil || res.Status != runner.Suspended {
				return err
			}
			saved, err := res.Snapshot.Marshal()
			if err != nil {
				return err
			}
			b.Saved(len(saved))
			restored, err := snapshot.Parse(saved)
			if err != nil {
				return err
			}
			_, err = runner.Run(ctx, plan, runner.Request{Snapshot: restored, Answers: composed.Approve(res), OnEvent: composed.Listen(show)})
			return err
		}, err
	})
}
