package server

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/compose/compose/session"
)

// A handler answers a request. If it returns an error it has written nothing, and
// the error becomes the response.
type handler func(http.ResponseWriter, *http.Request) error

// A route is a handler with the rule for who may call it. The functions public,
// signedIn and needs each make one.
type route func(*Server, http.ResponseWriter, *http.Request) error

var errNoRoute = refuse(http.StatusNotFound, "", "there is no such route; /openapi.json lists them")

// routes returns the routes by their patterns. A test holds it to openapi.yaml.
func (s *Server) routes() map[string]route {
	const (
		run     = session.CanRun
		read    = session.CanRead
		answer  = session.CanAnswer
		approve = session.CanApprove
		admin   = session.CanAdmin
	)
	return map[string]route{
		// The body says which of the three rights it takes, and the caller's worker checks that.
		"POST /v1/runs":                     needs((*caller).createRun, run, answer, approve),
		"POST /v1/sessions/{name}/messages": needs((*caller).sendMessage, run, answer, approve),

		"POST /v1/runs/{id}/cancel":       needs((*caller).cancelRun, run),
		"POST /v1/runs/{id}/steer":        needs((*caller).steerRun, run),
		"POST /v1/sessions/{name}/cancel": needs((*caller).cancelSession, run),

		"GET /v1/runs":                       needs((*caller).listRuns, read),
		"GET /v1/runs/{id}":                  needs((*caller).getRun, read),
		"GET /v1/runs/{id}/events":           needs((*caller).getEvents, read),
		"GET /v1/runs/{id}/files/{name}":     needs((*caller).getFile, read),
		"GET /v1/pending":                    needs((*caller).listPending, read),
		"GET /v1/inbox":                      needs((*caller).searchInbox, read),
		"GET /v1/sessions":                   needs((*caller).listSessions, read),
		"GET /v1/sessions/{name}":            needs((*caller).getSession, read),
		"GET /v1/sessions/{name}/events":     needs((*caller).getSessionEvents, read),
		"GET /v1/sessions/{name}/calls/{id}": needs((*caller).getCall, read),
		"GET /v1/usage":                      needs((*caller).getUsage, read),

		"GET /v1/sessions/{name}/snapshot": needs((*caller).getSnapshot, admin),
		"DELETE /v1/sessions/{name}":       needs((*caller).deleteSession, admin),
		"GET /metrics":                     needs((*caller).getMetrics, admin),

		"GET /v1/specs":        needs((*caller).listSpecs, run, read),
		"GET /v1/specs/{name}": needs((*caller).getSpec, run, read),

		"GET /v1/me": signedIn(getMe),

		"GET /healthz":         public(s.getHealth),
		"GET /openapi.json":    public(getOpenAPI),
		"GET /{$}":             public(getInboxPage),
		"GET /inbox/{name...}": public(getInboxFile),
	}
}

func (s *Server) newMux(routes map[string]route) *http.ServeMux {
	routes["/"] = public(s.refuseRoute)

	mux := http.NewServeMux()
	for pattern, serve := range routes {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := serve(s, w, r); err != nil {
				s.replyError(w, r, err)
			}
		})
	}
	return mux
}

// refuseRoute answers a request that matches no route. The mux would do that
// itself, but in plain text.
func (s *Server) refuseRoute(w http.ResponseWriter, r *http.Request) error {
	allowed := s.methodsOf(r.URL)
	if len(allowed) == 0 {
		return s.refusePath(r.URL.Path)
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	return refuse(http.StatusMethodNotAllowed, "", "this route takes %s", strings.Join(allowed, " or "))
}

// methodsOf returns the methods for which a URL has a route.
func (s *Server) methodsOf(address *url.URL) (allowed []string) {
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodDelete} {
		_, pattern := s.mux.Handler(&http.Request{Method: method, URL: address})
		if pattern != "/" {
			allowed = append(allowed, method)
		}
	}
	return allowed
}

// refusePath names the fix for the usual mistakes in a client's URL.
func (s *Server) refusePath(path string) error {
	isServed := func(path string) bool { return path != "" && len(s.methodsOf(&url.URL{Path: path})) > 0 }
	switch {
	case isServed("/v1" + path):
		return refuse(http.StatusNotFound, "", "there is no such route; put /v1 before this path, or at the end of your client's base URL")
	case isServed(strings.TrimSuffix(path, "/")):
		return refuse(http.StatusNotFound, "", "there is no such route; leave out the slash at the end of the URL")
	case strings.TrimPrefix(path, "/v1") == "/responses" && isServed("/v1/chat/completions"):
		return refuse(http.StatusNotFound, "", "the Responses API is not served; have your client use chat completions, at /v1/chat/completions")
	}
	return errNoRoute
}

func (s *Server) getHealth(w http.ResponseWriter, r *http.Request) error {
	if s.worker.Stats().Draining {
		return refuse(http.StatusServiceUnavailable, "stopping", "this node is stopping")
	}
	ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
	defer cancel()

	// Looking for a run that does not exist is the cheapest question to a store.
	if _, err := s.worker.Host().Runs(ctx, session.RunFilter{ID: "-"}); err != nil {
		// The caller has shown no token, so only the log gets the cause.
		s.log.Error("the store does not answer", "error", err)
		return refuse(http.StatusServiceUnavailable, "", "the store does not answer")
	}
	return reply(w, http.StatusOK, map[string]string{"status": "ok"})
}
