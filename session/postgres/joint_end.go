package postgres

import (
	"encoding/json"
	"math"
	"slices"

	"github.com/compose/compose/session"
)

// endRuns makes commits with the step End, whose heads bring no waiting calls. It locks
// each session as Post does, so a letter either counts here or comes after the end.
const endRuns = `
	WITH given AS (
		SELECT * FROM unnest($1::text[], $2::bigint[], $11::text[], $12::bytea[], $13::bigint[], $14::text[], $15::bytea[], $16::bigint[], $17::boolean[])
		WITH ORDINALITY AS given (id, fence, outcome, usage, revision, last_run, state, first_part, keeps_waiting, position)` + asOneRow + `),
	held AS (
		SELECT given.*, run.*, own.posted
		FROM given, ` + lockRun + `,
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
		SELECT held.session, p.first, p.messages
		FROM unnest($18::bigint[], $19::bigint[], $20::bytea[]) AS p (position, first, messages) JOIN held USING (position)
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

// firstPart returns from where a head replaces the stored parts.
func firstPart(head *session.Head) int64 {
	if len(head.Parts) == 0 {
		return math.MaxInt64
	}
	return int64(head.Parts[0].From)
}
