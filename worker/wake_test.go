package worker_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/sqlite"
	"github.com/compose/compose/worker"
)

// A flakyMailbox fails one read, as when the database has dropped a connection.
type flakyMailbox struct {
	*sqlite.Store
	failsNext atomic.Bool
}

func (m *flakyMailbox) Messages(ctx context.Context, name string, after int) ([]session.StoredMessage, error) {
	if m.failsNext.Swap(false) {
		return nil, errors.New("the connection is gone")
	}
	return m.Store.Messages(ctx, name, after)
}

func TestARunThatCannotReadItsMailboxIsTakenOver(t *testing.T) {
	t.Parallel()
	for _, when := range []string{"at its start", "under way"} {
		t.Run(when, func(t *testing.T) {
			s := newShop(t, "")
			store := &flakyMailbox{Store: s.store.(*sqlite.Store)}
			s.store = store
			w := s.worker(worker.Config{})
			id := s.submit(w, "ada")
			send := func(ctx context.Context) {
				store.failsNext.Store(true)
				if _, err := w.Send(ctx, session.Message{Session: "ada", Prompt: "Hurry."}); err != nil {
					t.Error(err)
				}
			}
			if when == "at its start" {
				send(t.Context())
			} else {
				s.ship = func(ctx context.Context) {
					s.ship = nil
					send(ctx)
				}
			}
			s.start(w)

			run, err := w.Wait(t.Context(), id)
			rig.Must(t, err)
			rig.Equal(t, store.failsNext.Load(), false)
			if run.Status == runner.Failed {
				t.Fatal("the run has failed")
			}
		})
	}
}
