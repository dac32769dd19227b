package endpoint

import (
	"maps"
	"net/url"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/layers/internal/auth"
	"github.com/compose/compose/spec"
)

// placeCredential makes the layer's credential a bearer token, if it has one and no
// header says where that goes. The arguments are those of [New].
func (e *Endpoint) placeCredential(b *compositor.Build, address *spec.Template, headers *map[string]spec.Template) {
	if auth.Placed(b, headers) || auth.Of(b) == nil {
		return
	}
	const advice = "and the layer's credential would go there too; remove one of them, or put ${credential} in another header"
	for name := range e.headers {
		if strings.EqualFold(name, "Authorization") {
			b.Errorf(headers, "the header Authorization is given, %s", advice)
		}
	}
	if sample, err := url.Parse(e.expand(anyValue)); err == nil && sample.User != nil {
		b.Errorf(address, "the URL's user and password go into the header Authorization, %s", advice)
	}
	all := map[string]spec.Template{"Authorization": "Bearer " + secret.CredentialMark}
	maps.Copy(all, e.headers)
	e.headers = all
}
