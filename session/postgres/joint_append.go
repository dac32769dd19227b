package postgres

import (
	"slices"

	"github.com/compose/compose/session"
)

// appendToRuns makes the commonest commits, which only add events to runs that have started.
const appendToRuns = `
	WITH held AS (SELECT position, run.* FROM ` + eachKey + `, ` + lockRun + ` WHERE status = 'running'),
	added AS (` + addEvents + `)
	SELECT position, cancel, steering, (SELECT posted FROM compose.sessions WHERE name = held.session) FROM held`

// updateRuns is for the other commits with the step Keep or TakeOver, which may also change the
// run's row. It writes that row only if something in it changes.
const updateRuns = `
	WITH held AS (
		SELECT position, run.*,
			status = 'queued' AND ($3::int[])[position] < ($3::int[])[position + 1] AS starts,
			($10::bigint[])[position] AS next_fence,
			($11::bigint[])[position] AS lease,
			($12::text[])[position] AS owner,
			($13::text[])[position] AS file
		FROM ` + eachKey + `, ` + lockRun + `),
	added AS (` + addEvents + `),
	changed AS (
		UPDATE compose.runs SET fence = next_fence,
			lease = CASE WHEN held.lease > 0 THEN ` + now + ` + held.lease ELSE runs.lease END,
			owner = COALESCE(NULLIF(held.owner, ''), runs.owner),
			file = COALESCE(NULLIF(held.file, ''), runs.file),
			status = CASE WHEN starts THEN 'running' ELSE runs.status END,
			request = CASE WHEN starts THEN NULL ELSE request END
		FROM held
		WHERE runs.number = held.number
			AND (starts OR next_fence <> held.fence OR held.lease > 0 OR held.owner <> '' OR held.file <> ''))
	SELECT position, cancel, steering, (SELECT posted FROM compose.sessions WHERE name = held.session) FROM held`

// appendStatement chooses the cheaper appendToRuns, unless one of the commits needs updateRuns.
func appendStatement(commits []*commitWrite) (string, []any) {
	if !slices.ContainsFunc(commits, changesRun) {
		return appendToRuns, commitArgs(commits)
	}
	return updateRuns, append(commitArgs(commits),
		column(commits, nextFence),
		column(commits, func(c *commitWrite) int64 { return int64(c.Lease) }),
		column(commits, func(c *commitWrite) string { return c.Owner }),
		column(commits, func(c *commitWrite) string { return c.File }),
	)
}

// changesRun reports whether a commit may change its run's row, as the first event of a queued run does.
func changesRun(c *commitWrite) bool {
	isFirst := len(c.Events) == 0 || c.Events[0].Seq == 1
	return isFirst || c.Step != session.Keep || c.Lease != 0 || c.Owner != "" || c.File != ""
}

func nextFence(c *commitWrite) int64 {
	if c.Step == session.TakeOver {
		return int64(c.Fence) + 1
	}
	return int64(c.Fence)
}
