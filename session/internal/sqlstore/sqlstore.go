// Package sqlstore is a session.Store in the SQL that SQLite and PostgreSQL
// share. A database's own package supplies the connection and the tables.
//
// Each write of [Store] is one transaction, so it takes effect wholly or not at
// all. Two columns keep processes out of each other's way:
//
//   - sessions.open_run names the session's one run that has not ended. No other
//     run can begin while it is set.
//   - runs.fence is a number that every commit must match. It rises when the run
//     changes hands, so a process that has lost a run can no longer write to it.
//
// A call that needs approval passes through the store like this:
//
//  1. [Store.Begin] adds a run and sets open_run.
//  2. [Store.Write] appends the run's events. Its last commit ends the run as
//     suspended, saves the session's head (its state and messages), puts the call
//     in the table pending, and clears open_run.
//  3. [Store.Pending] lists the call, and [Store.Head] reads the session.
//  4. Begin adds a second run, which carries the answer, and stores the call's decision.
//     If two processes answer at once, one sets open_run and the other gets
//     session.ErrConflict. Or [Store.Post] stores the decision, with the answer as a message.
//  5. The second run's last commit saves a new head, and replaces the session's
//     rows in pending with the calls that wait now.
//
// Times are integers, in nanoseconds since 1970; 0 stands for none. The name of
// each table starts with [TablePrefix].
package sqlstore

import (
	"context"
	"fmt"
	"strings"

	"github.com/compose/compose/session"
)

// TablePrefix names the schema of the tables, so that a statement depends on no setting
// of its connection. A database that has no schemas leaves it out.
const TablePrefix = "compose."

// A DB runs statements, and is safe for concurrent use. Each method calls f at
// most once. A transaction commits if f returns nil. Otherwise it rolls back, and
// the method returns an error that is or wraps that of f.
type DB interface {
	// Read runs f with no transaction: each query sees what is committed when it starts.
	Read(ctx context.Context, f func(Tx) error) error
	// Lookup is Read for queries that find a few rows by a key. Their first argument is
	// a string, and the others are strings or integers. Their rows may be passed to the
	// caller's function in another goroutine, while the caller waits.
	Lookup(ctx context.Context, f func(Tx) error) error
	// ReadLong runs f on a snapshot: all its queries see the same committed data. It
	// may take seconds, and holds up nothing else.
	ReadLong(ctx context.Context, f func(Tx) error) error
	// Write runs f with at least the isolation "read committed". Unless
	// [Store.Lock] is set, it must run only one f at a time, across all processes.
	Write(ctx context.Context, f func(Tx) error) error
}

// A Tx runs statements, whose parameters are $1, $2 and so on. It is for one
// goroutine, and valid until the function that got it returns.
type Tx interface {
	// Exec runs a statement and returns the number of rows that it changed.
	Exec(query string, args ...any) (int64, error)
	// Query calls each for every row, and stops at the first error that each
	// returns. No other statement may run until Query returns.
	Query(query string, args []any, each func(Row) error) error
}

// A Row is one row of a query's result, valid during the call that receives it.
type Row interface {
	// Scan stores the columns in dest, in order. The caller may keep the bytes.
	Scan(dest ...any) error
}

// A Store implements session.Store.
type Store struct {
	DB DB
	// Now is an SQL expression for the database's time. Leases are measured by
	// it, so the clocks of the processes need not agree.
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

// within adds the conditions of a scope, for a table with the columns tenant and spec.
func (q *query) within(scope session.Scope) {
	q.where(scope.Tenant != "", "tenant <> '' AND tenant = ?", scope.Tenant) // the first part lets the index serve
	specs := make([]any, len(scope.Specs))
	for i, spec := range scope.Specs {
		specs[i] = spec
	}
	q.where(len(specs) > 0, "spec IN ("+strings.TrimSuffix(strings.Repeat("?, ", len(specs)), ", ")+")", specs...)
}

// run completes selection with the conditions, the order and the limit, and calls
// each for every row. An empty order and a limit of 0 are none.
func (q *query) run(tx Tx, selection, order string, limit int, each func(Row) error) error {
	if len(q.conditions) > 0 {
		selection += " WHERE " + strings.Join(q.conditions, " AND ")
	}
	if order != "" {
		selection += " ORDER BY " + order
	}
	if limit > 0 {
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
