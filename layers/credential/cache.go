package credential

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/schema"
)

// maxIdle is how many secrets a layer keeps that no run is using.
const maxIdle = 1000

var errClosed = errors.New("the plan is closed")

// A cache holds the secrets of one layer: those that runs use, and the most recently
// used of the others.
type cache struct {
	name   string // the layer's
	source fetcher
	ttl    *time.Duration // nil if the config sets none

	life     context.Context // ends when the plan is closed
	end      context.CancelCauseFunc
	fetching sync.WaitGroup

	mu      sync.Mutex // also guards the entries
	entries map[string]*entry
	idle    list.List // of the entries with no handle, the oldest first
}

// An entry is the secret of one tenant and one context.
type entry struct {
	key     string
	request Request
	handles map[*handle]bool
	idle    *list.Element // nil while it has a handle

	secret  string
	expires time.Time
	known   []string // the latest secrets, for masking; it is replaced and never changed
	fetch   *fetch   // that is under way
}

func newCache(name string, source fetcher, ttl *time.Duration) *cache {
	c := &cache{name: name, source: source, ttl: ttl, entries: map[string]*entry{}}
	c.life, c.end = context.WithCancelCause(context.Background())
	return c
}

// open returns a handle for one run, whose secrets may be nil.
func (c *cache) open(req Request, secrets compositor.FetchedSecrets) *handle {
	key := fmt.Sprintf("%q %s", req.Tenant, schema.Text(req.Context))
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[key]
	if e == nil {
		e = &entry{key: key, request: req, handles: map[*handle]bool{}}
		c.entries[key] = e
	}
	if e.idle != nil {
		c.idle.Remove(e.idle)
		e.idle = nil
	}
	h := &handle{cache: c, entry: e, secrets: secrets}
	e.handles[h] = true
	h.mask()
	return h
}

func (c *cache) close() {
	c.mu.Lock()
	c.end(errClosed)
	c.mu.Unlock()
	c.fetching.Wait()
}

// A handle is the layer in one run. It implements auth.Credential.
type handle struct {
	cache   *cache
	entry   *entry
	secrets compositor.FetchedSecrets
	given   []string // the latest secrets that the run's own calls have got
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
