package pgtest

import (
	"sync"
	"testing"
)

// shared is the server behind [Database]. It runs for as long as a test uses it.
var shared struct {
	sync.Mutex
	server *Server
	users  int
}

// Database makes an empty database, and returns its URL. Tests that run at the same
// time share its server, so a test that crashes or measures one calls [Start] instead.
func Database(t testing.TB) string {
	t.Helper()
	return sharedServer(t).Database(t)
}

func sharedServer(t testing.TB) *Server {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.users == 0 {
		shared.server = start(t)
	}
	shared.users++
	t.Cleanup(func() { leaveSharedServer(t) })
	return shared.server
}

func leaveSharedServer(t testing.TB) {
	shared.Lock()
	defer shared.Unlock()
	shared.users--
	if shared.users == 0 {
		must(t, shared.server.server.Remove())
	}
}
