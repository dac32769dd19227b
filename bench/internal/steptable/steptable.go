// Package steptable is what the two floors on PostgreSQL share: a table with a row
// for each step. There is no row for a run, no lease, and no way to recover.
package steptable

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/compose/compose/bench/internal/steps"
)

// A Row is the result of one step.
type Row struct {
	Run    string
	Number int
	Result string
}

// A Table is a [steps.Engine] once it has an Insert.
type Table struct {
	Pool *pgxpool.Pool
	// Insert returns when the row has been committed. It is called concurrently.
	Insert func(context.Context, Row) error

	bench *steps.Bench
}

// Create makes the table.
func Create(ctx context.Context, b *steps.Bench) (*Table, error) {
	pool, err := pgxpool.New(ctx, b.Database)
	if err != nil {
		return nil, err
	}
	_, err = pool.Exec(ctx, `CREATE TABLE steps (run text, number integer, result text NOT NULL, PRIMARY KEY (run, number))`)
	return &Table{Pool: pool, bench: b}, err
}

// Run implements [steps.Engine].
func (t *Table) Run(ctx context.Context, run string) (id string, output []string, err error) {
	var result string
	for number := 1; number <= t.bench.Flow.Steps; number++ {
		result = t.bench.Step(run, number)
		if err := t.Insert(ctx, Row{run, number, result}); err != nil {
			return "", nil, err
		}
	}
	return run, []string{result}, nil
}

// Stored implements [steps.Engine].
func (t *Table) Stored(ctx context.Context, id string) ([]string, error) {
	rows, err := t.Pool.Query(ctx, `SELECT result FROM steps WHERE run = $1`, id)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, pgx.RowTo[string])
}
