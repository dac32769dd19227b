package oidc

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	gooidc "github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/sync/singleflight"
)

// keysMaxAge is how long keys are used before the issuer is asked whether it has withdrawn any.
const keysMaxAge = 5 * time.Minute

// issuerKeys has the public keys of one issuer. A [gooidc.RemoteKeySet] fetches them again
// when a token has a new one. That alone would trust a withdrawn key for ever, so the set is
// also replaced when it is old.
type issuerKeys struct {
	issuer    string
	client    *http.Client
	discovery singleflight.Group

	mu      sync.Mutex
	set     *gooidc.RemoteKeySet // nil until the issuer has answered
	checked time.Time            // when a new set was last tried
}

func newIssuerKeys(issuer string) *issuerKeys {
	return &issuerKeys{issuer: issuer, client: newClient(issuer)}
}

// errSignature is the one error of verify that is the token's fault, and not the issuer's.
var errSignature = errors.New("no key of the issuer has signed it")

// verify checks a token's signature, and returns its payload.
func (k *issuerKeys) verify(ctx context.Context, token string) ([]byte, error) {
	known, isOld := k.current()
	if known != nil && !isOld {
		return verifyWith(ctx, known, token)
	}
	payload, err := k.verifyWithNewSet(ctx, token)
	if isOutage(err) && known != nil {
		return verifyWith(ctx, known, token)
	}
	return payload, err
}

// current returns the set in use, if any. It tells only one caller that the set is old, so
// the others do not wait for an issuer that is down.
func (k *issuerKeys) current() (set *gooidc.RemoteKeySet, isOld bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	isOld = time.Since(k.checked) > keysMaxAge
	if isOld {
		k.checked = time.Now()
	}
	return k.set, isOld
}

// verifyWithNewSet fetches the keys afresh, and keeps them if the issuer answers.
func (k *issuerKeys) verifyWithNewSet(ctx context.Context, token string) ([]byte, error) {
	found, err, _ := k.discovery.Do("", k.discover)
	if err != nil {
		return nil, err
	}

	// A client that disconnects must not keep the old keys in use. The HTTP client has a timeout.
	set := found.(*gooidc.RemoteKeySet)
	payload, err := verifyWith(context.WithoutCancel(ctx), set, token)
	if !isOutage(err) {
		k.mu.Lock()
		k.set = set
		k.mu.Unlock()
	}
	return payload, err
}

// discover returns a [gooidc.RemoteKeySet] that has yet to fetch its keys. It serves several
// requests, so it has the context of none.
func (k *issuerKeys) discover() (any, error) {
	ctx := gooidc.ClientContext(context.Background(), k.client)
	provider, err := gooidc.NewProvider(ctx, k.issuer)
	if err != nil {
		return nil, err
	}
	var document struct {
		Keys string `json:"jwks_uri"`
	}
	if err := provider.Claims(&document); err != nil {
		return nil, err
	}
	return gooidc.NewRemoteKeySet(ctx, document.Keys), nil
}

func verifyWith(ctx context.Context, set *gooidc.RemoteKeySet, token string) ([]byte, error) {
	payload, err := set.VerifySignature(ctx, token)
	if err != nil && errors.Unwrap(err) == nil { // the library wraps a cause only if the fetch has failed
		return nil, errSignature
	}
	return payload, err
}

func isOutage(err error) bool { return err != nil && !errors.Is(err, errSignature) }

// A signatureCheck is the [gooidc.KeySet] for one token. It notes an outage of the issuer,
// which the verifier's error would not tell from a forged token.
type signatureCheck struct {
	keys   *issuerKeys
	outage error
}

func (c *signatureCheck) VerifySignature(ctx context.Context, token string) ([]byte, error) {
	payload, err := c.keys.verify(ctx, token)
	if isOutage(err) {
		c.outage = err
	}
	return payload, err
}
