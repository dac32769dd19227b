package postgres

import (
	"encoding/json"
	"math"
	"slices"

	"github.com/compose/compose/session"
)

// endRuns makes commits with the step End, whose heads bring no waiting calls. It locks
// each session as Post does, so a message either counts here or comes after the end.
const endRuns = `
	WITH held AS (
		SELECT position, run.*, own.posted,
			($10::text[])[position] AS outcome,
			($11::bytea[])[position] AS usage,
			($12::bigint[])[position] AS revision,
			($13::text[])[position] AS last_run,
			($14::bytea[])[position] AS state,
			($15::bigint[])[position] AS first_part,
			($16::boolean[])[position] AS keeps_waiting
		FROM ` + eachKey + `, ` + lockRun + `,
			LATERAL (SELECT posted FROM compose.sessions WHERE name = run.session FOR UPDATE SKIP LOCKED) AS own),
	added AS (` + addEvents + `),
	ended AS (
		UPDATE compose.runs SET fence = held.fence + 1, lease = 0, owner = '', steering = '', request = NULL,
			status = outcome, usage = held.usage, ended = ` + now + `
		FROM held WHERE runs.number = held.number),
	saved AS (
		UPDATE compose.sessions SET revision = held.revision, last_run = held.last_run, open_run = '', state = held.state,
			touched = ` + now + `, unread = CASE WHEN undelivered > 0 THEN 1 ELSE 0 END
		FROM held WHERE name = held.session),
	answered AS (
		DELETE FROM compose.pending USING held WHERE pending.session = held.session AND NOT keeps_waiting),
	replaced AS (
		DELETE FROM compose.parts USING held WHERE parts.session = held.session AND first >= first_part RETURNING 1),
	continued AS (
		INSERT INTO compose.parts (session, first, messages)
		SELECT session, ($18::bigint[])[i], ($19::bytea[])[i]
		FROM (SELECT session, generate_series(($17::int[])[position], ($17::int[])[position + 1] - 1) AS i FROM held) AS each_part
		WHERE (SELECT count(*) FROM replaced) >= 0) -- true, once the old parts are gone
	SELECT position, cancel, steering, posted FROM held`

func endStatement(commits []*commitWrite) (string, []any) {
	heads := column(commits, func(c *commitWrite) *session.Head { return c.Head })
	own := []any{
		column(commits, func(c *commitWrite) string { return string(c.Status) }),
		column(commits, encodeUsage),
		column(heads, func(h *session.Head) int64 { return int64(h.Revision) }),
		column(heads, func(h *session.Head) string { return h.LastRun }),
		column(heads, func(h *session.Head) []byte { return h.State }),
		column(heads, firstPart),
		column(heads, func(h *session.Head) bool { return h.KeepsWaiting }),
	}
	return endRuns, slices.Concat(commitArgs(commits), own, partArgs(heads))
}

func encodeUsage(c *commitWrite) []byte {
	usage, _ := json.Marshal(c.Usage) // numbers and text always encode
	return usage
}

// firstPart returns the index from which a head replaces the stored parts. For a head with no
// parts it is beyond all of them, so none is removed.
func firstPart(head *session.Head) int64 {
	if len(head.Parts) == 0 {
		return math.MaxInt64
	}
	return int64(head.Parts[0].From)
}
