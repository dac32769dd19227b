package mcp

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/compose/compose/layers/internal/auth"
	"github.com/compose/compose/runner"
)

// maxListingAge is how long the list of a server whose tools can change is relied on.
// Its notice of a change reaches us only while a stream is open.
const maxListingAge = 30 * time.Second

func (s *server) listWith(ctx context.Context, credential auth.Credential) (*listing, error) {
	return authorized(ctx, s, credential, func() (*listing, error) { return s.list(ctx) })
}

// listAgain fetches a secret only if the last one is refused. A new one would restart a
// program, and so undo whatever has changed its tools.
func (s *server) listAgain(ctx context.Context, credential auth.Credential) (*listing, error) {
	l, err := s.list(ctx)
	if _, isRefused := errors.AsType[*auth.Refusal](err); isRefused {
		return s.listWith(ctx, credential)
	}
	return l, err
}

// isOutdated reports whether the server's tools may no longer be those of a listing.
func (s *server) isOutdated(l *listing) bool {
	return l.changes != s.changes.Load() || l.mayChange && time.Since(l.at) > maxListingAge
}

// RefreshTools implements [runner.Refresher]. After a call it does not wait for the
// server's notice, which may come later than the call's reply.
func (i *instance) RefreshTools(ctx context.Context) (changed bool) {
	before := i.listing
	mayHaveChanged := i.hasCalled.Swap(false) && before.mayChange
	if !mayHaveChanged && !i.server.isOutdated(before) && i.server.latest.Load().catalog == before.catalog {
		return false
	}
	name := i.server.layer.name
	now, err := i.server.listAgain(ctx, i.credential)
	if err != nil {
		if ctx.Err() == nil {
			runner.Warnf(ctx, "layer %q: the model keeps the tools that it had: %v", name, err)
		}
		return false
	}
	for _, warning := range now.warnings {
		if !slices.Contains(before.warnings, warning) {
			runner.Warnf(ctx, "layer %q: %s", name, warning)
		}
	}
	i.listing = now
	return now.catalog != before.catalog
}

// checkUnchanged refuses a call of a tool that the server now describes otherwise. The
// policy, and whoever approved the call, have judged it by the earlier description.
func (t *tool) checkUnchanged(ctx context.Context, credential auth.Credential) error {
	latest := t.server.latest.Load()
	if t.server.isOutdated(latest) {
		var err error
		latest, err = t.server.listAgain(ctx, credential)
		if err != nil {
			return auth.NoEffect(err)
		}
	}
	switch definition, exists := latest.definitions[t.name]; {
	case !exists:
		return auth.NoEffect(errors.New("the call was not made: the server has removed this tool"))
	case definition != t.definition:
		return auth.NoEffect(errors.New("the call was not made: the server has changed this tool"))
	}
	return nil
}
