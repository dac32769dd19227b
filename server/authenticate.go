package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net/http"
	"strings"

	"github.com/compose/compose/session"
)

// An Authenticator says who is calling. The packages server/access and server/oidc each have one.
type Authenticator interface {
	// Authenticate returns the principal that has sent a request. It must not read the body
	// or change the request. The server ignores [session.Principal.Local].
	//
	// An error that wraps [ErrUnauthenticated] is answered with 401, and its text is shown to
	// the client. Any other error is logged and answered with 503. Neither may hold a token.
	//
	// It is called concurrently. For a request that lasts, such as a stream, it is called again
	// every 15 seconds and after [Server.Reauthenticate], and the request ends if its
	// principal has lost access.
	Authenticate(r *http.Request) (session.Principal, error)
}

// ErrUnauthenticated says that a request has no credentials that an [Authenticator] accepts.
var ErrUnauthenticated = errors.New("the request has no valid token")

// SharedName is the name of the principal that has [Config.Token].
const SharedName = "shared-token"

// BearerToken returns the token in a request's "Authorization: Bearer TOKEN", or "".
func BearerToken(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

var errNoToken = refuse(http.StatusUnauthorized, "token", `send a token that the server knows, as "Authorization: Bearer TOKEN"`)

// authenticate returns who has sent a request, or else an error for the client.
func (s *Server) authenticate(r *http.Request) (session.Principal, error) {
	if s.hasSharedToken(r) {
		return session.Principal{Name: SharedName, Can: []session.Right{session.CanAdmin}, NameIsShared: true}, nil
	}
	if s.config.Authenticator == nil {
		return session.Principal{}, errNoToken
	}

	p, err := s.config.Authenticator.Authenticate(r)
	if errors.Is(err, ErrUnauthenticated) {
		return session.Principal{}, refuse(http.StatusUnauthorized, "token", "%v", err)
	}
	if err != nil {
		if r.Context().Err() == nil {
			s.log.Error("the authenticator failed", "error", err)
		}
		return session.Principal{}, refuse(http.StatusServiceUnavailable, reasonAuthenticator, "the server cannot check who is calling; its log says why")
	}
	p.Local = false // which would have every right, and pass for every approver
	return p, nil
}

// reasonAuthenticator is the reason of the reply when an authenticator cannot tell who is calling.
const reasonAuthenticator = "authenticator"

func (s *Server) hasSharedToken(r *http.Request) bool {
	// Digests all have one length, so comparing them does not reveal the token's.
	want := sha256.Sum256([]byte(s.config.Token))
	got := sha256.Sum256([]byte(BearerToken(r)))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1 && s.config.Token != ""
}
