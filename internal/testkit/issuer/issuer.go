// Package issuer is an OpenID Connect issuer on loopback, for tests.
package issuer

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// Audience is that of the tokens, unless their claims say otherwise.
const Audience = "compose"

// An Issuer publishes one key at a time, and signs tokens with it.
type Issuer struct {
	URL     string
	Down    atomic.Bool  // while it is set, every request gets 502
	Fetches atomic.Int64 // requests so far

	t   testing.TB
	key atomic.Pointer[jose.JSONWebKey]
}

// Start returns an issuer that serves until the test ends.
func Start(t testing.TB) *Issuer {
	i := &Issuer{t: t}
	i.Rotate()
	site := httptest.NewServer(http.HandlerFunc(i.serve))
	t.Cleanup(site.Close)
	i.URL = site.URL
	return i
}

func (i *Issuer) serve(w http.ResponseWriter, r *http.Request) {
	i.Fetches.Add(1)
	switch {
	case i.Down.Load():
		http.Error(w, "down", http.StatusBadGateway)
	case r.URL.Path == "/keys":
		_ = json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{i.PublicKey()}})
	default:
		_ = json.NewEncoder(w).Encode(map[string]string{"issuer": "http://" + r.Host, "jwks_uri": "http://" + r.Host + "/keys"})
	}
}

// Rotate withdraws the key, and publishes a new one.
func (i *Issuer) Rotate() {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	i.check(err)
	i.key.Store(&jose.JSONWebKey{Key: key, KeyID: rand.Text(), Algorithm: string(jose.ES256), Use: "sig"})
}

// PublicKey returns the key that is published.
func (i *Issuer) PublicKey() jose.JSONWebKey { return i.key.Load().Public() }

// Payload returns the claims of a token that is valid for an hour, with the given ones on top.
func (i *Issuer) Payload(claims map[string]any) []byte {
	all := map[string]any{"iss": i.URL, "aud": Audience, "sub": "1", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, claims)
	payload, err := json.Marshal(all)
	i.check(err)
	return payload
}

// Token returns the signed [Issuer.Payload].
func (i *Issuer) Token(claims map[string]any) string {
	return i.Sign(jose.SigningKey{Algorithm: jose.ES256, Key: i.key.Load()}, i.Payload(claims))
}

// Sign returns a token that is signed with any key.
func (i *Issuer) Sign(key jose.SigningKey, payload []byte) string {
	signer, err := jose.NewSigner(key, nil)
	i.check(err)
	signed, err := signer.Sign(payload)
	i.check(err)
	token, err := signed.CompactSerialize()
	i.check(err)
	return token
}

func (i *Issuer) check(err error) {
	if err != nil {
		i.t.Fatal(err)
	}
}
