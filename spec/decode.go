package spec

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/internal/yamltree"
)

// findings is what reading one spec has turned up.
type findings struct {
	problems Problems
	secrets  []secretValue

	variablesRead []string // their names, whether or not they are set
}

// A decoder fills Go values from a tree. The Go type decides how a scalar
// reads, and a mistake is noted without stopping the rest.
type decoder struct {
	*findings
	options  *options
	inputs   map[string]Schema
	verbatim bool // the tree is data, in which nothing is a reference

	places map[any]place   // by pointer to the value that was filled
	unset  map[string]bool // the paths that rest on an unset variable
	broken bool            // some value is missing or unusable

	variables map[*yamltree.Node][]usedVariable // by the value that they stand in
}

func newDecoder(f *findings, o *options, inputs map[string]Schema) *decoder {
	return &decoder{findings: f, options: o, inputs: inputs, places: map[any]place{}, unset: map[string]bool{}}
}

func (d *decoder) errorf(p place, format string, args ...any) {
	if !d.unset[p.path] {
		d.broken = true
		d.problems = append(d.problems, Problem{Place: p.public(), Message: fmt.Sprintf(format, args...)})
	}
}

func (d *decoder) warnf(p place, format string, args ...any) {
	d.problems = append(d.problems, Problem{Place: p.public(), Message: fmt.Sprintf(format, args...), Warning: true})
}

func (d *decoder) decode(p place, v reflect.Value, r rules) {
	d.places[v.Addr().Interface()] = p
	switch target := v.Addr().Interface().(type) {
	case *json.RawMessage:
		*target = d.json(p, r)
		return
	case *Layer:
		d.layer(p, target)
		return
	}
	kind := v.Kind()
	// A null leaves a value as it is. A struct still gets its fields' defaults.
	if p.node.Kind == yamltree.Null && kind != reflect.Struct {
		return
	}
	switch {
	case v.Type() == reflect.TypeFor[Schema]():
		v.SetBytes(d.schema(p, r))
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.decode(p, v.Elem(), r)
	case kind == reflect.Interface:
		v.Set(reflect.ValueOf(d.untyped(p, r)))
	case isScalar(v.Type()):
		if d.expect(p, yamltree.Scalar) {
			d.scalar(p, v, r)
		}
	case kind == reflect.Struct:
		d.structure(p, v, "")
	case kind == reflect.Slice:
		d.slice(p, v, r)
	case kind == reflect.Map:
		d.mapping(p, v, r)
	default:
		d.errorf(p, "a config cannot hold a Go %s", v.Type())
	}
}

func (d *decoder) expect(p place, kind yamltree.Kind) bool {
	if p.node.Kind == kind {
		return true
	}
	hint := ""
	if kind == yamltree.Scalar {
		hint = `; put text that contains ": " or starts with [ or { in quotes`
	} else if strings.Contains(p.node.Text, ":\u00a0") {
		hint = "; a no-break space follows its key, and YAML needs an ordinary space"
	}
	d.errorf(p, "expected %s, found %s%s", kind, p.node.Kind, hint)
	return false
}

// structure fills a struct, all but the field with the key skip, whose value it returns.
func (d *decoder) structure(p place, v reflect.Value, skip string) *yamltree.Node {
	if p.node.Kind != yamltree.Null && !d.expect(p, yamltree.Map) {
		return nil
	}
	fields := fieldsOf(v.Type())
	written := d.match(p, fields)
	for _, f := range fields {
		if f.key == skip {
			continue
		}
		target := v.FieldByIndex(f.index)
		at, isWritten := written[f.key]
		// A null counts as left out, except in raw JSON, where it is a value.
		hasValue := isWritten && (at.node.Kind != yamltree.Null || f.typ == reflect.TypeFor[json.RawMessage]())
		switch {
		case hasValue && f.partial:
			wasBroken := d.broken
			d.decode(at, target, f.rules)
			d.broken = wasBroken
		case hasValue:
			d.decode(at, target, f.rules)
		case f.required:
			d.errorf(p, "the key %q is required", f.key)
		case isWritten && f.notEmpty:
			d.errorf(at, "this key has no value; give it one, or remove it")
		default:
			d.omitted(p.at(f.key), target, f)
		}
	}
	return written[skip].node
}

// omitted gives a field that was left out its default, and a place for errors about it.
func (d *decoder) omitted(at place, target reflect.Value, f field) {
	at.absent = at.node == nil
	at.node = new(yamltree.Node)
	if f.fallback != "" {
		at.node = &yamltree.Node{Kind: yamltree.Scalar, Text: f.fallback, Plain: true}
	}
	d.places[target.Addr().Interface()] = at
	hasFields := target.Kind() == reflect.Struct && !isScalar(f.typ) // which may have defaults
	if f.fallback != "" || hasFields {
		d.decode(at, target, f.rules)
	}
}

