package server

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/compose/compose/worker"
)

// mounted returns a client of the same node, through a mux that has it under /agents.
func (c *client) mounted(strip string) *client {
	mux := http.NewServeMux()
	mux.Handle("/agents/", http.StripPrefix(strip, c.server))
	if !strings.HasSuffix(strip, "/") {
		mux.Handle("/agents", http.StripPrefix(strip, c.server))
	}
	front := httptest.NewServer(mux)
	c.Cleanup(func() {
		front.CloseClientConnections()
		front.Close()
	})
	return &client{T: c.T, server: c.server, url: front.URL + "/agents", transport: c.transport}
}

func TestTheServerWorksUnderAPrefix(t *testing.T) {
	for _, strip := range []string{"/agents", "/agents/"} {
		node := newSite(t, "").start()
		c := node.mounted(strip)

		created := c.run(`{"spec": "hello", "prompt": "Hi", "session": "a/b"}`)
		run := "/v1/runs/" + created.at("run_id")
		if location := created.header.Get("Location"); location != "/agents"+run {
			t.Errorf("the run is at %s", location)
		}
		rest(t, c.follow(run), 0)
		c.get("/v1/sessions/a%2Fb/snapshot").want(200, "revision", "1")
		c.get("/openapi.json").want(200, "servers.0.url", "/agents")
		node.get("/openapi.json").want(200, "servers", "")
		c.get("/inbox/main.js").want(200)
		c.do("DELETE", "/v1/runs", "").want(405)

		// The page's relative links need its address to end in a slash.
		page := c.open("GET", "", "")
		page.Body.Close()
		if page.StatusCode != http.StatusOK || page.Request.URL.Path != "/agents/" {
			t.Errorf("the page is at %s, with status %d", page.Request.URL, page.StatusCode)
		}
		if metrics := c.get("/metrics").body; strings.Contains(metrics, "agents") {
			t.Errorf("the prefix is in the metrics:\n%s", metrics)
		}
	}
}

func TestAServerNeedsAToken(t *testing.T) {
	if _, err := New(new(worker.Worker), Config{Token: " \n"}); err == nil || !strings.Contains(err.Error(), "needs a token") {
		t.Errorf("got %v", err)
	}
}
