package cluster

import (
	"context"

	"github.com/compose/compose/session/postgres"
	"github.com/compose/compose/worker/internal/queue"
)

// River hands out jobs by priority, and then by their time. To let groups take turns, only the
// first few jobs of each are at the front, and they count as scheduled when they got there. The
// rest of a backlog is taken when nobody's first jobs wait.
const (
	urgentPriority  = 1
	frontPriority   = 2
	backlogPriority = 3

	frontJobs = 4 // of each group
)

// moveToFront gives the oldest $2 jobs of each group in the queue $1 the priority $3, and the
// others $4. It leaves the urgent ones, and any that a node is just taking.
const moveToFront = `
	WITH ranked AS (
		SELECT id, priority,
			CASE WHEN row_number() OVER (PARTITION BY metadata->>'group' ORDER BY id) <= $2 THEN $3::int ELSE $4::int END AS due
		FROM ` + postgres.Schema + `.river_job WHERE state = 'available' AND queue = $1 AND priority >= $3),
	moved AS (
		SELECT job.id, due FROM ` + postgres.Schema + `.river_job AS job JOIN ranked USING (id)
		WHERE ranked.priority <> due AND job.state = 'available' FOR UPDATE OF job SKIP LOCKED)
	UPDATE ` + postgres.Schema + `.river_job AS job
	SET priority = due, scheduled_at = CASE due WHEN $3 THEN now() ELSE created_at END
	FROM moved WHERE job.id = moved.id`

// takeTurns is part of each sweep.
func (q *sharedQueue) takeTurns(ctx context.Context) error {
	_, err := q.pool.Exec(ctx, moveToFront, string(queue.Execute), frontJobs, frontPriority, backlogPriority)
	return err
}

// priorityOf places a new job. A group's first since the last sweep goes to the front at once, and
// the next sweep corrects that if the group has a backlog.
func (q *sharedQueue) priorityOf(job queue.Job) int {
	switch {
	case job.Urgent:
		return urgentPriority
	case job.Kind == queue.Execute && q.recentGroups.Has(job.Group):
		return backlogPriority
	}
	q.recentGroups.Add(job.Group, queue.SweepInterval)
	return frontPriority
}
