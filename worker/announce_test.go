package worker

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/compose/compose/runner"
)

func TestASilentReceiverIsLeftAfterFifteenSecondsWithThatAsTheCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		silent := func(ctx context.Context, _ runner.Event) error {
			<-ctx.Done()
			return context.Cause(ctx) // as an HTTP client does
		}
		w := &Worker{shared: &shared{config: Config{Announce: silent}}}
		began := time.Now()
		err := w.deliver(t.Context(), runner.Event{})
		waited := time.Since(began)
		if waited != 15*time.Second || err == nil || err.Error() != "no answer within 15s" {
			t.Errorf("got %v after %v", err, waited)
		}
	})
}
