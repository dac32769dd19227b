package server

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/compose/compose/internal/queue"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/snapshot"
)

const maxWait = 10 * time.Minute

type runRequest struct {
	Spec        string                    `json:"spec"`
	Prompt      string                    `json:"prompt"`
	Attachments counted[[]llm.Attachment] `json:"attachments"`
	Inputs      counted[map[string]any]   `json:"inputs"`
	Session     string                    `json:"session"`
	Snapshot    json.RawMessage           `json:"session_snapshot"`
	Answers     json.RawMessage           `json:"deferred_tool_results"`
	Abandon     bool                      `json:"abandon"`
	AllowDrift  bool                      `json:"allow_drift"`
}

// A runView is a run's result so far, and what the store knows beside it.
type runView struct {
	*runner.Result
	Spec    string    `json:"spec"`
	Created time.Time `json:"created_at"`
	Ended   time.Time `json:"ended_at,omitzero"`
}

func (n *node) createRun(w http.ResponseWriter, r *http.Request) error {
	q := queryOf(r)
	wait := q.duration("wait")
	var body runRequest
	if err := q.done(); err != nil {
		return err
	} else if err := readBody(r, &body); err != nil {
		return err
	}
	req, err := n.sessionRequest(&body)
	if err != nil {
		return err
	}
	req.Key = r.Header.Get("Idempotency-Key")
	var run *session.Run
	ctx := context.WithoutCancel(r.Context())
	if served, ok := n.Specs[body.Spec]; ok {
		run, err = n.accept(ctx, served, req)
	} else {
		run, err = n.dismiss(ctx, body.Spec, req)
	}
	if err != nil {
		return err
	}
	w.Header().Set("Location", "/v1/runs/"+run.ID)
	view, err := n.await(r.Context(), run, wait)
	if err != nil { // it was accepted all the same, and the client must learn that
		view = bareView(run)
	}
	if wait > 0 && !view.Ended.IsZero() {
		return reply(w, http.StatusOK, view)
	}
	return reply(w, http.StatusAccepted, view)
}

func (n *node) sessionRequest(body *runRequest) (req session.Request, err error) {
	req.Session, req.Announce = body.Session, n.Webhook != nil
	req.Request = runner.Request{Prompt: body.Prompt, Attachments: body.Attachments.value, Inputs: body.Inputs.value, Abandon: body.Abandon, AllowDrift: body.AllowDrift}
	if !isNull(body.Answers) {
		if req.Answers, err = runner.ParseAnswers("deferred_tool_results", body.Answers); err != nil {
			return req, err
		}
	}
	if isNull(body.Snapshot) {
		return req, nil
	} else if !n.AcceptSnapshots {
		return req, invalid(`this server takes no "session_snapshot"; name a "session", or start it with --accept-snapshots`)
	}
	if req.Snapshot, err = snapshot.Parse(body.Snapshot); err != nil {
		return req, runner.Errorf(runner.CodeInvalidSnapshot, "session_snapshot: %w", err)
	}
	return req, nil
}

// accept stores a run, if the queue has room, and hands it to a worker.
func (n *node) accept(ctx context.Context, served Spec, req session.Request) (run *session.Run, err error) {
	room, err := n.backlog.reserve(ctx, n.MaxQueued)
	if err != nil {
		return nil, err
	} else if room {
		defer func() { n.backlog.settle(run != nil) }()
	} else if known, _ := n.host.Runs(ctx, session.RunFilter{Key: req.Key, Limit: 1}); req.Key == "" || len(known) == 0 {
		return nil, refuse(http.StatusTooManyRequests, "queue_full", "%d runs wait for a worker already; try again later", n.MaxQueued)
	}
	if run, err = n.host.Accept(ctx, served.Plan, req); err == nil && run.Ended.IsZero() && !run.Held {
		n.enqueue(ctx, queue.Job{Kind: queue.Execute, Run: run.ID})
	}
	return run, err
}

// findBrief is [session.Host.Find] for those who poll. It does not read the
// request of a queued run, which holds its attachments.
func findBrief(ctx context.Context, host *session.Host, id string) (*session.Run, error) {
	runs, err := host.Runs(ctx, session.RunFilter{ID: id, Limit: 1, OmitRequest: true})
	if err != nil {
		return nil, err
	}
	if len(runs) == 0 || id == "" {
		return host.Find(ctx, id) // for its error
	}
	return &runs[0], nil
}

// dismiss takes a request for a spec that is not served. All that it can do is to
// deny the calls that still wait in a session of that spec, or give them errors.
func (n *node) dismiss(ctx context.Context, specName string, req session.Request) (*session.Run, error) {
	unknown := invalid(`"spec" must name a spec that is served, and %q does not%s`, text.Line(specName, 80), text.Hint(specName, slices.Sorted(maps.Keys(n.Specs))))
	if !req.Answers.OnlyClose() || req.Session == "" || specName == "" {
		return nil, unknown
	}
	runs, err := n.host.Runs(ctx, session.RunFilter{Session: req.Session, Limit: 1})
	if err != nil {
		return nil, err
	}
	if len(runs) == 0 || runs[0].Spec != specName {
		return nil, unknown
	}
	req.SpecPath = runs[0].SpecPath
	result, err := n.host.Run(ctx, nil, req)
	if result == nil {
		return nil, err
	}
	return n.host.Find(ctx, result.RunID)
}

