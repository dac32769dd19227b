package credential

import (
	"container/list"
	"context"
	"errors"
	"fmt"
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
