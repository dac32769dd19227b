package postgres

import (
	"bytes"

	"github.com/compose/compose/session"
	"github.com/compose/compose/session/internal/sqlstore"
)

// A commitWrite is a commit, and the reply that a joint gives it.
type commitWrite struct {
	session.Commit
	reply session.Reply
}

// The statements take the commits' runs and fences as $1 and $2, and their events as $3 to $10.
const (
	// lockRun finds and locks the run of a row in given, if its fence holds. With
	// "ended = 0" the planner would walk the index of open runs.
	lockRun = `
		LATERAL (
			SELECT number, session, status, cancel, steering FROM compose.runs
			WHERE id = given.id AND fence = given.fence AND ended <= 0
			FOR UPDATE SKIP LOCKED) AS run`

	// addEvents stores the events of the commits in held.
	addEvents = `
		INSERT INTO compose.events (run, seq, time, type, path, data)
		SELECT held.number, e.seq, e.time, e.type, e.path, substr($10::bytea, e.start, e.size)
		FROM unnest($3::bigint[], $4::bigint[], $5::bigint[], $6::text[], $7::bytea[], $8::int[], $9::int[])
			AS e (position, seq, time, type, path, start, size)
		JOIN held USING (position)`
)

func runOf(c *commitWrite) string { return c.Run }

// commitArgs returns the arguments $1 to $10. The events' data is joined in one value, since
// the driver would copy an array of it again and again as its buffer grows.
func commitArgs(commits []*commitWrite) []any {
	var events []numberedEvent
	start := 1
	for i, c := range commits {
		for k := range c.Events {
			events = append(events, numberedEvent{&c.Events[k], i + 1, start})
			start += len(c.Events[k].Data)
		}
	}
	return []any{
		column(commits, runOf),
		column(commits, func(c *commitWrite) int64 { return int64(c.Fence) }),
		column(events, func(e numberedEvent) int64 { return int64(e.position) }),
		column(events, func(e numberedEvent) int64 { return int64(e.Seq) }),
		column(events, func(e numberedEvent) int64 { return sqlstore.Nanos(e.Time) }),
		column(events, func(e numberedEvent) string { return string(e.Type) }),
		column(events, func(e numberedEvent) []byte { return sqlstore.EncodePath(e.Path) }),
		column(events, func(e numberedEvent) int { return e.start }),
		column(events, func(e numberedEvent) int { return len(e.Data) }),
		bytes.Join(column(events, func(e numberedEvent) []byte { return e.Data }), nil),
	}
}

// A numberedEvent is an event with the position of its commit, and the start of its data. Both count from 1.
type numberedEvent struct {
	*session.Record
	position, start int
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
