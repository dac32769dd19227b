// Package oidc authenticates a server's requests by the signed tokens of an OpenID
// Connect issuer. It is apart from the package server, so that only a program that
// uses it links it.
package oidc

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	gooidc "github.com/coreos/go-oidc/v3/oidc"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/server"
	"github.com/compose/compose/server/internal/issuerurl"
	"github.com/compose/compose/session"
)

// A Config describes an [Authenticator]. Issuer and Audience are required.
type Config struct {
	// Issuer is the URL in the tokens' "iss". Its keys are found by discovery.
	// It must be https, or http on loopback.
	Issuer string `json:"issuer" required:"true"`
	// Audience must be among a token's "aud".
	Audience string `json:"audience" required:"true" mistaken:"client_id,aud"`
	// Header is where a proxy puts the token. Default: Authorization.
	Header string `json:"header"`

	// NameClaim has the principal's name. Default: email.
	NameClaim string `json:"name_claim"`
	// GroupsClaim has its group, or a list of them. Default: groups.
	GroupsClaim string `json:"groups_claim"`
	// TenantClaim, if set, has its tenant, and a token without it is refused.
	// Otherwise every principal sees all tenants.
	TenantClaim string `json:"tenant_claim"`

	// Grants add up. Someone in none of their groups has no right.
	Grants []Grant `json:"grants"`
}

// A Grant gives rights to the members of a group.
type Grant struct {
	Group string          `json:"group" required:"true"`
	Can   []session.Right `json:"can" required:"true" oneOrMany:"true" enum:"run,read,answer,approve,admin" mistaken:"rights"`
}

// algorithms are those with public keys. With a symmetric one, anyone who can check a token could make one.
var algorithms = []string{
	gooidc.RS256, gooidc.RS384, gooidc.RS512,
	gooidc.PS256, gooidc.PS384, gooidc.PS512,
	gooidc.ES256, gooidc.ES384, gooidc.ES512,
	gooidc.EdDSA,
}

// An Authenticator is a [server.Authenticator] for one issuer. It is safe for concurrent use.
type Authenticator struct {
	config Config
	keys   *issuerKeys
}

// New returns an authenticator, which first calls the issuer when it is shown a token. So
// the issuer may be down at the start. While it is down, the keys that are known stay valid.
func New(config Config) (*Authenticator, error) {
	if err := issuerurl.Check(config.Issuer); err != nil {
		return nil, err
	}
	if config.Audience == "" {
		return nil, errors.New("an issuer's tokens need an audience")
	}
	config.NameClaim = cmp.Or(config.NameClaim, "email")
	config.GroupsClaim = cmp.Or(config.GroupsClaim, "groups")
	return &Authenticator{config: config, keys: newIssuerKeys(config.Issuer)}, nil
}

// Authenticate returns the principal that a request's token names.
func (a *Authenticator) Authenticate(r *http.Request) (session.Principal, error) {
	raw := a.tokenOf(r)
	if strings.Count(raw, ".") != 2 { // not meant as a signed token
		return session.Principal{}, server.ErrUnauthenticated
	}

	signature := &signatureCheck{keys: a.keys}
	verifier := gooidc.NewVerifier(a.config.Issuer, signature, &gooidc.Config{ClientID: a.config.Audience, SupportedSigningAlgs: algorithms})
	token, err := verifier.Verify(r.Context(), raw)
	if signature.outage != nil {
		return session.Principal{}, fmt.Errorf("the keys of the issuer %s cannot be fetched: %s", a.config.Issuer, text.Line(signature.outage.Error(), 400))
	}
	if err != nil {
		return session.Principal{}, rejected("%s", text.Line(strings.TrimPrefix(err.Error(), "oidc: "), 300))
	}

	var claims map[string]any
	if err := token.Claims(&claims); err != nil {
		return session.Principal{}, rejected("its claims are not a JSON object")
	}
	return a.principalOf(claims)
}

func (a *Authenticator) tokenOf(r *http.Request) string {
	if a.config.Header == "" {
		return server.BearerToken(r)
	}
	// Proxies differ in whether they write a scheme.
	value := r.Header.Get(a.config.Header)
	scheme, token, _ := strings.Cut(value, " ")
	if strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return value
}

func (a *Authenticator) principalOf(claims map[string]any) (session.Principal, error) {
	name, err := nameIn(claims, a.config.NameClaim)
	if err != nil {
		return session.Principal{}, err
	}
	// Some issuers let people type any address, and some write this claim as text.
	verified := claims["email_verified"]
	if a.config.NameClaim == "email" && (verified == false || verified == "false") {
		return session.Principal{}, rejected("the issuer has not verified its email address")
	}

	p := session.Principal{Name: name, Groups: textsIn(claims[a.config.GroupsClaim])}
	if a.config.TenantClaim != "" {
		p.Tenant, err = nameIn(claims, a.config.TenantClaim)
		if err != nil {
			return session.Principal{}, err
		}
	}
	for _, grant := range a.config.Grants {
		if slices.Contains(p.Groups, grant.Group) {
			p.Can = append(p.Can, grant.Can...)
		}
	}
	slices.Sort(p.Can)
	p.Can = slices.Compact(p.Can)
	return p, nil
}

// nameIn returns a claim that has to be a name.
func nameIn(claims map[string]any, claim string) (string, error) {
	if claims[claim] == nil {
		return "", rejected("it lacks the claim %q", claim)
	}
	name, _ := claims[claim].(string)
	if session.CheckName(name) != nil {
		return "", rejected("its claim %q must be text of 1 to 200 bytes, with no control character", claim)
	}
	return name, nil
}

// textsIn returns the texts of a claim that is one, or a list.
func textsIn(claim any) []string {
	items, isList := claim.([]any)
	if !isList {
		items = []any{claim}
	}
	var texts []string
	for _, item := range items {
		if value, ok := item.(string); ok {
			texts = append(texts, value)
		}
	}
	return texts
}

func rejected(format string, args ...any) error {
	return fmt.Errorf("%w: %s", server.ErrUnauthenticated, fmt.Sprintf(format, args...))
}
