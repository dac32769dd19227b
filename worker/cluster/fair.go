package cluster

import (
	"context"

	"github.com/compose/compose/session/postgres"
	"github.com/compose/compose/worker/internal/queue"
)

// River hands out jobs by priority, and then by their time. A group is the runs of one spec and
// tenant. So that one group's backlog cannot starve the others, only its oldest few jobs get
// frontPriority, and they count as scheduled when they got it. The rest get backlogPriority, and
// are taken only when no group has a job at the front.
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

// takeTurns moves each group's oldest jobs to the front. A sweep calls it whenever there is work
// left.
func (q *sharedQueue) takeTurns(ctx context.Context) error {
	_, err := q.pool.Exec(ctx, moveToFront, string(queue.Execute), frontJobs, frontPriority, backlogPriority)
	return err
}

// priorityOf returns the priority of a new job. If this node has put none of its group at the
// front for a sweep's interval, the job goes there at once. The next sweep moves it back if the
// group has older jobs.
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
