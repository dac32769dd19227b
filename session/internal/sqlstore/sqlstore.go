// Package sqlstore is a session.Store in the SQL that SQLite and PostgreSQL
// share. A database's own package supplies the connection and the tables.
//
// Times are integers, in nanoseconds since 1970; 0 stands for none.
package sqlstore

import (
	"context"
	"fmt"
	"strings"
	"time"
)

// A DB runs transactions. One whose function fails is rolled back.
type DB interface {
	// Read gives a view that does not change.
	Read(ctx context.Context, f func(Tx) error) error
	// Write needs no more isolation than "read committed".
	Write(ctx context.Context, f func(Tx) error) error
}

// A Tx runs statements, whose parameters are $1, $2 and so on.
type Tx interface {
	// Exec returns the number of rows that were changed.
	Exec(query string, args ...any) (int64, error)
	// Query calls each for every row. No other statement may run meanwhile.
	Query(query string, args []any, each func(Row) error) error
}

// A Row is one row of a query's result.
type Row interface{ Scan(dest ...any) error }

// A Store implements session.Store.
type Store struct {
	DB DB
	// Now is an expression for the database's time.
	Now string
	// Lock ends a SELECT whose rows are to be locked until the transaction ends.
	// It is empty if transactions that write never overlap.
	Lock string
}

// A query is a SELECT with conditions that depend on a filter.
type query struct {
	conditions []string
	args       []any
}

// where adds a condition if it applies. Each ? in it stands for an argument.
func (q *query) where(applies bool, condition string, args ...any) {
	if !applies {
		return
	}
	for _, arg := range args {
		q.args = append(q.args, arg)
		condition = strings.Replace(condition, "?", fmt.Sprintf("$%d", len(q.args)), 1)
	}
	q.conditions = append(q.conditions, condition)
}

func (q *query) run(tx Tx, selection, order string, limit int, each func(Row) error) error {
	if len(q.conditions) > 0 {
		selection += " WHERE " + strings.Join(q.conditions, " AND ")
	}
	if selection += " ORDER BY " + order; limit > 0 {
		q.args = append(q.args, limit)
		selection += fmt.Sprintf(" LIMIT $%d", len(q.args))
	}
	return tx.Query(selection, q.args, each)
}

// scanOne reads the row of a query, and reports whether there was one.
func scanOne(tx Tx, query string, args []any, dest ...any) (found bool, err error) {
	err = tx.Query(query, args, func(row Row) error {
		found = true
		return row.Scan(dest...)
	})
	return found, err
}

// execAll runs statements that take the same arguments.
func execAll(tx Tx, statements []string, args ...any) error {
	for _, statement := range statements {
		if _, err := tx.Exec(statement, args...); err != nil {
			return err
		}
	}
	return nil
}

func nanos(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return int64(t.Sub(time.Unix(0, 0))) // unlike UnixNano, it stops at the year 2262
}

func timeOf(nanos int64) time.Time {
	if nanos == 0 {
		return time.Time{}
	}
	return time.Unix(0, nanos).UTC()
}
