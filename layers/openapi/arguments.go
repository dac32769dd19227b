package openapi

import (
	"fmt"
	"slices"
	"strings"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/internal/yamltree"
	"github.com/compose/compose/layers/internal/endpoint"
	"github.com/compose/compose/layers/openapi/internal/dialect"
	"github.com/compose/compose/layers/openapi/internal/document"
	"github.com/compose/compose/layers/openapi/internal/style"
)

// bodyArgument names the argument that is the request's body.
const bodyArgument = "body"

// ownHeaders are never arguments. OpenAPI says so of the first three, and the others
// belong to the connection or are set for each call.
var ownHeaders = []string{
	"accept", "content-type", "authorization",
	"host", "connection", "content-length", "transfer-encoding", "accept-encoding", "upgrade", "cookie", "idempotency-key",
}

// arguments returns those of an operation's tool, and tells the request where each goes.
func (m *maker) arguments(o *document.Operation, r *request) ([]dialect.Argument, error) {
	declared, err := o.Parameters()
	if err != nil {
		return nil, err
	}
	declared = r.path.complete(declared)
	declared = slices.DeleteFunc(declared, func(p document.Parameter) bool { return r.fillsItself(p.Place) })

	var arguments []dialect.Argument
	for i, name := range argumentNames(declared) {
		p := declared[i]
		if p.In == document.InHeader && !endpoint.IsHeaderName(p.Name) {
			return nil, fmt.Errorf("its parameter %q is not the name of a header", text.Line(p.Name, 80))
		}
		r.parameters = append(r.parameters, parameter{Place: p.Place, argument: name, style: p.Style})
		arguments = append(arguments, dialect.Argument{Name: name, Description: p.Description, Required: p.Required, Schema: p.Schema})
	}

	described, err := o.Body()
	if described == nil {
		return arguments, err
	}
	r.body = &body{contentType: described.ContentType, encoding: described.Encoding, fields: described.Fields}
	argument := dialect.Argument{Name: bodyArgument, Description: described.Description, Required: described.Required, Schema: described.Schema}
	return append(arguments, argument), err
}

// fillsItself reports whether a place gets its value from somewhere other than an argument.
func (r *request) fillsItself(place document.Place) bool {
	key := place.Key()
	switch {
	case r.service.given[key], r.scheme != nil && r.scheme.Place.Key() == key:
		return true
	case place.In == document.InQuery:
		return r.path.query.Has(place.Name)
	}
	return place.In == document.InHeader && slices.Contains(ownHeaders, key.Name)
}

// argumentNames gives each parameter its own name. If the body or an earlier parameter has
// that, in any case, its place goes before it, as in query_id.
func argumentNames(parameters []document.Parameter) []string {
	names := make([]string, len(parameters))
	taken := map[string]bool{bodyArgument: true}
	for i, p := range parameters {
		if !taken[strings.ToLower(p.Name)] {
			names[i] = p.Name
			taken[strings.ToLower(p.Name)] = true
		}
	}
	for i, p := range parameters {
		if names[i] != "" {
			continue
		}
		names[i] = p.Name
		for taken[strings.ToLower(names[i])] {
			names[i] = p.In + "_" + names[i]
		}
		taken[strings.ToLower(names[i])] = true
	}
	return names
}

// complete makes an operation's parameters agree with its path. It drops those in the
// path that have no placeholder, and adds a text for each placeholder that has none.
func (p *pathTemplate) complete(declared []document.Parameter) []document.Parameter {
	names := p.names()
	declared = slices.DeleteFunc(declared, func(d document.Parameter) bool {
		return d.In == document.InPath && !slices.Contains(names, d.Name)
	})
	for _, name := range slices.Backward(names) {
		place := document.Place{In: document.InPath, Name: name}
		if slices.ContainsFunc(declared, func(d document.Parameter) bool { return d.Place == place }) {
			continue
		}
		anyText, _ := yamltree.FromGo(map[string]string{"type": "string"})
		declared = slices.Insert(declared, 0, document.Parameter{Place: place, Required: true, Schema: anyText, Style: style.Style{Name: style.Simple}})
	}
	return declared
}