// match pairs a mapping's keys with fields. A misspelt key is reported and then
// read as what was meant, so that it causes no further errors.
func (d *decoder) match(p place, fields []field) map[string]place {
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = f.key
	}
	written := map[string]place{}
	for i, f := range p.node.Fields {
		at := p.child(f, false)
		key := f.Key
		if strings.HasPrefix(key, "x-") {
			continue
		}
		if !slices.Contains(keys, key) {
			meant, hint := guessKey(key, keys, fields)
			if meant == "" && followsComma(p.node, i) {
				hint = "; inside { } a comma ends a value, so put text that has one in quotes"
			}
			d.problems = append(d.problems, Problem{Place: at.public(), Message: "unknown key" + hint})
			key = meant
			if p.node.Field(key).Value != nil {
				continue
			}
		}
		written[key] = at
	}
	return written
}

// followsComma reports whether a mapping's key at an index looks like the rest of
// the text before it, as "world" does in {description: Hello, world}.
func followsComma(mapping *yamltree.Node, index int) bool {
	if index == 0 {
		return false
	}
	before := mapping.Fields[index-1].Value
	field := mapping.Fields[index]
	isSameLine := field.Pos.Line > 0 && before.Pos.Line == field.Pos.Line
	return isSameLine && field.Value.Kind == yamltree.Null && (before.Plain || before.Kind == yamltree.Null)
}

// guessKey returns the key that an unknown one probably stands for, or "", and the
// end of a message about it. The keys are those of the fields.
func guessKey(unknown string, keys []string, fields []field) (meant, hint string) {
	word := unknown
	for _, f := range fields {
		if slices.Contains(f.mistaken, unknown) {
			word = f.key
		}
	}
	hint = text.Hint(word, keys)
	for _, f := range fields {
		if advice, ok := strings.CutPrefix(f.advice, unknown+": "); ok {
			hint = "; " + advice
		}
	}
	if strings.Contains(unknown, "\u00a0") {
		hint = "; it contains a no-break space, and YAML needs ordinary spaces"
	}
	return text.Closest(word, keys), hint
}

// layer leaves the config as a tree, to be read once its type is known.
func (d *decoder) layer(p place, l *Layer) {
	config := d.structure(p, reflect.ValueOf(l).Elem(), "config")
	if written := p.at("type"); l.Type == "" && written.node != nil && written.node.Kind == yamltree.Scalar {
		d.errorf(written, "the type is empty")
	}
	l.place = p
	if config != nil {
		l.Config = config
	}
}

func (d *decoder) slice(p place, v reflect.Value, r rules) {
	if r.oneOrMany && p.node.Kind == yamltree.Scalar {
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		d.decode(p, v.Index(0), r)
	} else if d.expect(p, yamltree.List) {
		v.Set(reflect.MakeSlice(v.Type(), len(p.node.Items), len(p.node.Items)))
		for i := range p.node.Items {
			item := p.at(strconv.Itoa(i))
			d.decode(item, v.Index(i), r)
			if item.node.Kind == yamltree.Null && isScalar(v.Type().Elem()) {
				d.errorf(item, "this item is empty; if it is the text null or ~, put it in quotes")
			}
		}
	}
}

func (d *decoder) mapping(p place, v reflect.Value, r rules) {
	if !d.expect(p, yamltree.Map) {
		return
	}
	v.Set(reflect.MakeMap(v.Type()))
	for _, f := range p.node.Fields {
		value := reflect.New(v.Type().Elem()).Elem()
		r.key = f.Key
		d.decode(p.child(f, false), value, r)
		v.SetMapIndex(reflect.ValueOf(f.Key).Convert(v.Type().Key()), value)
	}
}

// untyped reads a JSON value. Where references may stand, its strings are Templates.
func (d *decoder) untyped(p place, r rules) any {
	switch p.node.Kind {
	case yamltree.List:
		var list []any
		d.slice(p, reflect.ValueOf(&list).Elem(), r)
		return list
	case yamltree.Map:
		var object map[string]any
		d.mapping(p, reflect.ValueOf(&object).Elem(), r)
		return object
	}
	if literal := yamltree.Literal(p.node.Text, p.node.Plain); len(r.refs) > 0 && literal == any(p.node.Text) {
		return d.substitute(p, p.node.Text, r)
	}
	return d.literal(p, p.node, r)
}

func (d *decoder) json(p place, r rules) json.RawMessage {
	return p.node.AppendJSON(nil, func(n *yamltree.Node) any {
		at := p
		if n.Pos.Line > 0 {
			at.pos = n.Pos
		}
		return d.literal(at, n, r)
	})
}

// literal reads a scalar of which no type is asked.
func (d *decoder) literal(p place, n *yamltree.Node, r rules) any {
	return yamltree.Literal(d.text(p, n.Text, r), n.Plain)
}

// text expands a scalar in which only variables may stand.
func (d *decoder) text(p place, source string, r rules) string {
	if d.verbatim || r.verbatim || !strings.Contains(source, "${") {
		return source
	}
	takesCredential := r.takesCredential()
	r.refs = nil
	if takesCredential {
		r.refs = []string{credentialScope}
	}
	return d.substitute(p, source, r).Expand(keepCredential)
}
