package credential

import (
	"context"
	"errors"
	"slices"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers/internal/auth"
	"github.com/compose/compose/runner"
)

// A handle is the layer in one run.
type handle struct {
	cache   *cache
	entry   *entry
	secrets compositor.FetchedSecrets
	given   []string // the latest secrets that the run's own calls have got
}

var _ auth.Credential = (*handle)(nil)

// Enter fetches nothing. From here on the run masks the secrets of its tenant and
// context, whichever run has fetched them or comes to.
func (l *layer) Enter(_ context.Context, entry *compositor.Entry) (any, error) {
	return l.cache.open(Request{Tenant: entry.Tenant, Context: l.context.Labels(entry.Inputs)}, entry.Fetched), nil
}

// CredentialFor implements [auth.Source].
func (l *layer) CredentialFor(ctx context.Context) (auth.Credential, error) {
	instance, inRun := runner.InstanceOf(ctx, l)
	if own, ok := instance.(*handle); ok {
		return own, nil
	}
	if inRun {
		return nil, errors.New("the credential's layer was not started")
	}
	own := l.cache.open(Request{Context: l.context.Labels(nil)}, nil)
	return own, own.Exit(ctx)
}

// mask tells the run of the entry's latest secrets, and of its own. The caller holds the cache's lock.
func (h *handle) mask() {
	if h.secrets != nil {
		h.secrets.Put(h.entry, h.entry.known)
		h.secrets.Put(h, h.given)
	}
}

// keep has the run mask a secret whatever other runs fetch, since a slow call may quote it much later.
func (h *handle) keep(secret string) {
	h.cache.mu.Lock()
	defer h.cache.mu.Unlock()
	if h.secrets != nil && !slices.Contains(h.given, secret) {
		h.given = append(h.given, secret)
		h.given = h.given[max(0, len(h.given)-maxGiven):]
		h.mask()
	}
}

// Exit lets go of the entry. If more than maxIdle are then unused, the one that has
// been unused longest is forgotten.
func (h *handle) Exit(context.Context) error {
	c := h.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	h.secrets = nil // a connection may keep the handle, and must not keep the run
	delete(h.entry.handles, h)
	if len(h.entry.handles) > 0 {
		return nil
	}
	h.entry.idle = c.idle.PushBack(h.entry)
	if c.idle.Len() > maxIdle {
		oldest := c.idle.Remove(c.idle.Front()).(*entry)
		delete(c.entries, oldest.key)
	}
	return nil
}

func (h *handle) Key() string { return h.entry.key }

func (h *handle) Latest() string {
	h.cache.mu.Lock()
	defer h.cache.mu.Unlock()
	return h.entry.secret
}

func (h *handle) Known() []string {
	h.cache.mu.Lock()
	defer h.cache.mu.Unlock()
	return h.entry.known
}
