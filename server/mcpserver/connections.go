package mcpserver

import (
	"context"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/worker"
)

// maxConnections bounds those of one principal on one node. Many clients never close
// theirs, so a further one ends the one that was used longest ago.
const maxConnections = 1000

// A connection is what a client of an earlier revision opens over HTTP. Its answers to
// elicitations, and its cancels, are requests of their own that have to find the open call.
type connection struct {
	id         string
	server     *mcp.Server        // it has this connection as its only session
	disconnect context.CancelFunc // ends the connection's open calls
}

// wait returns once the connection has ended, or at once if it was never opened.
func (c *connection) wait() {
	for session := range c.server.Sessions() {
		_ = session.Wait() // however it has ended
	}
}

func (c *connection) close() {
	c.disconnect()
	for session := range c.server.Sessions() {
		_ = session.Close() // it has nothing to flush
	}
}

// ownerOf returns all that is known of a worker's principal. A connection acts with the
// rights that it was opened with, so only a request with just those may use it.
func ownerOf(view *worker.Worker) string { return schema.Text(view.Host().Principal()) }

// connections holds a node's open connections. It is safe for concurrent use.
type connections struct {
	mu      sync.Mutex
	byOwner map[string][]*connection // the most recently used is last
}

func (cs *connections) add(owner string, c *connection) {
	cs.mu.Lock()
	defer cs.mu.Unlock()

	if cs.byOwner == nil {
		cs.byOwner = map[string][]*connection{}
	}
	own := cs.byOwner[owner]
	if len(own) >= maxConnections {
		go own[0].close()
		own = slices.Delete(own, 0, 1)
	}
	cs.byOwner[owner] = append(own, c)
}

// find returns nil unless the owner has a connection with this id.
func (cs *connections) find(owner, id string) *connection {
	cs.mu.Lock()
	defer cs.mu.Unlock()

	own := cs.byOwner[owner]
	i := slices.IndexFunc(own, func(c *connection) bool { return c.id == id })
	if i < 0 {
		return nil
	}
	found := own[i]
	cs.byOwner[owner] = append(slices.Delete(own, i, i+1), found)
	return found
}

// remove forgets a connection that has ended.
func (cs *connections) remove(owner string, ended *connection) {
	ended.disconnect()

	cs.mu.Lock()
	defer cs.mu.Unlock()

	own := slices.DeleteFunc(cs.byOwner[owner], func(c *connection) bool { return c == ended })
	if len(own) == 0 {
		delete(cs.byOwner, owner)
	} else {
		cs.byOwner[owner] = own
	}
}

func (cs *connections) closeAll() {
	cs.mu.Lock()
	all := cs.byOwner
	cs.byOwner = nil
	cs.mu.Unlock()

	for _, own := range all {
		for _, c := range own {
			c.close()
		}
	}
}
