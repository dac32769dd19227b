package server

import (
	"context"
	"errors"
	"math"
	"mime"
	"net/http"
	"time"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/worker"
)

const (
	maxWait   = 10 * time.Minute
	maxCursor = min(math.MaxInt, 999_999_999_999_999)
)

// A runView is a run's result so far, and what the store knows beside it.
type runView struct {
	*runner.Result
	Created time.Time `json:"created_at"`
	Ended   time.Time `json:"ended_at,omitzero"`
}

type runPage struct {
	Runs []*runView `json:"runs"`
	Next int64      `json:"next_cursor,omitempty,string"`
}

func (c *caller) getRun(w http.ResponseWriter, r *http.Request) error {
	q := queryOf(r)
	wait := q.duration("wait")
	if err := q.check(); err != nil {
		return err
	}
	return c.replyWithRun(w, r, http.StatusOK, wait)
}

// runFilter reads the parameters that the lists of runs and of sessions share.
func runFilter(q *query) session.RunFilter {
	return session.RunFilter{
		Spec:   q.text("spec"),
		Status: runner.Status(q.oneOf("status", "queued", "running", "succeeded", "suspended", "failed", "cancelled")),
		Before: int64(q.number("cursor", 0, 1, maxCursor)),
	}
}

func (c *caller) listRuns(w http.ResponseWriter, r *http.Request) error {
	q := queryOf(r)
	filter := runFilter(q)
	filter.Session = q.text("session")
	limit := q.number("limit", 50, 1, 200)
	if err := q.check(); err != nil {
		return err
	}

	filter.Limit = limit + 1 // one more shows whether there is another page
	runs, err := c.host.Runs(r.Context(), filter)
	if err != nil {
		return err
	}
	page := runPage{Runs: []*runView{}}
	if len(runs) > limit {
		runs = runs[:limit]
		page.Next = runs[limit-1].Number
	}
	for i := range runs {
		view, err := c.view(r.Context(), &runs[i])
		if errors.Is(err, session.ErrNotFound) { // it was pruned just now
			continue
		}
		if err != nil {
			return err
		}
		page.Runs = append(page.Runs, view)
	}
	return reply(w, http.StatusOK, page)
}

// replyWithRun answers with the run that the request's path names.
func (c *caller) replyWithRun(w http.ResponseWriter, r *http.Request, status int, wait time.Duration) error {
	run, err := c.worker.Find(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	return c.showRun(w, r, status, run, wait)
}

// showRun answers with a run that may be someone else's. A caller who may not read learns
// only its status.
func (c *caller) showRun(w http.ResponseWriter, r *http.Request, status int, run *session.Run, wait time.Duration) error {
	if !c.principal.May(session.CanRead) {
		return reply(w, status, viewWithoutEvents(run))
	}
	view, err := c.viewAfterWait(r.Context(), run, wait)
	if err != nil {
		return err
	}
	return reply(w, status, view)
}

// viewAfterWait returns a run's view once the run has ended, or after wait.
func (c *caller) viewAfterWait(ctx context.Context, run *session.Run, wait time.Duration) (*runView, error) {
	if wait == 0 || !run.Ended.IsZero() {
		return c.view(ctx, run)
	}
	waitCtx, cancel := context.WithTimeout(ctx, min(wait, maxWait))
	defer cancel()

	latest, err := c.worker.Wait(waitCtx, run.ID)
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, worker.ErrClosed) {
		latest, err = c.worker.Find(ctx, run.ID)
	}
	if err != nil {
		return nil, err
	}
	return c.view(ctx, latest)
}

func (c *caller) view(ctx context.Context, run *session.Run) (*runView, error) {
	if run.Events == 0 {
		return viewWithoutEvents(run), nil
	}
	result, err := c.host.Result(ctx, run.ID)
	if err != nil {
		return nil, err
	}
	if result.Status != run.Status { // it has ended since run was read
		run, err = c.worker.Find(ctx, run.ID)
		if err != nil {
			return nil, err
		}
	}
	return &runView{Result: result, Created: run.Created, Ended: run.Ended}, nil
}

// viewWithoutEvents shows only what is known of a run without reading its events.
func viewWithoutEvents(run *session.Run) *runView {
	result := &runner.Result{
		RunID:     run.ID,
		Session:   run.Session,
		Tenant:    run.Tenant,
		Spec:      run.Spec,
		Status:    run.Status,
		Deferred:  []runner.DeferredCall{},
		Citations: []runner.Citation{},
		Files:     []runner.File{},
	}
	return &runView{Result: result, Created: run.Created, Ended: run.Ended}
}

// getFile never says what a file holds, so that no browser shows or runs it.
func (c *caller) getFile(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("name")
	data, err := c.host.File(r.Context(), r.PathValue("id"), name)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	return send(w, http.StatusOK, "application/octet-stream", data)
}
