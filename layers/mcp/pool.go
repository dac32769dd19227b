package mcp

import (
	"errors"
	"slices"
	"sync"

	"github.com/compose/compose/internal/secret"
)

var errClosed = errors.New("the plan is closed")

// A pool holds the servers of one layer: those that runs use, and the most
// recently used of the others.
type pool struct {
	maxIdle int

	mu      sync.Mutex
	servers map[string]*server // by their keys
	users   map[*server]int
	idle    []*server // oldest first
	closed  bool
	closing sync.WaitGroup
}

// take returns the server with a key, which must be released. It does not start it.
func (p *pool) take(l *layer, key string, to location, secrets secret.Set) (*server, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, errClosed
	}
	if p.servers == nil {
		p.servers = map[string]*server{}
		p.users = map[*server]int{}
	}
	s := p.servers[key]
	if s == nil {
		s = &server{layer: l, key: key, location: to, access: access{fixed: secrets}}
		p.servers[key] = s
	}
	p.users[s]++
	p.idle = slices.DeleteFunc(p.idle, func(other *server) bool { return other == s })
	return s, nil
}

// retain adds a use to a server that is in use. That too must be released.
func (p *pool) retain(s *server) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.users[s]++
}

// release ends one use of a server. If more than maxIdle are then unused, it closes
// the one that has been unused longest.
func (p *pool) release(s *server) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.users[s]--
	if p.users[s] > 0 || p.closed {
		return
	}
	delete(p.users, s)
	p.idle = append(p.idle, s)
	if len(p.idle) > p.maxIdle {
		delete(p.servers, p.idle[0].key)
		p.closing.Go(p.idle[0].close)
		p.idle = slices.Delete(p.idle, 0, 1)
	}
}

func (p *pool) close() {
	p.mu.Lock()
	for _, s := range p.servers {
		p.closing.Go(s.close)
	}
	p.servers = nil
	p.closed = true
	p.mu.Unlock()
	p.closing.Wait()
}
