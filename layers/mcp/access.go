package mcp

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/layers/internal/auth"
)

// An access is what a server's connections know of secrets. They outlast runs, so they
// fetch nothing: a run makes sure of a fresh secret, and they send the latest.
type access struct {
	fixed      secret.Set                      // of the plan, and so the same for every run
	credential atomic.Pointer[auth.Credential] // of the run that came last, if the layer has one
}

// latest returns the credential's secret, or "" if there is none.
func (a *access) latest() string {
	if credential := a.credential.Load(); credential != nil {
		return (*credential).Latest()
	}
	return ""
}

// secrets returns what to mask in a text before it is cut short.
func (a *access) secrets() secret.Set {
	if credential := a.credential.Load(); credential != nil {
		return a.fixed.With((*credential).Known()...)
	}
	return a.fixed
}

// authorized makes a request of a server with a run's credential, which may be nil. After a
// 401 it makes it once more.
func authorized[T any](ctx context.Context, s *server, credential auth.Credential, request func() (T, error)) (T, error) {
	if credential == nil {
		return request()
	}
	s.access.credential.Store(&credential)
	result, err := auth.Try(ctx, credential, func(string) (T, error) { return request() })
	if errors.Is(err, errNotStarted) { // it may not like its new secret
		err = auth.NoEffect(err)
	}
	return result, err
}

// retireIfOutdated lets go of a program that was started with an earlier secret, since its
// environment cannot change. The caller holds the server's lock.
func (s *server) retireIfOutdated() {
	if _, isProgram := s.location.(*program); !isProgram || s.start == nil || s.start.secret == s.access.latest() {
		return
	}
	select {
	case <-s.start.done:
	default:
		return // it is still starting, so its secret is new enough
	}
	if old := s.start.session; old != nil {
		s.retired = slices.DeleteFunc(s.retired, func(earlier *session) bool { return earlier.ended.Load() })
		s.retired = append(s.retired, old)
		s.retiring.Go(old.closeWhenIdle)
	}
	s.start = nil
}

// closeWhenIdle closes the session once the requests under way have their replies.
// Any later one is stale.
func (s *session) closeWhenIdle() {
	s.inUse.Lock() // for good
	s.close()
}
