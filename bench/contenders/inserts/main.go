// Inserts is the least that a durable step costs by itself: one INSERT, which is its own commit.
package main

import (
	"context"

	"github.com/compose/compose/bench/internal/steps"
	"github.com/compose/compose/bench/internal/steptable"
)

func main() {
	steps.Main(func(ctx context.Context, b *steps.Bench) (steps.Engine, error) {
		table, err := steptable.Create(ctx, b)
		if err != nil {
			return nil, err
		}
		table.Insert = func(ctx context.Context, row steptable.Row) error {
			_, err := table.Pool.Exec(ctx, `INSERT INTO steps VALUES ($1, $2, $3)`, row.Run, row.Number, row.Result)
			return err
		}
		return table, nil
	})
}
