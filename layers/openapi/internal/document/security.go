package document

import (
	"strings"

	"github.com/compose/compose/internal/yamltree"
	"github.com/compose/compose/layers/openapi/internal/tree"
)

// The prefixes of the usual schemes in the header Authorization.
const (
	Bearer = "Bearer "
	Basic  = "Basic "
)

// A Scheme is one way to present a secret.
type Scheme struct {
	Name string // the document's
	// Place is zero for a scheme that takes more than putting a secret somewhere.
	Place  Place
	Prefix string // goes before the secret
}

// Authorization is the place of most schemes.
var Authorization = Place{In: InHeader, Name: "Authorization"}

// Security lists the sets of schemes of which a request should present one. It is empty for
// an operation that takes no secret. isRequired is false if a request may also present none.
//
// Many documents never say what they require. Any of their schemes may then be presented,
// or a bearer token if they define none.
func (o *Operation) Security() (choices [][]Scheme, isRequired bool) {
	d := o.document
	if !d.statesSecurity {
		for _, defined := range tree.Entries(tree.Field(d.root, "components"), "securitySchemes") {
			choices = append(choices, []Scheme{d.scheme(defined.Key)})
		}
		if choices == nil {
			choices = [][]Scheme{{{Name: "bearer", Place: Authorization, Prefix: Bearer}}}
		}
		return choices, false
	}

	owner := o.node
	if tree.Field(owner, "security") == nil {
		owner = d.root
	}
	requirements := tree.Items(owner, "security")
	for _, requirement := range requirements {
		var together []Scheme
		for _, named := range requirement.Fields {
			together = append(together, d.scheme(named.Key))
		}
		if together != nil {
			choices = append(choices, together)
		}
	}
	return choices, len(choices) > 0 && len(choices) == len(requirements)
}

func (d *Document) scheme(name string) Scheme {
	defined := tree.Field(tree.Field(d.root, "components"), "securitySchemes")
	node, _ := d.follow(tree.Field(defined, name)) // a broken one has no place
	s := Scheme{Name: name}
	switch kind := tree.Text(node, "type"); {
	case kind == "oauth2", kind == "openIdConnect", isHTTPScheme(node, "bearer"):
		s.Place = Authorization
		s.Prefix = Bearer
	case isHTTPScheme(node, "basic"):
		s.Place = Authorization
		s.Prefix = Basic
	case kind == "apiKey":
		place := Place{In: tree.Text(node, "in"), Name: tree.Text(node, "name")}
		if place.Name != "" && place.In != InPath && styles[place.In] != nil {
			s.Place = place
		}
	}
	return s
}

func isHTTPScheme(node *yamltree.Node, name string) bool {
	return tree.Text(node, "type") == "http" && strings.EqualFold(tree.Text(node, "scheme"), name)
}
