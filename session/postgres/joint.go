package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/compose/compose/internal/gather"
	"github.com/compose/compose/session/internal/sqlstore"
)

// Most writes are plain: they are small, and only begin a run, add events to it or end it.
// The plain writes of many runs share one statement, called joint. It is one round trip
// and one synced transaction, with the fences checked inside it.
//
// A joint statement never refuses a write. It passes over one whose rows are locked or
// are not as expected, and that write then gets a transaction of its own from the package
// sqlstore. So that package alone decides what is lost or a conflict, and a run that has
// to wait for a lock holds up no other.
//
// The server has the whole of a statement before it takes a lock. So a process that
// freezes while it sends one keeps nothing from those who take its runs over.

const (
	// maxGroup is the most writes in a statement.
	maxGroup = 128
	// overlapAt is how many writes start a second statement, which the server can execute
	// while it syncs the first.
	overlapAt = 16
	// maxPlainBytes is the most data in a plain write. A larger one would delay the others.
	maxPlainBytes = 128 << 10

	// A connection can die without an error, and only a timeout reveals that. While a statement
	// hangs for up to statementTimeout, each new write waits for maxWriteWait and then gets a
	// transaction of its own.
	statementTimeout = 30 * time.Second
	maxWriteWait     = time.Second
)

// forStatement returns the context for a shared statement. It does not end with the context of
// the caller who sends it, since other callers depend on the statement too.
func forStatement(sender context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(sender), statementTimeout)
}

// eachKey gives a row for each element of the array $1, with its position from 1. A statement
// takes a write's other values from the arrays that follow, at that position.
//
// The limit removes no row, but has the planner expect just one. So each table is read as for
// a single key, and is not scanned for a join because it was small when the plan was made.
const eachKey = `(
	SELECT * FROM unnest($1::text[]) WITH ORDINALITY AS keys (key, position)
	LIMIT (SELECT cardinality($1::text[]))) AS keys`

// A joint is a statement that makes writes of the type W for many callers at once.
type joint[W any] struct {
	source *source
	// key names the row that a write locks. A statement has one write for each key.
	key func(W) string
	// statement returns a query and its arguments, the first of which is an array of the keys. The
	// query gives a row for each write that it has made, which starts with the write's position, from 1.
	statement func([]W) (query string, args []any)
	// scan reads a row, and gives what it says to the write at its position.
	scan func(row sqlstore.Row, writes []W) (position int, err error)

	queue gather.Queue[*attempt[W]]
}

// An attempt is a write on its way through a joint.
type attempt[W any] struct {
	write W
	outcome
}

// An outcome says what a joint has done with a write. The zero value says that the write was not
// made, so the caller has to make it in a transaction of its own.
type outcome struct {
	isMade bool
	// doubt is set if nobody knows whether the write was made, as when the connection broke.
	doubt error
}

func newJoint[W any](source *source, key func(W) string, statement func([]W) (string, []any), scan func(sqlstore.Row, []W) (int, error)) *joint[W] {
	j := &joint[W]{source: source, key: key, statement: statement, scan: scan}
	j.queue.Max = maxGroup
	j.queue.Overlap = overlapAt
	j.queue.MaxWait = maxWriteWait
	j.queue.Send = j.send
	return j
}

// try offers a write to the next statement, and returns what became of it.
func (j *joint[W]) try(ctx context.Context, write W) outcome {
	a := &attempt[W]{write: write}
	_ = j.queue.Do(ctx, a) // after an error the write was not sent, as its outcome says
	return a.outcome
}

// send makes a group's writes. Writes with the same key go into separate statements, in order,
// since one statement cannot change a row twice.
func (j *joint[W]) send(ctx context.Context, group []*attempt[W]) {
	for len(group) > 0 {
		var first, later []*attempt[W]
		keys := make(map[string]bool, len(group))
		for _, a := range group {
			key := j.key(a.write)
			if keys[key] {
				later = append(later, a)
			} else {
				first = append(first, a)
			}
			keys[key] = true
		}
		j.execute(ctx, first)
		group = later
	}
}

// execute runs the statement once, and sets the attempts' outcomes. It reports no error: a write
// that was not made is tried again alone, and meets the error there if it lasts.
func (j *joint[W]) execute(ctx context.Context, attempts []*attempt[W]) {
	conn, err := j.source.acquire(ctx)
	if err != nil {
		return
	}
	defer conn.Release()

	writes := make([]W, len(attempts))
	for i, a := range attempts {
		writes[i] = a.write
	}
	positions, err := j.run(ctx, conn.Conn(), writes)
	if err == nil {
		for _, position := range positions {
			attempts[position-1].isMade = true
		}
		return
	}
	if wasRolledBack(err) {
		return
	}
	for _, a := range attempts {
		a.doubt = err
	}
}

// run returns the positions of the writes that were made. The rows come before the commit,
// so they count only if there is no error.
func (j *joint[W]) run(ctx context.Context, conn *pgx.Conn, writes []W) ([]int, error) {
	ctx, cancel := forStatement(ctx)
	defer cancel()

	positions := make([]int, 0, len(writes))
	query, args := j.statement(writes)
	rows, _ := conn.Query(ctx, query, args...) // the rows have the error too
	err := eachRow(rows, func(row sqlstore.Row) error {
		position, err := j.scan(row, writes)
		positions = append(positions, position)
		return err
	})
	return positions, err
}

// wasRolledBack reports whether the server has refused a statement. Any other failure,
// such as the server's shutdown, may have come after the commit.
func wasRolledBack(err error) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && refusal.SeverityUnlocalized == "ERROR"
}

// column returns one argument of a statement: an array with a value for each write.
func column[W, V any](writes []W, value func(W) V) pgtype.FlatArray[V] {
	values := make([]V, len(writes))
	for i, w := range writes {
		values[i] = value(w)
	}
	return values
}

// flatten returns the items that the writes have, one write's after another's. The items of the
// write at a position are those from starts[position] to starts[position+1]-1, all counted from 1.
func flatten[W, I any](writes []W, itemsOf func(W) []I) (items []*I, starts pgtype.FlatArray[int]) {
	starts = append(starts, 1)
	for _, w := range writes {
		own := itemsOf(w)
		for i := range own {
			items = append(items, &own[i])
		}
		starts = append(starts, len(items)+1)
	}
	return items, starts
}
