package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/compose/compose/session"
	"github.com/compose/compose/session/internal/sqlstore"
)

// A database is a [sqlstore.DB] on three connections, each with its prepared
// statements. Writers queue for the first, which is fairer and cheaper than
// polling the file's lock. The others are opened only when they are needed.
type database struct {
	path   string
	pool   *sql.DB
	main   connection // for writes, and for reads while it is free
	second connection // for reads while main is busy
	long   connection // for long reads
}

// A connection is a [sqlstore.Tx] while it is locked. Its statements are short,
// so they take no context, which would cost a goroutine each.
type connection struct {
	sync.Mutex
	conn     *sql.Conn
	prepared map[string]*sql.Stmt
}

// Write takes the file's write lock as it begins, so no two writes overlap, even
// between processes. That is why the store needs no row locks here.
func (d *database) Write(ctx context.Context, f func(sqlstore.Tx) error) error {
	d.main.Lock()
	defer d.main.Unlock()
	return d.use(ctx, &d.main, func() error { return d.main.transact("BEGIN IMMEDIATE", f) })
}

// Read does not wait for a write to finish.
func (d *database) Read(ctx context.Context, f func(sqlstore.Tx) error) error {
	c := &d.main
	if !c.TryLock() {
		c = &d.second
		c.Lock()
	}
	defer c.Unlock()
	return d.use(ctx, c, func() error { return f(c) })
}

// Lookup is Read, since there is no round trip to share.
func (d *database) Lookup(ctx context.Context, f func(sqlstore.Tx) error) error {
	return d.Read(ctx, f)
}

// ReadLong sees one snapshot of the file, on a connection that nothing else waits for.
func (d *database) ReadLong(ctx context.Context, f func(sqlstore.Tx) error) error {
	d.long.Lock()
	defer d.long.Unlock()
	return d.use(ctx, &d.long, func() error { return d.long.transact("BEGIN", f) })
}

// use connects c, which the caller has locked, and then does the work. It checks
// ctx only before it begins. A failure of the database names the file.
func (d *database) use(ctx context.Context, c *connection, work func() error) error {
	err := ctx.Err()
	if err == nil {
		err = c.connect(d.pool)
	}
	if err == nil {
		err = work()
	}
	if err == nil || errors.Is(err, session.ErrNotFound) || errors.Is(err, session.ErrConflict) {
		return err
	}
	return fmt.Errorf("%s: %w", d.path, withAdvice(err))
}

// connect opens the connection, unless it is open.
func (c *connection) connect(pool *sql.DB) error {
	if c.conn != nil {
		return nil
	}
	conn, err := pool.Conn(context.Background())
	if err != nil {
		return err
	}
	c.conn = conn
	c.prepared = map[string]*sql.Stmt{}
	return nil
}

// transact runs the statement begin and then f. It commits if f succeeds, and
// rolls back if f or the commit fails.
func (c *connection) transact(begin string, f func(sqlstore.Tx) error) error {
	if _, err := c.Exec(begin); err != nil {
		return err
	}
	err := f(c)
	if err == nil {
		_, err = c.Exec("COMMIT")
	}
	if err != nil {
		_, _ = c.Exec("ROLLBACK") // after some failures SQLite has done so already
	}
	return err
}

// prepare returns the statement for a query, which it prepares only once.
func (c *connection) prepare(query string) (*sql.Stmt, error) {
	if stmt, ok := c.prepared[query]; ok {
		return stmt, nil
	}
	stmt, err := c.conn.PrepareContext(context.Background(), strings.ReplaceAll(query, sqlstore.TablePrefix, ""))
	if err != nil {
		return nil, err
	}
	c.prepared[query] = stmt
	return stmt, nil
}

func (c *connection) Exec(query string, args ...any) (int64, error) {
	stmt, err := c.prepare(query)
	if err != nil {
		return 0, err
	}
	result, err := stmt.Exec(args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (c *connection) Query(query string, args []any, each func(sqlstore.Row) error) error {
	stmt, err := c.prepare(query)
	if err != nil {
		return err
	}
	rows, err := stmt.Query(args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := each(row{rows}); err != nil {
			return err
		}
	}
	return rows.Err()
}

// A row is a [sqlstore.Row] that copies no blob. database/sql would, in case the
// driver uses its buffer again, but this driver makes a new one for each value.
// For a conversation with pictures that copy is a fifth of a run's cost.
type row struct{ rows *sql.Rows }

func (r row) Scan(dest ...any) error {
	for i := range dest {
		if data, ok := dest[i].(*[]byte); ok {
			dest[i] = (*blob)(data)
		}
	}
	return r.rows.Scan(dest...)
}

// A blob keeps the bytes that the driver gives it.
type blob []byte

func (b *blob) Scan(value any) error {
	switch value := value.(type) {
	case nil:
		*b = nil
	case []byte:
		*b = value
	case string:
		*b = []byte(value)
	default:
		return fmt.Errorf("expected a blob, and found a value of the type %T", value)
	}
	return nil
}

// close waits for the transactions in progress. It keeps the connections locked
// until the pool is closed, so that none is opened again.
func (d *database) close() error {
	var errs []error
	for _, c := range []*connection{&d.long, &d.second, &d.main} {
		c.Lock()
		defer c.Unlock()
		for _, stmt := range c.prepared {
			errs = append(errs, stmt.Close())
		}
		if c.conn != nil {
			errs = append(errs, c.conn.Close())
		}
		c.conn = nil
		c.prepared = nil
	}
	return errors.Join(append(errs, d.pool.Close())...)
}
