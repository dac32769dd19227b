package server

import (
	"fmt"
	"net/http"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/worker"
)

// A Protocol is a further way in to a server's specs, under the same tokens, tenants and
// limits. The packages server/chatapi and server/mcpserver each have one.
type Protocol interface {
	// Routes is called once, by [New].
	Routes() []Route

	// WriteError answers a request for one of those routes with an error, in the shape that
	// the protocol's clients expect. Headers such as Retry-After are set already, and the
	// error is fit to be shown. It is called concurrently.
	WriteError(w http.ResponseWriter, status int, cause *runner.Error)
}

// A Route is one route of a [Protocol].
type Route struct {
	// Pattern is a method and a path, as for [http.ServeMux].
	Pattern string

	// Rights lists the rights of which a caller needs one. There must be at least one.
	// Anyone else is refused before Serve is called.
	Rights []session.Right

	// Serve answers a request, and is called concurrently. Its worker acts for the caller,
	// as [worker.Worker.As] describes. The request's context also ends if the caller
	// loses access, and its body is bounded.
	//
	// If Serve returns an error it has written nothing. The error's code decides the status.
	Serve func(http.ResponseWriter, *http.Request, *worker.Worker) error
}

// addProtocols adds the protocols' routes to the server's own.
func (s *Server) addProtocols(routes map[string]route) error {
	s.protocols = map[string]Protocol{}
	for _, protocol := range s.config.Protocols {
		for _, added := range protocol.Routes() {
			if routes[added.Pattern] != nil {
				return fmt.Errorf("the server has the route %q twice", added.Pattern)
			}
			if len(added.Rights) == 0 || added.Serve == nil {
				return fmt.Errorf("the route %q needs Rights and Serve", added.Pattern)
			}
			serve := func(c *caller, w http.ResponseWriter, r *http.Request) error {
				r.Body = http.MaxBytesReader(nil, r.Body, maxBody)
				return added.Serve(w, r, c.worker)
			}
			routes[added.Pattern] = needs(serve, added.Rights[0], added.Rights[1:]...)
			s.protocols[added.Pattern] = protocol
		}
	}
	return nil
}
