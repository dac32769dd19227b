package openapi

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/internal/auth"
	"github.com/compose/compose/layers/openapi/internal/document"
)

// security decides how each operation's requests present the layer's credential.
type security struct {
	service       *service
	hasCredential bool
	isPlaced      bool // the spec says where the credential goes

	// These are about the operations so far.
	isSent bool
	unmet  string // says what the first one lacks that lacks anything
}

func newSecurity(b *compositor.Build, config *Config, s *service) *security {
	inHeaders := auth.Placed(b, &config.Headers)
	inQuery := auth.Placed(b, &config.Query)
	return &security{service: s, hasCredential: auth.Of(b) != nil, isPlaced: inHeaders || inQuery}
}

// schemeOf returns the scheme by which an operation sends the credential. It is nil if the
// operation needs none, or if the spec says where that goes.
func (s *security) schemeOf(o *document.Operation) (*document.Scheme, error) {
	if s.isPlaced {
		s.isSent = true
		return nil, nil
	}
	choices, isRequired := o.Security()
	isMet := !isRequired
	var candidates []document.Scheme
	for _, together := range choices {
		missing := s.missing(together)
		isMet = isMet || len(missing) == 0
		if len(missing) == 1 && missing[0].Place.Name != "" {
			candidates = append(candidates, missing[0])
		}
	}

	switch {
	case s.hasCredential && candidates != nil:
		s.isSent = true
		bearer := slices.IndexFunc(candidates, func(c document.Scheme) bool { return c.Prefix == document.Bearer })
		return &candidates[max(bearer, 0)], nil
	case isMet:
		return nil, nil
	case s.hasCredential:
		return nil, errors.New("it needs " + describe(s.missing(choices[0])) + ", which one credential cannot supply; give the rest in headers or query")
	case s.unmet == "":
		s.unmet = fmt.Sprintf("the operation %s needs %s", o, describe(s.missing(choices[0])))
	}
	return nil, nil
}

// missing returns the schemes that the spec does not satisfy by itself. One that has no
// known place is taken to be satisfied by a header Authorization.
func (s *security) missing(together []document.Scheme) []document.Scheme {
	var missing []document.Scheme
	for _, scheme := range together {
		place := cmp.Or(scheme.Place, document.Authorization)
		isRepeat := slices.ContainsFunc(missing, func(other document.Scheme) bool { return other.Place == scheme.Place })
		if !s.service.given[place.Key()] && !isRepeat {
			missing = append(missing, scheme)
		}
	}
	return missing
}

func describe(schemes []document.Scheme) string {
	var names []string
	for _, scheme := range schemes {
		name := fmt.Sprintf("the security scheme %q", text.Line(scheme.Name, 80))
		if scheme.Place.Name != "" {
			name += fmt.Sprintf(" (%s %s)", scheme.Place.In, text.Line(scheme.Place.Name, 80))
		}
		names = append(names, name)
	}
	return strings.Join(names, " and ")
}

// report warns once for all of a layer's operations.
func (s *security) report(b *compositor.Build) {
	if s.unmet != "" {
		b.Warnf(nil, "%s, and none is given; bind a credential layer, or put it in headers or query", s.unmet)
	}
	if s.hasCredential && !s.isSent {
		b.Warnf(nil, "no operation sends the layer's credential, since none lacks one; to send it anyway, put ${credential} in headers")
	}
}

// present returns a secret as a scheme has it. For Basic the secret is user:password.
func present(scheme *document.Scheme, secret string) string {
	if scheme.Prefix == document.Basic && strings.Contains(secret, ":") {
		secret = base64.StdEncoding.EncodeToString([]byte(secret))
	}
	return scheme.Prefix + secret
}
