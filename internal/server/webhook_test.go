package server

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/tidwall/gjson"

	"github.com/compose/compose/session"
)

func webhookIsRetried(s *site) {
	const secret = "whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIzNDU2Nzg5"
	var well atomic.Bool
	tries := make(chan string, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := must(io.ReadAll(r.Body))
		if err := must(standard.NewWebhook(secret)).Verify(body, r.Header); err != nil || r.URL.Path != "/" {
			s.Errorf("a request to %s: %v", r.URL, err)
		}
		if !well.Load() {
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		}
		tries <- r.Header.Get("Webhook-Id") + " " + gjson.GetBytes(body, "type").Str + " " + gjson.GetBytes(body, "data.output").Str
	}))
	s.Cleanup(receiver.Close)
	hook := func(c *Config) { c.Webhook = must(NewWebhook(receiver.URL, secret)) }

	c := s.start(hook)
	id := c.run(hello).at("run_id")
	first := <-tries
	c.stop()
	well.Store(true)
	s.start(hook)
	if want, second := id+" run_succeeded Hello.", <-tries; first != want || second != want {
		s.Errorf("got %q and %q, want %q twice", first, second, want)
	}
	host := session.New(s.open())
	eventually(s.T, "nothing is owed", func() bool { return !must(host.Find(s.Context(), id)).Announce })
}

func TestAWebhookNeedsAnAddressAndASecret(t *testing.T) {
	for _, c := range []struct{ address, secret, want string }{
		{"127.0.0.1/hook", "", "http://"},
		{"http://127.0.0.1/hook", "", "COMPOSE_WEBHOOK_SECRET"},
		{"http://127.0.0.1/hook", "whsec_c2hvcnQ=", "at least 24"},
	} {
		if _, err := NewWebhook(c.address, c.secret); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%v: got %v", c, err)
		}
	}
}
