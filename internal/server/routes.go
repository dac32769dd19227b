package server

import (
	"context"
	"embed"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/compose/compose/session"
)

//go:embed inbox
var inbox embed.FS

func (n *node) handlers() map[string]handler {
	return map[string]handler{
		"POST /v1/runs":                    n.private(n.createRun),
		"GET /v1/runs":                     n.private(n.listRuns),
		"GET /v1/runs/{id}":                n.private(n.getRun),
		"GET /v1/runs/{id}/events":         n.private(n.getEvents),
		"POST /v1/runs/{id}/cancel":        n.private(n.cancelRun),
		"POST /v1/runs/{id}/steer":         n.private(n.steerRun),
		"GET /v1/runs/{id}/files/{name}":   n.private(n.getFile),
		"GET /v1/sessions/{name}/snapshot": n.private(n.getSnapshot),
		"GET /v1/pending":                  n.private(n.listPending),
		"GET /metrics":                     n.private(n.getMetrics),
		"GET /healthz":                     n.getHealth,
		"GET /openapi.json":                getOpenAPI,
		"GET /{$}":                         getPage,
		"GET /inbox/{name}":                getPage,
	}
}

func (n *node) routes() http.Handler {
	mux := http.NewServeMux()
	handle := func(pattern string, h handler) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := h(w, r); err != nil {
				n.fail(w, r, err)
			}
		})
	}
	for pattern, h := range n.handlers() {
		handle(pattern, h)
	}
	handle("/", func(w http.ResponseWriter, r *http.Request) error { // the mux's own refusals are plain text
		var allowed []string
		for _, method := range []string{http.MethodGet, http.MethodPost} {
			if _, pattern := mux.Handler(&http.Request{Method: method, URL: r.URL}); pattern != "/" {
				allowed = append(allowed, method)
			}
		}
		if allowed == nil {
			return errNoRoute
		}
		w.Header().Set("Allow", strings.Join(allowed, ", "))
		return refuse(http.StatusMethodNotAllowed, "", "this route takes %s", strings.Join(allowed, " or "))
	})
	return mux
}

var errNoRoute = refuse(http.StatusNotFound, "", "there is no such route; /openapi.json lists them")

func getPage(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("name")
	if name == "" {
		name = "index.html"
	}
	data, err := inbox.ReadFile("inbox/" + name)
	if err != nil {
		return errNoRoute
	}
	// The system's own table of types may be wrong about these.
	types := map[string]string{".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
	return send(w, http.StatusOK, types[path.Ext(name)]+"; charset=utf-8", data)
}

func (n *node) getHealth(w http.ResponseWriter, r *http.Request) error {
	if closed(n.draining) {
		return refuse(http.StatusServiceUnavailable, "stopping", "this node is stopping")
	}
	ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
	defer cancel()
	if _, err := n.host.Runs(ctx, session.RunFilter{ID: "-"}); err != nil {
		n.Log.Error("the store does not answer", "error", err) // the caller has shown no token
		return refuse(http.StatusServiceUnavailable, "", "the store does not answer")
	}
	return reply(w, http.StatusOK, map[string]string{"status": "ok"})
}
