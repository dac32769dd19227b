package server

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/compose/compose/session"
)

// recheckInterval is how often a request that lasts is authorized again. A token may expire meanwhile.
const recheckInterval = 15 * time.Second

var errAccessChanged = refuse(http.StatusForbidden, session.ReasonForbidden, "the caller's access has changed during the request; send it again")

// Reauthenticate has the requests under way, such as streams, checked again at once. Those
// whose principals have lost access end. Call it when the [Authenticator]'s rules have changed.
func (s *Server) Reauthenticate() {
	next := make(chan struct{})
	previous := s.rulesChanged.Swap(&next)
	close(*previous)
}

// whileAuthorized returns a context for a request that has been authorized. It ends, with the
// refusal as its cause, once the request would no longer be. The caller calls stop when it is done.
func (s *Server) whileAuthorized(r *http.Request, p session.Principal, rights []session.Right, changed <-chan struct{}) (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(r.Context())
	again := r.WithContext(ctx)
	done := make(chan struct{})

	go func() {
		defer close(done)
		for {
			select {
			case <-ctx.Done():
				return
			case <-changed:
				changed = *s.rulesChanged.Load()
			case <-time.After(recheckInterval):
			}
			if err := s.checkStillAuthorized(again, p, rights); err != nil {
				cancel(err)
			}
		}
	}()

	return ctx, func() {
		cancel(nil)
		<-done // a request must not be used after its handler has returned
	}
}

// checkStillAuthorized returns an error unless a request can go on as the principal that it began as.
func (s *Server) checkStillAuthorized(r *http.Request, before session.Principal, rights []session.Right) (err error) {
	defer func() {
		// This is not the request's goroutine, where net/http would catch an authenticator's panic.
		if recovered := recover(); recovered != nil {
			s.log.Error("the authenticator panicked", "panic", recovered)
			err = errAccessChanged
		}
	}()
	now, err := s.authorize(r, rights)
	if err != nil {
		return err
	}
	if now.Name != before.Name || now.Tenant != before.Tenant || !slices.Equal(now.Specs, before.Specs) {
		return errAccessChanged
	}
	return nil
}
