// Package server is an HTTP API for the runs of a [worker.Worker], with an inbox
// for the people who answer their questions. The route /openapi.json describes it.
//
// A [Server] keeps nothing but a cache, so any node of a cluster can take any
// request. It is an [http.Handler], which a program mounts in its own mux, under
// a prefix if it likes:
//
//	mux.Handle("/agents/", http.StripPrefix("/agents", api))
//
// A program that serves nothing else can call [Server.Serve] instead.
package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/compose/compose/server/internal/callindex"
	"github.com/compose/compose/worker"
)

// shutdownGrace is how long Serve lets requests finish once the worker has drained.
const shutdownGrace = 5 * time.Second

// A Config describes a [Server]. It needs a Token, an Authenticator or both.
type Config struct {
	// Token is what clients send as "Authorization: Bearer TOKEN". Whoever has it is
	// an admin of all tenants and specs, named [SharedName], whose approvals keep the
	// "by" that they are sent with.
	Token string

	// Authenticator says who has sent a request that does not have Token. Only the
	// inbox's own files, /healthz and /openapi.json are served to someone unknown.
	Authenticator Authenticator

	// Hosts lists the names that the server answers to, beside localhost and IP
	// addresses. A request for another name is refused, and so is one from a page
	// of another origin, unless that is among Origins.
	Hosts []string

	// Origins lists the origins of other pages that may call every route from a
	// browser, such as "https://chat.example.com". They need a token like any client.
	Origins []string

	// AcceptSnapshots lets a request bring a session_snapshot, and so lets a
	// client write a session's past.
	AcceptSnapshots bool

	// Protocols adds other ways in, such as MCP.
	Protocols []Protocol

	// StallTimeout is how long a client may go without reading its response
	// before it is dropped. Default: 30 seconds.
	StallTimeout time.Duration

	// Log gets failures, and each request at the level Debug. Default: [slog.Default].
	Log *slog.Logger
}

// A Server answers the API's requests. It is safe for concurrent use.
type Server struct {
	config  Config
	log     *slog.Logger
	worker  *worker.Worker
	metrics *metrics
	calls   callindex.Set
	mux     *http.ServeMux

	protocols map[string]Protocol // by the patterns of their routes

	rulesChanged atomic.Pointer[chan struct{}] // Reauthenticate closes it, and puts another in its place
}

// New returns a server for a worker's runs. It starts nothing: runs execute in
// the processes that call [worker.Worker.Run] or [Server.Serve].
func New(w *worker.Worker, config Config) (*Server, error) {
	if w == nil {
		return nil, errors.New("a server needs a worker")
	}
	config.Token = strings.TrimSpace(config.Token)
	if config.Token == "" && config.Authenticator == nil {
		return nil, errors.New("a server needs a token or an authenticator")
	}
	if config.StallTimeout < 0 {
		return nil, errors.New("a server's StallTimeout cannot be negative")
	}
	config.StallTimeout = cmp.Or(config.StallTimeout, 30*time.Second)
	origins, err := config.parseOrigins()
	if err != nil {
		return nil, err
	}
	config.Origins = origins

	s := &Server{
		config:  config,
		log:     cmp.Or(config.Log, slog.Default()),
		worker:  w,
		metrics: newMetrics(w),
	}
	s.rulesChanged.Store(new(make(chan struct{})))
	routes := s.routes()
	if err := s.addProtocols(routes); err != nil {
		return nil, err
	}
	s.mux = s.newMux(routes)
	return s, nil
}

// ServeHTTP answers one request. Behind [http.StripPrefix], its links, its
// Location headers and its OpenAPI description all keep the prefix.
//
// A response can take minutes, as a stream of events does, so the server sets its
// own deadlines for writing. Those for reading are up to the [http.Server].
func (s *Server) ServeHTTP(plain http.ResponseWriter, r *http.Request) {
	start := time.Now()
	w := newResponse(plain, s.config.StallTimeout)
	setSecurityHeaders(w.Header())
	s.shareWithPage(w.Header(), r)

	r = withOwnPath(r)
	if err := s.checkRequest(r); err != nil {
		s.replyError(w, r, err)
	} else if s.isPreflight(r) {
		answerPreflight(w, r)
	} else {
		s.mux.ServeHTTP(w, r)
	}

	w.extendDeadline() // for what is still buffered
	s.metrics.countRequest(r.Pattern, w.status)
	s.log.Debug("request", "method", r.Method, "path", r.URL.Path, "status", w.status, "took", time.Since(start))
}

// Serve runs the worker and answers on l, until ctx ends or l fails. It goes on
// answering while the worker drains, with 503 on /healthz. Then it closes the
// worker and l, and gives the last requests five seconds.
//
// A client gets a third of [Config.StallTimeout] to send its headers, and four
// times that timeout for its whole request.
func (s *Server) Serve(ctx context.Context, l net.Listener) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	web := &http.Server{
		Handler:           s,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: s.config.StallTimeout / 3,
		ReadTimeout:       4 * s.config.StallTimeout,
		IdleTimeout:       4 * s.config.StallTimeout,
		MaxHeaderBytes:    32 << 10,
	}
	served := make(chan error, 1)
	go func() {
		served <- web.Serve(l)
		stop()
	}()

	runErr := s.worker.Run(ctx)
	s.worker.Close() // this ends the event streams, whose clients go on elsewhere

	graceCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	if err := web.Shutdown(graceCtx); err != nil {
		_ = web.Close() // it could fail only on the listener, which is closed already
	}

	serveErr := <-served
	if errors.Is(serveErr, http.ErrServerClosed) {
		return runErr
	}
	return errors.Join(runErr, serveErr)
}
