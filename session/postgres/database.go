package postgres

import (
	"cmp"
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

var (
	reading = pgx.TxOptions{BeginQuery: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"}
	writing = pgx.TxOptions{BeginQuery: "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL " + stallLimit}
)

// reconnectTimeout is how long a read or a write waits for a database that is restarting.
const reconnectTimeout = 10 * time.Second

// A database is a [sqlstore.DB] on PostgreSQL.
type database struct {
	source  *source
	lookups *lookups
	// isSerializable says that the database's default isolation is serializable. A read outside
	// a transaction could then fail for a conflict, so every read gets a transaction with a
	// lower level.
	isSerializable bool
}

// Read takes one round trip for each query, and locks no rows.
func (d database) Read(ctx context.Context, f func(sqlstore.Tx) error) error {
	if d.isSerializable {
		return d.transact(ctx, reading, f)
	}
	return f(reader{ctx, d.source})
}

// Lookup shares each query's round trip with those who have the same query.
func (d database) Lookup(ctx context.Context, f func(sqlstore.Tx) error) error {
	if d.isSerializable {
		return d.Read(ctx, f)
	}
	return f(finder{reader{ctx, d.source}, d.lookups})
}

// ReadLong holds nothing up, since each transaction has a connection of its own.
func (d database) ReadLong(ctx context.Context, f func(sqlstore.Tx) error) error {
	return d.transact(ctx, reading, f)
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
	var conn *pgxpool.Conn
	var tx pgx.Tx
	// No later step of a transaction is safe to repeat.
	err := reconnecting(ctx, func() (err error) {
		conn, tx, err = d.begin(ctx, options)
		return err
	})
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

// reconnecting calls try until it succeeds, for up to reconnectTimeout, in case the
// database is restarting.
func reconnecting(ctx context.Context, try func() error) error {
	start := time.Now()
	for {
		err := try()
		waited := time.Since(start)
		if err == nil || waited > reconnectTimeout || errors.Is(err, puddle.ErrClosedPool) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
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
	return eachRow(rows, each)
}

// A reader is a [sqlstore.Tx] with no transaction.
type reader struct {
	ctx    context.Context
	source *source
}

func (reader) Exec(string, ...any) (int64, error) {
	return 0, errors.New("a change needs a transaction")
}

// Query asks again if its connection breaks before the first row has come.
func (r reader) Query(query string, args []any, each func(sqlstore.Row) error) error {
	var outcome error
	err := reconnecting(r.ctx, func() error {
		conn, err := r.source.acquire(r.ctx)
		if err != nil {
			return err
		}
		defer conn.Release()

		hasRows := false
		rows, _ := conn.Query(context.WithoutCancel(r.ctx), query, args...) // the rows have the error too
		outcome = eachRow(rows, func(row sqlstore.Row) error {
			hasRows = true
			return each(row)
		})
		if !hasRows && conn.Conn().IsClosed() {
			return outcome
		}
		return nil
	})
	return cmp.Or(err, outcome)
}

func eachRow(rows pgx.Rows, each func(sqlstore.Row) error) error {
	defer rows.Close()
	for rows.Next() {
		if err := each(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}