// await returns a run's result once it has ended, or after wait.
func (n *node) await(ctx context.Context, run *session.Run, wait time.Duration) (*runView, error) {
	if wait == 0 || !run.Ended.IsZero() {
		return n.view(ctx, run)
	}
	f := n.hub.follow(run.ID, false)
	defer n.hub.leave(f)
	timeout := time.After(min(wait, maxWait))
	for over := false; ; {
		latest, err := findBrief(ctx, n.host, run.ID) // also at first: it may have ended before it was followed
		if err != nil {
			return nil, err
		} else if over || !latest.Ended.IsZero() {
			return n.view(ctx, latest)
		}
		select {
		case <-f.wake:
		case <-time.After(pollEvery):
		case <-timeout:
			over = true
		case <-n.drained:
			over = true
		case <-ctx.Done():
			over = true
		}
	}
}

func (n *node) view(ctx context.Context, run *session.Run) (*runView, error) {
	if run.Events == 0 {
		return bareView(run), nil
	}
	result, err := n.host.Result(ctx, run.ID)
	if err == nil && result.Status != run.Status { // it ended just now
		run, err = n.host.Find(ctx, run.ID)
	}
	if err != nil {
		return nil, err
	}
	return &runView{result, run.Spec, run.Created, run.Ended}, nil
}

// bareView shows a run without what its events tell.
func bareView(run *session.Run) *runView {
	return &runView{Spec: run.Spec, Created: run.Created, Result: &runner.Result{
		RunID: run.ID, Session: run.Session, Status: run.Status,
		Deferred: []runner.DeferredCall{}, Citations: []runner.Citation{}, Files: []runner.File{},
	}}
}

func (n *node) getRun(w http.ResponseWriter, r *http.Request) error {
	q := queryOf(r)
	wait := q.duration("wait")
	if err := q.done(); err != nil {
		return err
	}
	return n.replyRun(w, r, http.StatusOK, wait)
}

func (n *node) replyRun(w http.ResponseWriter, r *http.Request, status int, wait time.Duration) error {
	run, err := findBrief(r.Context(), n.host, r.PathValue("id"))
	if err != nil {
		return err
	}
	view, err := n.await(r.Context(), run, wait)
	if err != nil {
		return err
	}
	return reply(w, status, view)
}

var statuses = []runner.Status{session.Queued, runner.Running, runner.Succeeded, runner.Suspended, runner.Failed, runner.Cancelled}

func (n *node) listRuns(w http.ResponseWriter, r *http.Request) error {
	q := queryOf(r)
	filter := session.RunFilter{
		Spec: q.text("spec"), Session: q.text("session"), Status: runner.Status(q.text("status")),
		Before: int64(q.number("cursor", 0, 1, min(math.MaxInt, 999_999_999_999_999))), Limit: q.number("limit", 50, 1, 200) + 1,
	}
	if q.values.Has("status") && !slices.Contains(statuses, filter.Status) {
		q.wrong("status", "queued, running, succeeded, suspended, failed or cancelled")
	}
	if err := q.done(); err != nil {
		return err
	}
	runs, err := n.host.Runs(r.Context(), filter)
	if err != nil {
		return err
	}
	page := struct {
		Runs []*runView `json:"runs"`
		Next int64      `json:"next_cursor,omitempty,string"`
	}{Runs: []*runView{}}
	if len(runs) == filter.Limit {
		runs = runs[:len(runs)-1]
		page.Next = runs[len(runs)-1].Number
	}
	for i := range runs {
		if view, err := n.view(r.Context(), &runs[i]); err == nil {
			page.Runs = append(page.Runs, view)
		} else if !errors.Is(err, session.ErrNotFound) { // it was pruned just now
			return err
		}
	}
	return reply(w, http.StatusOK, page)
}

func (n *node) cancelRun(w http.ResponseWriter, r *http.Request) error {
	ctx, id := context.WithoutCancel(r.Context()), r.PathValue("id")
	if err := n.host.Cancel(ctx, id); err != nil {
		return err
	}
	if run, err := n.host.Find(ctx, id); err == nil && !run.Held {
		// Ending it calls nothing, so it need not wait for a worker, nor fit its spec.
		n.execute(ctx, run)
	} else if err := n.queue.Cancel(ctx, id); err != nil {
		n.Log.Warn("a cancel will reach its worker late", "run", id, "error", err)
	}
	return n.replyRun(w, r, http.StatusAccepted, 0)
}

func (n *node) steerRun(w http.ResponseWriter, r *http.Request) error {
	var body struct {
		Message string `json:"message"`
	}
	if err := readBody(r, &body); err != nil {
		return err
	}
	run, err := n.host.Find(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	if served, ok := n.Specs[run.Spec]; ok {
		body.Message = runner.Mask(served.Plan, runner.Request{Prompt: body.Message}).Prompt
	}
	if err := n.host.Steer(r.Context(), run.ID, body.Message); err != nil {
		return err
	}
	return n.replyRun(w, r, http.StatusAccepted, 0)
}
