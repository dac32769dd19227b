package server

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

// A messageRequest is the body of POST /v1/sessions/{name}/messages.
type messageRequest struct {
	Prompt      string                    `json:"prompt"`
	Attachments counted[[]llm.Attachment] `json:"attachments"`
	Signal      counted[*signalRequest]   `json:"signal"`
	Answers     json.RawMessage           `json:"deferred_tool_results"`
	Since       string                    `json:"since"`
}

type signalRequest struct {
	Name  string          `json:"name"`
	Value json.RawMessage `json:"value"`
}

// sendMessage stores a message in a session's mailbox, by Worker.Send. Unlike
// createRun it works while a run of the session is under way.
func (c *caller) sendMessage(w http.ResponseWriter, r *http.Request) error {
	if err := queryOf(r).check(); err != nil {
		return err
	}
	var body messageRequest
	if err := readBody(r, &body); err != nil {
		return err
	}
	message, err := body.message()
	if err != nil {
		return err
	}
	message.Session = r.PathValue("name")
	message.Key = r.Header.Get("Idempotency-Key")

	receipt, err := c.worker.Send(r.Context(), message)
	if canAllowDrift(err) {
		return fmt.Errorf(`%w (POST /v1/runs with "allow_drift": true)`, err)
	}
	if err != nil {
		return err
	}
	return reply(w, http.StatusAccepted, receipt)
}

// message parses the parts of a body that have formats of their own.
func (body *messageRequest) message() (session.Message, error) {
	message := session.Message{Prompt: body.Prompt, Attachments: body.Attachments.value}
	signal := body.Signal.value
	hasPrompt := message.Prompt != "" || len(message.Attachments) > 0
	hasAnswers := !isNull(body.Answers)

	var err error
	message.CheckCall, err = waitingSince(body.Since, hasAnswers)
	if err != nil {
		return message, err
	}

	switch {
	case hasPrompt && signal == nil && !hasAnswers:
		return message, nil

	case signal != nil && !hasPrompt && !hasAnswers:
		if signal.Name == "" {
			return message, invalid(`"signal" needs a "name"`)
		}
		message.Signal = signal.Name
		message.Value = signal.Value
		return message, nil

	case hasAnswers && !hasPrompt && signal == nil:
		answers, err := runner.ParseAnswers("deferred_tool_results", body.Answers)
		if err != nil {
			return message, err
		}
		if answers.IsZero() {
			return message, invalid(`"deferred_tool_results" answers no call`)
		}
		message.Answers = answers
		return message, nil
	}
	return message, invalid(`a message has exactly one of "prompt", "signal" and "deferred_tool_results"`)
}

// waitingSince reads a body's "since". It returns a check that a call has not begun to wait after
// that, or nil if the body has none. A call keeps its id when it waits again, as for a second
// approver or after a crash, and an answer that was meant for the earlier wait must not end that one.
func waitingSince(given string, hasAnswers bool) (func(runner.DeferredCall) error, error) {
	if given == "" {
		return nil, nil
	}
	since, err := time.Parse(time.RFC3339, given)
	if err != nil || !hasAnswers {
		return nil, invalid(`"since" goes with "deferred_tool_results", and is the "since" of the call that they answer`)
	}
	return func(call runner.DeferredCall) error {
		if !call.Since.After(since) {
			return nil
		}
		message := fmt.Sprintf("the call %s has had an answer meanwhile, and waits again; look at it anew", call.ID)
		return &runner.Error{Code: runner.CodeConflict, Reason: "waits_again", Message: message}
	}, nil
}

// cancelSession answers once the session's open run has ended, and its waits with it.
func (c *caller) cancelSession(w http.ResponseWriter, r *http.Request) error {
	if err := queryOf(r).check(); err != nil {
		return err
	}
	run, err := c.worker.CancelSession(r.Context(), r.PathValue("name"))
	if err != nil && runner.AsError(err).Reason == runner.ReasonNothingToCancel {
		// As for a run that has ended, the request is sound and the state is in its way.
		conflict := *runner.AsError(err)
		conflict.Code = runner.CodeConflict
		return &conflict
	}
	if err != nil {
		return err
	}
	return c.showRun(w, r, http.StatusOK, run, 0)
}
