package document

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/internal/yamltree"
	"github.com/compose/compose/layers/openapi/internal/style"
	"github.com/compose/compose/layers/openapi/internal/tree"
)

// The parts of a request in which a parameter can be.
const (
	InPath   = "path"
	InQuery  = "query"
	InHeader = "header"
	InCookie = "cookie"
)

var (
	places = []string{InPath, InQuery, InHeader, InCookie}
	// styles lists those that each place takes. The first is its default.
	styles = map[string][]string{
		InPath:   {style.Simple, style.Label, style.Matrix},
		InQuery:  {style.Form, style.SpaceDelimited, style.PipeDelimited, style.DeepObject},
		InHeader: {style.Simple},
		InCookie: {style.Form},
	}
)

// A Place is a name in one part of a request.
type Place struct{ In, Name string }

// Key returns a value that is the same for two spellings of one place.
func (p Place) Key() Place {
	if p.In == InHeader {
		p.Name = strings.ToLower(p.Name)
	}
	return p
}

// A Parameter is one value of a request, outside its body.
type Parameter struct {
	Place
	Description string
	Required    bool
	Schema      *yamltree.Node // nil takes any value
	Style       style.Style
}

// Parameters returns those of the operation and of its path: first the ones in the path,
// then those in the query, the headers and the cookies.
func (o *Operation) Parameters() ([]Parameter, error) {
	var all []Parameter
	index := map[Place]int{}
	for _, node := range slices.Concat(tree.Items(o.pathItem, "parameters"), tree.Items(o.node, "parameters")) {
		p, err := o.document.parameter(node)
		if err != nil {
			return nil, err
		}
		if i, isOverride := index[p.Key()]; isOverride {
			all[i] = p
			continue
		}
		index[p.Key()] = len(all)
		all = append(all, p)
	}
	slices.SortStableFunc(all, func(a, b Parameter) int { return slices.Index(places, a.In) - slices.Index(places, b.In) })
	return all, nil
}

func (d *Document) parameter(written *yamltree.Node) (Parameter, error) {
	node, err := d.follow(written)
	if err != nil {
		return Parameter{}, err
	}
	p := Parameter{
		Place:       Place{In: tree.Text(node, "in"), Name: tree.Text(node, "name")},
		Description: cmp.Or(tree.Text(written, "description"), tree.Text(node, "description")),
		Schema:      tree.Field(node, "schema"),
	}
	p.Required = p.In == InPath || tree.IsTrue(node, "required")
	if p.Name == "" {
		return p, errors.New("a parameter has no name")
	}
	if styles[p.In] == nil {
		return p, fmt.Errorf("the parameter %q is in %q%s", text.Line(p.Name, 80), text.Line(p.In, 20), text.Hint(p.In, places))
	}

	p.Style, err = styleOf(node, p.In)
	if err != nil {
		return p, fmt.Errorf("the parameter %q %w", text.Line(p.Name, 80), err)
	}
	if content := tree.Entries(node, "content"); len(content) > 0 {
		p.Schema = tree.Field(content[0].Value, "schema")
		p.Style = style.Style{Name: styles[p.In][0], JSON: isJSON(mediaType(content[0].Key))}
	}
	return p, nil
}

// styleOf reads the keys "style" and "explode".
func styleOf(node *yamltree.Node, in string) (style.Style, error) {
	s := style.Style{Name: cmp.Or(tree.Text(node, "style"), styles[in][0])}
	if !slices.Contains(styles[in], s.Name) {
		return s, fmt.Errorf("has the style %q, which a %s does not take", text.Line(s.Name, 20), in)
	}
	s.Explode = s.Name == style.Form
	if tree.Field(node, "explode") != nil {
		s.Explode = tree.IsTrue(node, "explode")
	}
	return s, nil
}
