package postgres

import (
	"cmp"
	"context"
	"slices"

	"github.com/compose/compose/session"
	"github.com/compose/compose/session/internal/sqlstore"
)

// Begin implements [session.Store].
func (s *Store) Begin(ctx context.Context, o *session.Opening) error {
	var tried outcome
	if isPlainOpening(o) {
		tried = s.openings.try(ctx, o)
	}
	if tried.isMade {
		return nil
	}
	err := s.store.Begin(ctx, o)
	if err != nil && tried.doubt != nil {
		// A run cannot begin twice, so the first try may be why this one was refused.
		return tried.doubt
	}
	return err
}

// isPlainOpening reports whether an opening is small, and either goes on from the stored
// head or starts a session that has had no run anywhere.
func isPlainOpening(o *session.Opening) bool {
	goesOn := o.Seen != nil && o.Adopt == nil
	isFirst := o.Seen == nil && o.Adopt != nil && o.Adopt.Revision == 0 && len(o.Adopt.Waiting) == 0
	isSmall := len(o.Run.Request)+headSize(o.Adopt) <= maxPlainBytes
	return (goesOn || isFirst) && isSmall && len(o.Decisions) == 0 && o.Schedule == nil && len(o.DeletionMarks) <= 1
}

// beginRuns makes plain openings. It passes over a new session whose name it sees in use, even
// if that session is just being deleted. The statement could not see the mark of that deletion,
// and so might begin a run that the mark forbids.
//
// It is the only joint statement that can wait for a lock: that of another process which is
// inserting one of the same session names or run keys. It inserts both in sorted order, so two
// statements cannot deadlock. If the other process takes a key, the whole statement fails.
const beginRuns = `
	WITH given AS (
		SELECT position, keys.key AS session,
			($2::boolean[])[position] AS is_new,
			($3::bigint[])[position] AS revision,
			($4::text[])[position] AS last_run,
			($5::bytea[])[position] AS state,
			($6::text[])[position] AS mark,
			($7::text[])[position] AS id,
			($8::text[])[position] AS tenant,
			($9::text[])[position] AS spec,
			($10::text[])[position] AS status,
			($11::text[])[position] AS key,
			($12::text[])[position] AS digest,
			($13::text[])[position] AS spec_path,
			($14::text[])[position] AS file,
			($15::text[])[position] AS owner,
			($16::bytea[])[position] AS request,
			($17::bigint[])[position] AS lease,
			($18::boolean[])[position] AS announce
		FROM ` + eachKey + `),
	free AS (
		SELECT * FROM given
		WHERE (SELECT 1 FROM compose.deleted WHERE mark = given.mark) IS NULL
			AND (NOT is_new OR (SELECT 1 FROM compose.sessions WHERE name = given.session) IS NULL)
			AND (key = '' OR (SELECT 1 FROM compose.runs WHERE key = given.key) IS NULL)),
	started AS (
		INSERT INTO compose.sessions (name, revision, last_run, open_run, state, touched)
		SELECT session, revision, last_run, id, state, ` + now + ` FROM free WHERE is_new ORDER BY session
		ON CONFLICT DO NOTHING RETURNING name),
	continued AS (
		UPDATE compose.sessions SET open_run = free.id
		FROM free, LATERAL (
			SELECT name FROM compose.sessions
			WHERE name = free.session AND open_run = '' AND revision = free.revision AND last_run = free.last_run AND octet_length(state) >= 0
			FOR UPDATE SKIP LOCKED) AS idle
		WHERE NOT is_new AND sessions.name = idle.name RETURNING sessions.name),
	opened AS (
		SELECT * FROM free WHERE session = ANY (ARRAY(TABLE started UNION ALL TABLE continued))),
	adopted AS (
		INSERT INTO compose.parts (session, first, messages)
		SELECT session, ($20::bigint[])[i], ($21::bytea[])[i]
		FROM (SELECT session, generate_series(($19::int[])[position], ($19::int[])[position + 1] - 1) AS i FROM opened) AS each_part),
	added AS (
		INSERT INTO compose.runs (id, session, tenant, spec, status, key, digest, spec_path, file, owner, request, created, lease, announce_at)
		SELECT id, session, tenant, spec, status, NULLIF(key, ''), digest, spec_path, file, owner, request, ` + now + `,
			CASE WHEN lease > 0 THEN ` + now + ` + lease ELSE 0 END, CASE WHEN announce THEN 1 ELSE 0 END
		FROM opened ORDER BY key, position
		RETURNING id, number, created)
	SELECT position, number, created FROM added JOIN opened USING (id)`

func sessionOf(o *session.Opening) string { return o.Run.Session }

func beginStatement(openings []*session.Opening) (string, []any) {
	runs := column(openings, func(o *session.Opening) *session.Run { return &o.Run })
	heads := column(openings, headOf)
	own := []any{
		column(openings, sessionOf),
		column(openings, func(o *session.Opening) bool { return o.Seen == nil }),
		column(heads, func(h *session.Head) int64 { return int64(h.Revision) }),
		column(heads, func(h *session.Head) string { return h.LastRun }),
		column(heads, func(h *session.Head) []byte { return h.State }),
		column(openings, func(o *session.Opening) string { return cmp.Or(o.DeletionMarks...) }),

		column(runs, func(r *session.Run) string { return r.ID }),
		column(runs, func(r *session.Run) string { return r.Tenant }),
		column(runs, func(r *session.Run) string { return r.Spec }),
		column(runs, func(r *session.Run) string { return string(r.Status) }),
		column(runs, func(r *session.Run) string { return r.Key }),
		column(runs, func(r *session.Run) string { return r.Digest }),
		column(runs, func(r *session.Run) string { return r.SpecPath }),
		column(runs, func(r *session.Run) string { return r.File }),
		column(runs, func(r *session.Run) string { return r.Owner }),

		column(runs, func(r *session.Run) []byte { return r.Request }),
		column(openings, func(o *session.Opening) int64 { return int64(o.Lease) }),
		column(runs, func(r *session.Run) bool { return r.Announce }),
	}
	return beginRuns, slices.Concat(own, partArgs(heads))
}

// headOf returns the head that a new session starts with. For a session that is already stored,
// it returns just the Revision and LastRun that the stored head must have.
func headOf(o *session.Opening) *session.Head {
	if o.Seen == nil {
		return o.Adopt
	}
	return &session.Head{Revision: o.Seen.Revision, LastRun: o.Seen.LastRun}
}

func scanOpened(row sqlstore.Row, openings []*session.Opening) (int, error) {
	var position int
	var number, created int64
	if err := row.Scan(&position, &number, &created); err != nil {
		return 0, err
	}
	run := &openings[position-1].Run
	run.Number = number
	run.Created = sqlstore.TimeOf(created)
	return position, nil
}
