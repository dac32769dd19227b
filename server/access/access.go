// Package access authenticates a server's requests by an access file. The file lists
// principals with their tokens, and may name an OpenID Connect issuer:
//
//	principals:
//	  - {name: web, token_env: WEB_TOKEN, can: [run, read, answer], tenant: acme}
//	oidc:
//	  issuer: https://accounts.example.com
//	  audience: compose
//	  grants: [{group: finance, can: [read, approve]}]
package access

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/compose/compose/server"
	"github.com/compose/compose/server/oidc"
	"github.com/compose/compose/session"
)

// Options say what an access file is checked against.
type Options struct {
	// Specs are those that are served. If there are any, the file may name no other.
	Specs []string
	// SharedToken is the server's [server.Config.Token], if any. No principal may have the same.
	SharedToken string
}

// A File is a [server.Authenticator]. It is safe for concurrent use.
type File struct {
	path    string
	options Options

	reloading sync.Mutex
	rules     atomic.Pointer[rules]
}

// rules are what one reading of the file gave. They do not change.
type rules struct {
	holders []holder
	names   map[string]bool // of the principals, and the shared token's
	groups  map[string]bool // that a principal or a grant has

	issuerConfig *oidc.Config
	issuer       *oidc.Authenticator
}

// A holder is a principal with the digest of its token.
type holder struct {
	principal session.Principal
	digest    [sha256.Size]byte
}

// Load reads an access file, and the environment variables that it names. Its error is
// a spec.Problems with all the file's mistakes.
func Load(path string, options Options) (*File, error) {
	f := &File{path: path, options: options}
	if err := f.Reload(); err != nil {
		return nil, err
	}
	return f, nil
}

// Reload reads the file again. After an error the old rules stay. Otherwise call
// [server.Server.Reauthenticate] next, so that the new ones also bind the requests under way.
func (f *File) Reload() error {
	f.reloading.Lock()
	defer f.reloading.Unlock()

	next, err := readRules(f.path, f.options)
	if err != nil {
		return err
	}
	previous := f.rules.Load()
	if previous != nil && reflect.DeepEqual(previous.issuerConfig, next.issuerConfig) {
		next.issuer = previous.issuer // it has the keys already
	}
	f.rules.Store(next)
	return nil
}

// Authenticate returns the principal that has a request's token, or else the one that
// the issuer's token names.
func (f *File) Authenticate(r *http.Request) (session.Principal, error) {
	rules := f.rules.Load()
	if found := rules.holderOf(server.BearerToken(r)); found != nil {
		return found.principal, nil
	}
	if rules.issuer == nil {
		return session.Principal{}, server.ErrUnauthenticated
	}
	p, err := rules.issuer.Authenticate(r)
	if err != nil {
		return session.Principal{}, err
	}
	return rules.keepApart(p)
}

// holderOf compares a token with all of them, in a time that does not depend on the outcome.
func (r *rules) holderOf(token string) *holder {
	digest := sha256.Sum256([]byte(token))
	var found *holder
	for i := range r.holders {
		if subtle.ConstantTimeCompare(digest[:], r.holders[i].digest[:]) == 1 {
			found = &r.holders[i]
		}
	}
	return found
}

// keepApart keeps someone from the issuer from passing for a principal or a group of the
// file. A call's approvers are names and groups alike, so each is held against both.
func (r *rules) keepApart(p session.Principal) (session.Principal, error) {
	if r.names[p.Name] || r.groups[p.Name] {
		return session.Principal{}, fmt.Errorf("%w: its name %q is reserved on this server", server.ErrUnauthenticated, p.Name)
	}
	isOnlyAName := func(group string) bool { return r.names[group] && !r.groups[group] }
	p.Groups = slices.DeleteFunc(p.Groups, isOnlyAName)
	return p, nil
}
