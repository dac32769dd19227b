package credential

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"

	"golang.org/x/oauth2/clientcredentials"
)

// A rotation follows one refresh token as the server replaces it. A server may revoke the
// whole grant if an old one is used again, so it is used by one request at a time.
type rotation struct {
	turn    chan struct{} // holds a value while a request is under way
	current string
}

// rotations has those of the whole process, by a digest of their first token. Two specs may
// name one token, and a spec that is loaded again still finds the first in its environment.
var rotations sync.Map

func (o *oauth) rotation() *rotation {
	key := sha256.Sum256(fmt.Appendf(nil, "%q %q", o.config.TokenURL, o.refreshToken))
	found, _ := rotations.LoadOrStore(key, &rotation{turn: make(chan struct{}, 1), current: o.refreshToken})
	return found.(*rotation)
}

// refresh trades the current refresh token for an access token, and keeps its successor.
func (o *oauth) refresh(ctx context.Context, grant *clientcredentials.Config) (fetched, error) {
	r := o.rotation()
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return fetched{}, ctx.Err()
	}

	// Unlike the library's own refresh, this sends the scopes.
	grant.EndpointParams.Set("grant_type", "refresh_token")
	grant.EndpointParams.Set("refresh_token", r.current)
	got, err := o.request(ctx, grant)
	if len(got.others) > 0 {
		r.current = got.others[0]
	}
	return got, err
}
