// Package chatapi serves a worker's specs as the models of OpenAI's chat completions API,
// so that its SDKs and the chat front ends that speak it can use them:
//
//	api, err := server.New(w, server.Config{Token: token, Protocols: []server.Protocol{chatapi.New()}})
//
// A completion is one run. The package keeps no state of its own, and never approves a call.
package chatapi

import (
	"errors"
	"net/http"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/server"
	"github.com/compose/compose/session"
	"github.com/compose/compose/worker"
)

const (
	sessionHeader = "Compose-Session"
	retryHeader   = "X-Should-Retry" // the SDKs obey it, whatever the status is
)

// New returns the routes GET /v1/models, GET /v1/models/{model} and POST /v1/chat/completions.
func New() server.Protocol { return protocol{} }

type protocol struct{}

func (protocol) Routes() []server.Route {
	runOrRead := []session.Right{session.CanRun, session.CanRead}
	return []server.Route{
		{Pattern: "GET /v1/models", Rights: runOrRead, Serve: listModels},
		{Pattern: "GET /v1/models/{model...}", Rights: runOrRead, Serve: writingErrors(getModel)},
		{Pattern: "POST /v1/chat/completions", Rights: []session.Right{session.CanRun}, Serve: writingErrors(complete)},
	}
}

func (protocol) WriteError(w http.ResponseWriter, status int, cause *runner.Error) {
	writeError(w, newError(status, cause))
}

type handler = func(http.ResponseWriter, *http.Request, *worker.Worker) error

// writingErrors answers with a handler's error if that is in the API's shape already. It
// leaves any other to the server, which knows its status and whether it may be shown.
func writingErrors(serve handler) handler {
	return func(w http.ResponseWriter, r *http.Request, agents *worker.Worker) error {
		err := serve(w, r, agents)
		if shaped, ok := errors.AsType[*apiError](err); ok {
			writeError(w, shaped)
			return nil
		}
		return err
	}
}

// complete makes a run of a request, and replies with what the run says. Nothing executes
// here, so the run goes on if the client leaves.
func complete(w http.ResponseWriter, r *http.Request, agents *worker.Worker) error {
	req, err := readRequest(r)
	if err != nil {
		return err
	}
	plan, err := findPlan(r.Context(), agents, req.Model)
	if err != nil {
		return err
	}
	if err := req.ResponseFormat.check(plan); err != nil {
		return err
	}

	c := &completion{worker: agents, plan: plan, request: req}
	if err := c.begin(r.Context()); err != nil {
		return err
	}
	w.Header().Set(sessionHeader, c.run.Session)
	w.Header().Set("X-Request-Id", c.run.ID)
	w.Header().Set(retryHeader, "false") // with no key, a repeat would be another run

	if req.Stream {
		c.stream(r.Context(), w)
		return nil
	}
	return c.reply(r.Context(), w)
}
