package openapi

import (
	"errors"
	"maps"
	"slices"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/layers/openapi/internal/document"
	"github.com/compose/compose/layers/openapi/internal/style"
)

// A body says how the argument "body" is sent.
type body struct {
	contentType string
	encoding    document.Encoding
	fields      map[string]style.Style // of a form, where the document gives them
}

func (b *body) encode(value any) ([]byte, error) {
	switch b.encoding {
	case document.Form:
		return b.encodeForm(value)
	case document.Text:
		return []byte(schema.Text(value)), nil
	}
	return schema.Encode(value)
}

func (b *body) encodeForm(value any) ([]byte, error) {
	object, isObject := value.(map[string]any)
	if !isObject && value != nil {
		return nil, errors.New("the body of a form must be an object")
	}
	var pairs []style.Pair
	for _, name := range slices.Sorted(maps.Keys(object)) {
		s, isGiven := b.fields[name]
		if !isGiven { // a list repeats its name, and an object goes as JSON
			s = style.Style{Name: style.Form, Explode: true, JSON: schema.KindOf(object[name]) == "object"}
		}
		pairs = append(pairs, s.Pairs(name, object[name], style.EscapeURL)...)
	}
	return []byte(style.Join(pairs, "&", style.EscapeURL)), nil
}
