package postgres

import (
	"bytes"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/compose/compose/session"
	"github.com/compose/compose/session/internal/sqlstore"
)

// A commitWrite is a commit, and the reply that a joint gives it.
type commitWrite struct {
	session.Commit
	reply session.Reply
}

// The statements take the commits' runs and fences as $1 and $2, and their events as $3 to $9.
const (
	// lockRun finds and locks the open run that a key names, if it has the commit's fence. It
	// says "ended <= 0" because with "ended = 0" the planner would walk the index of open runs.
	lockRun = `
		LATERAL (
			SELECT number, session, status, fence, cancel, steering FROM compose.runs
			WHERE id = keys.key AND fence = ($2::bigint[])[position] AND ended <= 0
			FOR UPDATE SKIP LOCKED) AS run`

	// addEvents stores the events of the commits in held.
	addEvents = `
		INSERT INTO compose.events (run, seq, time, type, path, data)
		SELECT number, ($4::bigint[])[i], ($5::bigint[])[i], ($6::text[])[i], ($7::bytea[])[i],
			substr($9::bytea, ($8::int[])[i], ($8::int[])[i + 1] - ($8::int[])[i])
		FROM (SELECT number, generate_series(($3::int[])[position], ($3::int[])[position + 1] - 1) AS i FROM held) AS each_event`
)

func runOf(c *commitWrite) string { return c.Run }

// commitArgs returns the arguments $1 to $9. The events' data is joined in one value, since
// the driver would copy an array of it again and again as its buffer grows.
func commitArgs(commits []*commitWrite) []any {
	events, firstEvents := flatten(commits, func(c *commitWrite) []session.Record { return c.Events })
	data := column(events, func(e *session.Record) []byte { return e.Data })
	dataStarts := append(make(pgtype.FlatArray[int], 0, len(data)+1), 1)
	for i := range data {
		dataStarts = append(dataStarts, dataStarts[i]+len(data[i]))
	}
	return []any{
		column(commits, runOf),
		column(commits, func(c *commitWrite) int64 { return int64(c.Fence) }),
		firstEvents,
		column(events, func(e *session.Record) int64 { return int64(e.Seq) }),
		column(events, func(e *session.Record) int64 { return sqlstore.Nanos(e.Time) }),
		column(events, func(e *session.Record) string { return string(e.Type) }),
		column(events, func(e *session.Record) []byte { return sqlstore.EncodePath(e.Path) }),
		dataStarts,
		bytes.Join(data, nil),
	}
}

func scanReply(row sqlstore.Row, commits []*commitWrite) (int, error) {
	var position int
	var reply session.Reply
	var steering string
	err := row.Scan(&position, &reply.Cancel, &steering, &reply.Posted)
	if err != nil {
		return 0, err
	}
	reply.Steering, err = sqlstore.ParseSteering(steering)
	commits[position-1].reply = reply
	return position, err
}
