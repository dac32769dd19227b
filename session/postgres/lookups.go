package postgres

import (
	"context"
	"errors"
	"reflect"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/compose/compose/internal/gather"
	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/session/internal/sqlstore"
)

// maxLookupWait is how long a lookup waits to join a shared query before it makes its own. So a
// lookup with a large result, such as a conversation with photos, holds up the others only
// briefly.
const maxLookupWait = 50 * time.Millisecond

// lookups runs queries that find rows by a key. Callers who have the same query at the
// same time, each with arguments of its own, share a statement.
type lookups struct {
	source *source
	queues sync.Map // of *gather.Queue[*lookup], by query
}

// A lookup is one caller's part of a shared query.
type lookup struct {
	args []any
	each func(sqlstore.Row) error

	isDone bool // it got a row, or the query succeeded; else the caller queries alone
	err    error
}

// A finder is the [sqlstore.Tx] of one caller of [database.Lookup].
type finder struct {
	reader
	lookups *lookups
}

func (f finder) Query(query string, args []any, each func(sqlstore.Row) error) error {
	l := &lookup{args: args, each: each}
	_ = f.lookups.queueFor(query, args).Do(f.ctx, l) // after an error isDone is false
	if !l.isDone {
		return f.reader.Query(query, args, each)
	}
	return l.err
}

// queueFor returns the queue of the callers who have this query. The arguments only show the
// types of its parameters.
func (ls *lookups) queueFor(query string, args []any) *gather.Queue[*lookup] {
	queue, ok := ls.queues.Load(query)
	if !ok {
		shared := forEachCaller(query, args)
		send := func(ctx context.Context, group []*lookup) { ls.send(ctx, shared, group) }
		queue, _ = ls.queues.LoadOrStore(query, &gather.Queue[*lookup]{Max: maxGroup, MaxWait: maxLookupWait, Send: send})
	}
	return queue.(*gather.Queue[*lookup])
}

var parameter = lazy.Regexp(`\$\d+`)

// forEachCaller turns a query into one that takes an array for each parameter. It runs the
// original for each position in the arrays, and puts that position before each row.
func forEachCaller(query string, args []any) string {
	own := parameter().ReplaceAllStringFunc(query, func(name string) string {
		number, _ := strconv.Atoi(name[1:]) // the pattern has only digits
		if _, isText := args[number-1].(string); isText {
			return "((" + name + "::text[])[position])"
		}
		return "((" + name + "::bigint[])[position])"
	})
	// The OFFSET keeps the planner from making a join of it, which might read a whole table.
	return `SELECT position, found.* FROM ` + eachKey + `, LATERAL (SELECT * FROM (` + own + `) AS own OFFSET 0) AS found`
}

// send runs a shared query once. If it fails, a lookup that has had a row gets the error, since
// its rows cannot be delivered twice. The others then make their own queries.
func (ls *lookups) send(ctx context.Context, query string, group []*lookup) {
	conn, err := ls.source.acquire(ctx)
	if err != nil {
		return
	}
	defer conn.Release()

	args := make([]any, len(group[0].args))
	for i := range args {
		args[i] = argumentAt(i, group)
	}
	ctx, cancel := forStatement(ctx)
	defer cancel()
	rows, _ := conn.Query(ctx, query, args...) // the rows have the error too
	err = eachRow(rows, func(sqlstore.Row) error { return deliver(rows, group) })
	for _, l := range group {
		if err == nil {
			l.isDone = true
		} else {
			l.err = errors.Join(l.err, err)
		}
	}
}

// argumentAt returns an array with one argument of each lookup.
func argumentAt(i int, group []*lookup) any {
	if _, isText := group[0].args[i].(string); isText {
		return []string(column(group, func(l *lookup) string { return l.args[i].(string) }))
	}
	return []int64(column(group, func(l *lookup) int64 { return reflect.ValueOf(l.args[i]).Int() }))
}

// deliver gives the current row to the lookup that it is for.
func deliver(rows pgx.Rows, group []*lookup) error {
	var position int
	err := pgx.ScanRow(rows.Conn().TypeMap(), rows.FieldDescriptions()[:1], rows.RawValues()[:1], &position)
	if err != nil {
		return err
	}
	l := group[position-1]
	l.isDone = true
	if l.err == nil {
		l.err = l.each(afterPosition{rows})
	}
	return nil
}

// afterPosition is a row without its first column.
type afterPosition struct{ rows pgx.Rows }

func (r afterPosition) Scan(dest ...any) error {
	return r.rows.Scan(append([]any{nil}, dest...)...)
}
