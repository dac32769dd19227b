package server

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/server/internal/callindex"
	"github.com/compose/compose/session"
	"github.com/compose/compose/worker"
)

// A caller is the server as one request's principal sees it. Every handler that uses the
// store is a method of it. It does not lead back to the [Server], so all that a handler can
// reach is a worker that is held to the principal's rights, tenant and specs.
type caller struct {
	principal *session.Principal // its Tenant may come from ?tenant=
	worker    *worker.Worker
	host      *session.Host // that of the worker
	config    *Config
	metrics   *metrics
	calls     *callindex.Set
}

// public makes a route that anyone may call.
func public(handle handler) route {
	return func(_ *Server, w http.ResponseWriter, r *http.Request) error {
		return handle(w, r)
	}
}

// signedIn makes a route for every principal, even one with no right. It gets no worker.
func signedIn(handle func(session.Principal, http.ResponseWriter, *http.Request) error) route {
	return func(s *Server, w http.ResponseWriter, r *http.Request) error {
		p, err := s.authenticate(r)
		if err != nil {
			return err
		}
		p, err = inNamedTenant(p, r)
		if err != nil {
			return err
		}
		return handle(p, w, r)
	}
}

// needs makes a route for the principals that have a right, or one of several. Anyone else
// is refused before the body is read.
func needs(handle func(*caller, http.ResponseWriter, *http.Request) error, right session.Right, alternatives ...session.Right) route {
	rights := append([]session.Right{right}, alternatives...)

	return func(s *Server, w http.ResponseWriter, r *http.Request) error {
		changed := *s.rulesChanged.Load() // first, so that no change after the check is missed
		p, err := s.authorize(r, rights)
		if err != nil {
			return err
		}
		view, err := s.worker.As(p)
		if err != nil {
			return err
		}
		c := &caller{principal: &p, worker: view, host: view.Host(), config: &s.config, metrics: s.metrics, calls: &s.calls}

		ctx, stop := s.whileAuthorized(r, p, rights, changed)
		defer stop()
		err = handle(c, w, r.WithContext(ctx))
		if err != nil && ctx.Err() != nil && r.Context().Err() == nil {
			return context.Cause(ctx) // access was lost meanwhile
		}
		mayMeanTenant := p.Tenant == "" && s.config.Authenticator != nil && r.PathValue("id") == ""
		if mayMeanTenant && errors.Is(err, session.ErrNotFound) {
			return refuse(http.StatusNotFound, "", "%v; a tenant's session needs ?tenant=NAME", err)
		}
		return err
	}
}

// authorize returns the principal for which a request acts, if it has one of the rights.
func (s *Server) authorize(r *http.Request, rights []session.Right) (session.Principal, error) {
	p, err := s.authenticate(r)
	if err != nil {
		return p, err
	}
	if !slices.ContainsFunc(rights, p.May) {
		var names []string
		for _, right := range rights {
			names = append(names, strconv.Quote(string(right)))
		}
		return p, refuse(http.StatusForbidden, session.ReasonForbidden, "%q does not have the right %s", p.Name, strings.Join(names, " or "))
	}
	return inNamedTenant(p, r)
}

// inNamedTenant narrows a principal to the tenant that ?tenant= names, if the request has that.
func inNamedTenant(p session.Principal, r *http.Request) (session.Principal, error) {
	q := queryOf(r)
	tenant := q.text(tenantParameter)
	if !q.values.Has(tenantParameter) {
		return p, q.err
	}
	// An empty one is refused too. It would select all tenants, for a client that meant one.
	if session.CheckName(tenant) != nil {
		q.reject(tenantParameter, "a tenant's name, of 1 to 200 bytes with no control character")
	}
	if q.err != nil {
		return p, q.err
	}
	if p.Tenant != "" && p.Tenant != tenant {
		return p, refuse(http.StatusNotFound, "", "the tenant %q was not found", text.Line(tenant, 80))
	}
	p.Tenant = tenant
	return p, nil
}

// locationOf returns the address of a run, in the tenant that the request has named.
func locationOf(r *http.Request, run *session.Run) string {
	location := prefixOf(r) + "/v1/runs/" + run.ID
	if tenant := r.URL.Query().Get(tenantParameter); tenant != "" {
		location += "?" + url.Values{tenantParameter: {tenant}}.Encode()
	}
	return location
}

func getMe(p session.Principal, w http.ResponseWriter, r *http.Request) error {
	if err := queryOf(r).check(); err != nil {
		return err
	}
	if p.Can == nil {
		p.Can = []session.Right{}
	}
	return reply(w, http.StatusOK, p)
}
