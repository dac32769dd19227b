package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/puddle/v2"

	"github.com/compose/compose/session/internal/sqlstore"
)

// stallLimit frees the locks of a process that froze inside a transaction, well
// before its leases run out and others need those rows.
const stallLimit = "idle_in_transaction_session_timeout = '8s'"

const inSchema = "; SET LOCAL search_path = " + Schema

var (
	reading = pgx.TxOptions{BeginQuery: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY" + inSchema}
	writing = pgx.TxOptions{BeginQuery: "BEGIN ISOLATION LEVEL READ COMMITTED" + inSchema + "; SET LOCAL " + stallLimit}
)

// patience is how long a transaction waits for a database that is restarting.
const patience = 10 * time.Second

// A database is a [sqlstore.DB] on a pool.
type database struct{ pool *pgxpool.Pool }

func (d database) Read(ctx context.Context, f func(sqlstore.Tx) error) error {
	return d.transact(ctx, reading, f)
}

func (d database) Write(ctx context.Context, f func(sqlstore.Tx) error) error {
	return d.transact(ctx, writing, f)
}

func (d database) transact(ctx context.Context, options pgx.TxOptions, f func(sqlstore.Tx) error) error {
	tx, err := d.begin(ctx, options)
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx) // a cancel would cost the connection, and leave a commit in doubt
	if err := f(transaction{ctx, tx}); err != nil {
		_ = tx.Rollback(ctx) // if this fails, the connection is closed
		return err
	}
	return tx.Commit(ctx)
}

// begin is the one step that is safe to repeat.
func (d database) begin(ctx context.Context, options pgx.TxOptions) (pgx.Tx, error) {
	for start := time.Now(); ; {
		tx, err := d.pool.BeginTx(ctx, options)
		if err == nil || time.Since(start) > patience || errors.Is(err, puddle.ErrClosedPool) {
			return tx, err
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(min(time.Since(start), 500*time.Millisecond)):
		}
	}
}

type transaction struct {
	ctx context.Context
	tx  pgx.Tx
}

func (t transaction) Exec(query string, args ...any) (int64, error) {
	tag, err := t.tx.Exec(t.ctx, query, args...)
	return tag.RowsAffected(), err
}

func (t transaction) Query(query string, args []any, each func(sqlstore.Row) error) error {
	rows, err := t.tx.Query(t.ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := each(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}
