package server

import (
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/snapshot"
)

// A runRequest is the body of POST /v1/runs.
type runRequest struct {
	Spec        string                    `json:"spec"`
	Prompt      string                    `json:"prompt"`
	Attachments counted[[]llm.Attachment] `json:"attachments"`
	Inputs      counted[map[string]any]   `json:"inputs"`
	Session     string                    `json:"session"`
	Snapshot    json.RawMessage           `json:"session_snapshot"`
	Answers     json.RawMessage           `json:"deferred_tool_results"`
	Since       string                    `json:"since"`
	Abandon     bool                      `json:"abandon"`
	AllowDrift  bool                      `json:"allow_drift"`
}

// createRun takes a prompt, or answers such as an approval. Either becomes a
// queued run, by Worker.Submit. Nothing executes in this request: a
// worker, on this node or another, takes the run from the queue and hands it to
// [session.Host.TryExecute].
func (c *caller) createRun(w http.ResponseWriter, r *http.Request) error {
	q := queryOf(r)
	wait := q.duration("wait")
	if err := q.check(); err != nil {
		return err
	}
	var body runRequest
	if err := readBody(r, &body); err != nil {
		return err
	}
	req, err := c.sessionRequest(&body)
	if err != nil {
		return err
	}
	req.Key = r.Header.Get("Idempotency-Key")

	run, err := c.worker.Submit(r.Context(), body.Spec, req)
	if err != nil {
		return withAdvice(err)
	}
	// The run is the caller's own, so its result is shown even without the right to read.
	run.Request = nil // it can be large, and the wait can be long
	w.Header().Set("Location", locationOf(r, run))

	view, err := c.viewAfterWait(r.Context(), run, wait)
	if err != nil { // the run is stored all the same, and the client must learn that
		return reply(w, http.StatusAccepted, viewWithoutEvents(run))
	}
	if wait > 0 && !view.Ended.IsZero() {
		return reply(w, http.StatusOK, view)
	}
	return reply(w, http.StatusAccepted, view)
}

// withAdvice adds to a refusal the field of the body, or the route, that gets past it.
func withAdvice(err error) error {
	const messages = "POST /v1/sessions/{name}/messages"
	refusal := runner.AsError(err)
	switch {
	case refusal.Code == runner.CodePendingCalls:
		return fmt.Errorf(`%w ("abandon": true), or have the prompt wait its turn (%s)`, err, messages)
	case refusal.Reason == session.ReasonHeld:
		return fmt.Errorf("%w; wait for its end, or send a message (%s)", err, messages)
	case canAllowDrift(err):
		return fmt.Errorf(`%w ("allow_drift": true)`, err)
	}
	return err
}

// canAllowDrift reports whether an error is a drift that "allow_drift" gets past.
// One with a reason needs something else.
func canAllowDrift(err error) bool {
	if err == nil {
		return false
	}
	refusal := runner.AsError(err)
	return refusal.Code == runner.CodeSpecDrift && refusal.Reason == ""
}

// sessionRequest parses the parts of a body that have formats of their own.
func (c *caller) sessionRequest(body *runRequest) (session.Request, error) {
	req := session.Request{
		Session: body.Session,
		Request: runner.Request{
			Prompt:      body.Prompt,
			Attachments: body.Attachments.value,
			Inputs:      body.Inputs.value,
			Abandon:     body.Abandon,
			AllowDrift:  body.AllowDrift,
		},
	}

	var err error
	req.CheckCall, err = waitingSince(body.Since, !isNull(body.Answers))
	if err != nil {
		return req, err
	}
	if !isNull(body.Answers) {
		answers, err := runner.ParseAnswers("deferred_tool_results", body.Answers)
		if err != nil {
			return req, err
		}
		req.Answers = answers
	}

	if !isNull(body.Snapshot) {
		if err := c.principal.Require(session.CanAdmin); err != nil { // before the work of parsing it
			return req, err
		}
		if !c.config.AcceptSnapshots {
			return req, invalid(`this server takes no "session_snapshot"; name a "session", or have whoever runs it accept snapshots`)
		}
		given, err := snapshot.Parse(body.Snapshot)
		if err != nil {
			return req, runner.Errorf(runner.CodeInvalidSnapshot, "session_snapshot: %w", err)
		}
		req.Snapshot = given
	}
	return req, nil
}

func (c *caller) cancelRun(w http.ResponseWriter, r *http.Request) error {
	if err := c.worker.Cancel(r.Context(), r.PathValue("id")); err != nil {
		return err
	}
	return c.replyWithRun(w, r, http.StatusAccepted, 0)
}

func (c *caller) steerRun(w http.ResponseWriter, r *http.Request) error {
	var body struct {
		Message string `json:"message"`
	}
	if err := readBody(r, &body); err != nil {
		return err
	}
	if err := c.worker.Steer(r.Context(), r.PathValue("id"), body.Message); err != nil {
		return err
	}
	return c.replyWithRun(w, r, http.StatusAccepted, 0)
}
