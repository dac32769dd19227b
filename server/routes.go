package server

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/compose/compose/session"
)

// A handler answers a request. If it returns an error it has written nothing, and
// the error becomes the response.
type handler func(http.ResponseWriter, *http.Request) error

var errNoRoute = refuse(http.StatusNotFound, "", "there is no such route; /openapi.json lists them")

// routes returns the handlers by their patterns. A test holds it to openapi.yaml.
func (s *Server) routes() map[string]handler {
	return map[string]handler{
		"POST /v1/runs":                     s.requireToken(s.createRun),
		"GET /v1/runs":                      s.requireToken(s.listRuns),
		"GET /v1/runs/{id}":                 s.requireToken(s.getRun),
		"GET /v1/runs/{id}/events":          s.requireToken(s.getEvents),
		"POST /v1/runs/{id}/cancel":         s.requireToken(s.cancelRun),
		"POST /v1/runs/{id}/steer":          s.requireToken(s.steerRun),
		"GET /v1/runs/{id}/files/{name}":    s.requireToken(s.getFile),
		"POST /v1/sessions/{name}/messages": s.requireToken(s.sendMessage),
		"POST /v1/sessions/{name}/cancel":   s.requireToken(s.cancelSession),
		"GET /v1/sessions/{name}/snapshot":  s.requireToken(s.getSnapshot),
		"GET /v1/pending":                   s.requireToken(s.listPending),
		"GET /metrics":                      s.requireToken(s.getMetrics),
		"GET /healthz":                      s.getHealth,
		"GET /openapi.json":                 getOpenAPI,
		"GET /{$}":                          getInboxPage,
		"GET /inbox/{name}":                 getInboxFile,
	}
}

func (s *Server) newMux() *http.ServeMux {
	routes := s.routes()
	routes["/"] = s.refuseRoute

	mux := http.NewServeMux()
	for pattern, handle := range routes {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := handle(w, r); err != nil {
				s.replyError(w, r, err)
			}
		})
	}
	return mux
}

// refuseRoute answers a request that matches no route. The mux would do that
// itself, but in plain text.
func (s *Server) refuseRoute(w http.ResponseWriter, r *http.Request) error {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		_, pattern := s.mux.Handler(&http.Request{Method: method, URL: r.URL})
		if pattern != "/" {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		return errNoRoute
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	return refuse(http.StatusMethodNotAllowed, "", "this route takes %s", strings.Join(allowed, " or "))
}

func (s *Server) getHealth(w http.ResponseWriter, r *http.Request) error {
	if s.worker.Stats().Draining {
		return refuse(http.StatusServiceUnavailable, "stopping", "this node is stopping")
	}
	ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
	defer cancel()

	// Looking for a run that does not exist is the cheapest question to a store.
	if _, err := s.host.Runs(ctx, session.RunFilter{ID: "-"}); err != nil {
		// The caller has shown no token, so only the log gets the cause.
		s.log.Error("the store does not answer", "error", err)
		return refuse(http.StatusServiceUnavailable, "", "the store does not answer")
	}
	return reply(w, http.StatusOK, map[string]string{"status": "ok"})
}
