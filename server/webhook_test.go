package server

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/tidwall/gjson"

	"github.com/compose/compose/session"
	"github.com/compose/compose/worker"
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
	hook := func(c *settings) { c.Worker.Announce = must(worker.Webhook(receiver.URL, secret)) }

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
