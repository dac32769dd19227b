package oidc

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/google/go-cmp/cmp"

	"github.com/compose/compose/internal/testkit/issuer"
	"github.com/compose/compose/server"
	"github.com/compose/compose/server/internal/issuerurl"
	"github.com/compose/compose/session"
)

type claims = map[string]any

var ann = claims{"email": "ann@example.com"}

func start(t *testing.T, config Config) (*issuer.Issuer, *Authenticator) {
	t.Parallel()
	i := issuer.Start(t)
	config.Issuer = i.URL
	config.Audience = issuer.Audience
	a, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	return i, a
}

func (a *Authenticator) try(header, value string) (session.Principal, error) {
	r := httptest.NewRequest(http.MethodGet, "/", nil)
	r.Header.Set(header, value)
	return a.Authenticate(r)
}

// want checks that a token is "accepted", "refused", or meets an "outage". It returns the error's text.
func (a *Authenticator) want(t *testing.T, outcome, token string) string {
	t.Helper()
	_, err := a.try("Authorization", "Bearer "+token)
	got := "accepted"
	if errors.Is(err, server.ErrUnauthenticated) {
		got = "refused"
	} else if err != nil {
		got = "outage"
	}
	if got != outcome {
		t.Fatalf("%s (%v), want %s", got, err, outcome)
	}
	return fmt.Sprint(err)
}

func (a *Authenticator) ageKeys() { a.keys.checked = time.Now().Add(-2 * keysMaxAge) }

func TestClaimsAndGrantsMakeThePrincipal(t *testing.T) {
	i, a := start(t, Config{NameClaim: "sub", GroupsClaim: "roles", TenantClaim: "org", Grants: []Grant{
		{Group: "finance", Can: []session.Right{"read", "approve"}},
		{Group: "staff", Can: []session.Right{"read", "run"}},
	}})
	for _, test := range []struct {
		roles  any
		groups []string
		can    []session.Right
	}{
		{[]any{"staff", 7, "finance"}, []string{"staff", "finance"}, []session.Right{"approve", "read", "run"}},
		{"finance", []string{"finance"}, []session.Right{"approve", "read"}},
		{[]any{"admin"}, []string{"admin"}, nil},
		{nil, nil, nil},
	} {
		got, err := a.try("Authorization", "Bearer "+i.Token(claims{"sub": "ann", "org": "acme", "roles": test.roles, "groups": "staff"}))
		want := session.Principal{Name: "ann", Tenant: "acme", Groups: test.groups, Can: test.can}
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("%v: %v %s", test.roles, err, diff)
		}
	}
	if got := i.Fetches.Load(); got != 2 {
		t.Errorf("the issuer got %d requests, want one for discovery and one for its keys", got)
	}
}

