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

// stallLimit makes the server end a transaction whose process has frozen. That
// frees its row locks well before its leases run out and others need those rows.
const stallLimit = "idle_in_transaction_session_timeout = '8s'"

// inSchema makes one transaction look for tables in the store's schema.
const inSchema = "; SET LOCAL search_path = " + Schema

var (
	reading = pgx.TxOptions{BeginQuery: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY" + inSchema}
	writing = pgx.TxOptions{BeginQuery: "BEGIN ISOLATION LEVEL READ COMMITTED" + inSchema + "; SET LOCAL " + stallLimit}
)

// reconnectTimeout is how long a transaction waits for a database that is restarting.
const reconnectTimeout = 10 * time.Second

// A database is a [sqlstore.DB] on PostgreSQL.
type database struct{ source *source }

// Read sees one snapshot of the database, and locks no rows.
func (d database) Read(ctx context.Context, f func(sqlstore.Tx) error) error {
	return d.transact(ctx, reading, f)
}

// ReadLong is Read, since each transaction has a connection of its own.
func (d database) ReadLong(ctx context.Context, f func(sqlstore.Tx) error) error {
	return d.Read(ctx, f)
}

// Write may overlap with other writes. The store's row locks order those that
// touch the same run or session.
func (d database) Write(ctx context.Context, f func(sqlstore.Tx) error) error {
	return d.transact(ctx, writing, f)
}

// transact runs f in a transaction, and commits if f succeeds. Once the
// transaction has begun, cancelling ctx does not stop it: that would close the
// connection, and leave it unknown whether a commit took effect.
func (d database) transact(ctx context.Context, options pgx.TxOptions, f func(sqlstore.Tx) error) error {
	conn, tx, err := d.beginWithRetries(ctx, options)
	if err != nil {
		return err
	}
	defer conn.Release()

	ctx = context.WithoutCancel(ctx)
	if err := f(transaction{ctx, tx}); err != nil {
		_ = tx.Rollback(ctx) // if this fails, the connection is closed
		return err
	}
	return tx.Commit(ctx)
}

// beginWithRetries begins a transaction, and keeps trying for reconnectTimeout in
// case the database is restarting. No later step of a transaction is safe to repeat.
func (d database) beginWithRetries(ctx context.Context, options pgx.TxOptions) (*pgxpool.Conn, pgx.Tx, error) {
	start := time.Now()
	for {
		conn, tx, err := d.begin(ctx, options)
		if err == nil {
			return conn, tx, nil
		}
		waited := time.Since(start)
		if waited > reconnectTimeout || errors.Is(err, puddle.ErrClosedPool) {
			return nil, nil, err
		}
		select {
		case <-ctx.Done():
			return nil, nil, err
		case <-time.After(min(waited, 500*time.Millisecond)):
		}
	}
}

func (d database) begin(ctx context.Context, options pgx.TxOptions) (*pgxpool.Conn, pgx.Tx, error) {
	conn, err := d.source.acquire(ctx)
	if err != nil {
		return nil, nil, err
	}
	tx, err := conn.BeginTx(ctx, options)
	if err != nil {
		conn.Release()
		return nil, nil, err
	}
	return conn, tx, nil
}

// A transaction is a [sqlstore.Tx] on PostgreSQL.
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
