package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"

	"github.com/compose/compose/session"
	"github.com/compose/compose/session/internal/sqlstore"
)

// A database is a [sqlstore.DB] on two connections, each with its prepared
// statements. Writers queue for the first, which is fairer and cheaper than
// polling the file's lock. The second is opened only when a reader would wait.
type database struct {
	path         string
	pool         *sql.DB
	main, second connection
}

// A connection is a [sqlstore.Tx] while it is locked. Its statements are short,
// so they take no context, which would cost a goroutine each.
type connection struct {
	sync.Mutex
	conn     *sql.Conn
	prepared map[string]*sql.Stmt
}

func (d *database) Write(ctx context.Context, f func(sqlstore.Tx) error) error {
	d.main.Lock()
	defer d.main.Unlock()
	return d.transact(ctx, &d.main, "BEGIN IMMEDIATE", f)
}

func (d *database) Read(ctx context.Context, f func(sqlstore.Tx) error) error {
	c := &d.main
	if !c.TryLock() {
		c = &d.second
		c.Lock()
	}
	defer c.Unlock()
	return d.transact(ctx, c, "BEGIN", f)
}

func (d *database) transact(ctx context.Context, c *connection, begin string, f func(sqlstore.Tx) error) error {
	err := ctx.Err()
	if err == nil && c.conn == nil {
		c.prepared = map[string]*sql.Stmt{}
		c.conn, err = d.pool.Conn(context.Background())
	}
	if err == nil {
		err = c.transact(begin, f)
	}
	if err == nil || errors.Is(err, session.ErrNotFound) || errors.Is(err, session.ErrConflict) {
		return err
	}
	return fmt.Errorf("%s: %w", d.path, explain(err))
}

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

func (c *connection) prepare(query string) (stmt *sql.Stmt, err error) {
	if stmt = c.prepared[query]; stmt == nil {
		if stmt, err = c.conn.PrepareContext(context.Background(), query); err == nil {
			c.prepared[query] = stmt
		}
	}
	return stmt, err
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

func (d *database) close() error {
	var errs []error
	for _, c := range []*connection{&d.second, &d.main} {
		c.Lock()
		for _, stmt := range c.prepared {
			errs = append(errs, stmt.Close())
		}
		if c.conn != nil {
			errs = append(errs, c.conn.Close())
		}
		c.conn, c.prepared = nil, nil
		defer c.Unlock()
	}
	return errors.Join(append(errs, d.pool.Close())...)
}