func TestWrongTokensAreRefused(t *testing.T) {
	i, a := start(t, Config{TenantClaim: "org"})
	with := func(claim string, value any) claims {
		all := claims{"email": "ann@example.com", "org": "acme"}
		all[claim] = value
		return all
	}
	good := with("email_verified", true)
	encode := base64.RawURLEncoding.EncodeToString
	parts := strings.Split(i.Token(good), ".")
	publicKey, _ := json.Marshal(i.PublicKey())

	a.want(t, "accepted", i.Token(good))
	for name, test := range map[string]struct{ token, cause string }{
		"expired":            {i.Token(with("exp", time.Now().Add(-time.Minute).Unix())), "expired"},
		"with no expiry":     {i.Token(with("exp", 0)), "expired"},
		"not valid yet":      {i.Token(with("nbf", time.Now().Add(time.Hour).Unix())), "not before"},
		"another audience":   {i.Token(with("aud", "shop")), "audience"},
		"another issuer":     {i.Token(with("iss", i.URL+"/other")), "different provider"},
		"another's key":      {issuer.Start(t).Token(with("iss", i.URL)), "no key of the issuer"},
		"altered":            {parts[0] + "." + encode(i.Payload(with("org", "other"))) + "." + parts[2], "no key of the issuer"},
		"unsigned":           {encode([]byte(`{"alg":"none"}`)) + "." + parts[1] + ".", `algorithm "none"`},
		"symmetric":          {i.Sign(jose.SigningKey{Algorithm: jose.HS256, Key: publicKey}, i.Payload(good)), `algorithm "HS256"`},
		"no tenant":          {i.Token(ann), `lacks the claim "org"`},
		"an empty tenant":    {i.Token(with("org", "")), `claim "org" must be`},
		"several tenants":    {i.Token(with("org", []string{"acme"})), `claim "org" must be`},
		"a tenant with \\1f": {i.Token(with("org", "acme\x1fx")), `claim "org" must be`},
		"no name":            {i.Token(with("email", nil)), `lacks the claim "email"`},
		"unverified":         {i.Token(with("email_verified", false)), "not verified"},
		"no signed token":    {"a-plain-token", "no valid token"},
	} {
		t.Run(name, func(t *testing.T) {
			message := a.want(t, "refused", test.token)
			if !strings.Contains(message, test.cause) || strings.Contains(message, test.token) {
				t.Errorf("got %q, want the cause %q and not the token", message, test.cause)
			}
		})
	}
}

func TestAProxysHeaderTakesThePlaceOfAuthorization(t *testing.T) {
	i, a := start(t, Config{Header: "X-Assertion"})
	for _, value := range []string{i.Token(ann), "Bearer " + i.Token(ann)} {
		if p, err := a.try("X-Assertion", value); p.Name != "ann@example.com" {
			t.Errorf("got %+v, %v", p, err)
		}
	}
	a.want(t, "refused", i.Token(ann))
}

func TestANewKeyWorksAtOnceAndTheOldOneEnds(t *testing.T) {
	i, a := start(t, Config{})
	old := i.Token(ann)
	a.want(t, "accepted", old)
	i.Rotate()
	a.want(t, "accepted", i.Token(ann))
	a.want(t, "refused", old)
}

func TestAWithdrawnKeyEndsThoughNoNewOneIsShown(t *testing.T) {
	i, a := start(t, Config{})
	old := i.Token(ann)
	a.want(t, "accepted", old)
	i.Rotate()
	a.ageKeys()
	a.want(t, "refused", old)
	a.want(t, "refused", old)
}

func TestAnIssuerMayBeDownAtTheStartOrLater(t *testing.T) {
	i, a := start(t, Config{})
	known := i.Token(ann)
	i.Down.Store(true)
	a.want(t, "outage", known)
	i.Down.Store(false)
	a.want(t, "accepted", known)

	i.Down.Store(true)
	a.ageKeys()
	a.want(t, "accepted", known)
	i.Rotate()
	a.want(t, "outage", i.Token(ann))
	i.Down.Store(false)
	a.want(t, "accepted", i.Token(ann))
}

func TestAnIssuerNeedsHTTPSBeyondLoopback(t *testing.T) {
	for url, isValid := range map[string]bool{
		"https://id.example.com/realms/a": true,
		"http://127.0.0.1:5556":           true,
		"http://[::1]:5556":               true,
		"http://localhost:5556":           true,
		"http://id.example.com":           false,
		"http://localhost.example.com":    false,
		"id.example.com":                  false,
		"https://a:b@id.example.com":      false,
	} {
		if err := issuerurl.Check(url); (err == nil) != isValid {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestAnHTTPSIssuersKeysDoNotComeByHTTP(t *testing.T) {
	i := issuer.Start(t)
	resp, err := newClient("https://id.example.com").Get(i.URL + "/keys")
	if err == nil {
		resp.Body.Close()
	}
	if err == nil || i.Fetches.Load() > 0 {
		t.Errorf("the request was made: %v", err)
	}
}
