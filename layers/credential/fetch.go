package credential

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
)

const (
	fetchTimeout = 30 * time.Second
	defaultTTL   = 5 * time.Minute
	// maxMargin is the longest before its expiry that a secret is replaced.
	maxMargin = time.Minute
	// maxKnown is how many of an entry's secrets stay masked, and maxGiven how many of a run's own.
	maxKnown  = 16
	maxGiven  = 256
	maxSecret = 16 << 10
)

var errTimeout = fmt.Errorf("no answer within %s", fetchTimeout)

// A fetch is one attempt to get a secret, shared by all calls that wait for it. It goes
// on even if they all give up, since the server may have rotated a refresh token by then.
type fetch struct {
	done   chan struct{}
	secret string
	err    error
}

func (h *handle) Secret(ctx context.Context, refused string) (string, error) {
	value, err := h.await(ctx, h.cache.current(ctx, h.entry, refused))
	if err != nil {
		// The cause is only quoted: a fetch's timeout is not the call's.
		return "", fmt.Errorf("the credential %q could not be fetched: %s", h.cache.name, err.Error())
	}
	h.keep(value)
	return value, nil
}

func (h *handle) await(ctx context.Context, f *fetch) (string, error) {
	if f.done == nil {
		return f.secret, f.err
	}
	select {
	case <-f.done:
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if secret.TooShort(f.secret) {
		runner.Warnf(ctx, "the credential %q is shorter than 8 characters, so it is not masked", h.cache.name)
	}
	return f.secret, f.err
}

// current returns the fetch that gives an entry's secret, and starts one if need be.
// One with no channel has its result already.
func (c *cache) current(ctx context.Context, e *entry, refused string) *fetch {
	c.mu.Lock()
	defer c.mu.Unlock()
	if refused == e.secret {
		e.expires = time.Time{}
	}
	switch {
	case c.life.Err() != nil:
		return &fetch{err: errClosed}
	case time.Now().Before(e.expires):
		return &fetch{secret: e.secret}
	case e.fetch == nil:
		f := &fetch{done: make(chan struct{})}
		e.fetch = f
		c.fetching.Go(func() { c.run(context.WithoutCancel(ctx), e, f) })
	}
	return e.fetch
}

// run makes a fetch. Every run that uses the entry masks the secret before any gets it.
func (c *cache) run(ctx context.Context, e *entry, f *fetch) {
	defer close(f.done)
	got, err := c.ask(ctx, e.request)

	c.mu.Lock()
	defer c.mu.Unlock()
	e.fetch = nil
	f.err = err
	if err != nil {
		return
	}
	e.remember(append(got.others, got.Secret))
	for h := range e.handles {
		h.mask()
	}
	e.secret = got.Secret
	e.expires = c.expiry(got.Expires)
	f.secret = got.Secret
}

// ask calls the source, and checks what it gives.
func (c *cache) ask(ctx context.Context, req Request) (got fetched, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = text.Panic(r)
		}
	}()
	ctx, cancel := context.WithTimeoutCause(ctx, fetchTimeout, errTimeout)
	defer cancel()
	stop := context.AfterFunc(c.life, cancel)
	defer stop()

	got, err = c.source.fetch(ctx, req)
	got.Secret = strings.TrimSpace(got.Secret)
	switch {
	case err != nil && ctx.Err() != nil:
		return got, context.Cause(ctx)
	case err != nil:
		return got, err
	case got.Secret == "":
		return got, errors.New("it is empty")
	case len(got.Secret) > maxSecret:
		return got, fmt.Errorf("it is longer than %d KiB", maxSecret>>10)
	case strings.ContainsFunc(got.Secret, unicode.IsControl):
		return got, errors.New("it has more than one line, or a control character")
	}
	return got, nil
}

func (e *entry) remember(secrets []string) {
	known := slices.DeleteFunc(slices.Clone(e.known), func(old string) bool { return slices.Contains(secrets, old) })
	known = append(known, secrets...)
	e.known = known[max(0, len(known)-maxKnown):]
}

// expiry returns when to replace a secret that its source says expires at the given time.
func (c *cache) expiry(stated time.Time) time.Time {
	now := time.Now().Round(0) // by the wall clock, which goes on while the machine sleeps
	lifetime := defaultTTL
	if !stated.IsZero() {
		lifetime = stated.Sub(now)
		lifetime -= min(lifetime/10, maxMargin)
	}
	if c.ttl != nil && (stated.IsZero() || *c.ttl < lifetime) {
		lifetime = *c.ttl
	}
	return now.Add(lifetime)
}
