package worker_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/session"
	"github.com/compose/compose/worker"
)

// A signalLog is a store that lists what became of each try of a webhook.
type signalLog struct {
	session.Store
	outcomes []string
}

func (l *signalLog) Signal(ctx context.Context, run string, signal session.Signal) error {
	switch {
	case signal.Announced:
		l.outcomes = append(l.outcomes, "over")
	case signal.Postpone > 0:
		l.outcomes = append(l.outcomes, signal.Postpone.Round(10*time.Minute).String())
	}
	return l.Store.Signal(ctx, run, signal)
}

func TestAWebhookHeedsItsReceiver(t *testing.T) {
	inTwoHours := time.Now().Add(2 * time.Hour).UTC().Format(http.TimeFormat)
	for name, c := range map[string]struct {
		status     int
		retryAfter string
		want       []string // for an event, and for the next
	}{
		"gone":              {http.StatusGone, "", []string{"over", "1h0m0s"}},
		"a wait in seconds": {http.StatusTooManyRequests, "1200", []string{"20m0s", "20m0s"}},
		"a date":            {http.StatusServiceUnavailable, inTwoHours, []string{"2h0m0s", "1h0m0s"}},
		"a wait of years":   {http.StatusTooManyRequests, "99999999", []string{"72h0m0s", "1h0m0s"}},
	} {
		t.Run(name, func(t *testing.T) {
			var requests atomic.Int32
			receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				requests.Add(1)
				w.Header().Set("Retry-After", c.retryAfter)
				w.WriteHeader(c.status)
			}))
			defer receiver.Close()
			hook, err := worker.Webhook(receiver.URL, "whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIzNDU2Nzg5")
			rig.Must(t, err)

			s := newShop(t, "")
			log := &signalLog{Store: s.store}
			s.store = log
			w := s.worker(worker.Config{Announce: hook})
			for _, name := range []string{"ada", "bob"} {
				s.submit(w, name)
				rig.Must(t, w.RunOnce(t.Context()))
			}
			rig.Equal(t, log.outcomes, c.want)
			rig.Equal(t, requests.Load(), 1)
		})
	}
}
