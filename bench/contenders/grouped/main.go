// Grouped is the least that a durable step costs among many: the steps that end
// during one commit share the next, which is one INSERT.
package main

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/compose/compose/bench/internal/steps"
	"github.com/compose/compose/bench/internal/steptable"
)

type request struct {
	steptable.Row
	done chan error
}

// write commits whatever waits, again and again.
func write(ctx context.Context, pool *pgxpool.Pool, waiting chan request) {
	for first := range waiting {
		group := []request{first}
		for len(waiting) > 0 {
			group = append(group, <-waiting)
		}
		var runs, results []string
		var numbers []int
		for _, r := range group {
			runs = append(runs, r.Run)
			numbers = append(numbers, r.Number)
			results = append(results, r.Result)
		}
		_, err := pool.Exec(ctx, `INSERT INTO steps SELECT * FROM unnest($1::text[], $2::integer[], $3::text[])`, runs, numbers, results)
		for _, r := range group {
			r.done <- err
		}
	}
}

func main() {
	steps.Main(func(ctx context.Context, b *steps.Bench) (steps.Engine, error) {
		table, err := steptable.Create(ctx, b)
		if err != nil {
			return nil, err
		}
		waiting := make(chan request, b.Flow.Clients)
		go write(ctx, table.Pool, waiting)
		table.Insert = func(_ context.Context, row steptable.Row) error {
			done := make(chan error, 1)
			waiting <- request{row, done}
			return <-done
		}
		return table, nil
	})
}
