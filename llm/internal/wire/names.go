package wire

import (
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

const longestName = 64

// A renaming gives the properties of one tool names that every host takes. Nil
// changes nothing.
type renaming struct {
	safe     map[string]string // by the schema's name
	original map[string]string // by the safe name
	root     *shape
}

// A shape says which keys of a value are properties. The keys of a free-form
// object are data, and are never renamed.
type shape struct {
	properties map[string]*shape
	inner      []*shape // of items, and of the values of other keys
	also       []*shape // further schemas of the same value
}

// newRenaming returns nil if all names in the schema are safe.
func newRenaming(schema json.RawMessage) *renaming {
	reader := shapeReader{root: gjson.ParseBytes(schema), refs: map[string]*shape{}, names: map[string]bool{}}
	r := &renaming{safe: map[string]string{}, original: map[string]string{}, root: reader.read(reader.root)}
	for _, name := range slices.Sorted(maps.Keys(reader.names)) {
		if name != "" && len(name) <= longestName && Alphanumeric(name, "_.-") {
			continue
		}
		stem := safeStem(name)
		safe := stem
		for n := 2; reader.names[safe]; n++ {
			safe = stem + "_" + strconv.Itoa(n)
		}
		reader.names[safe] = true
		r.safe[name] = safe
		r.original[safe] = name
	}
	if len(r.safe) == 0 {
		return nil
	}
	return r
}

// safeStem keeps what it can of a name, and leaves room for a number.
func safeStem(name string) string {
	words := strings.FieldsFunc(name, func(r rune) bool { return !Alphanumeric(string(r), "_.-") })
	stem := strings.Join(words, "_")
	if stem == "" {
		return "field"
	}
	return stem[:min(len(stem), longestName-8)]
}

type shapeReader struct {
	root  gjson.Result
	refs  map[string]*shape
	names map[string]bool // of all properties
}

func (r *shapeReader) read(schema gjson.Result) *shape {
	s := &shape{properties: map[string]*shape{}}
	if !schema.IsObject() {
		return s
	}
	for key, v := range schema.ForEach {
		switch {
		case key.Str == "properties" && v.IsObject():
			for name, property := range v.ForEach {
				r.names[name.Str] = true
				s.properties[name.Str] = r.read(property)
			}
		case key.Str == "$ref":
			s.also = append(s.also, r.reference(v.Str))
		case slices.Contains(sameValue, key.Str):
			s.also = append(s.also, r.readAll(v.Array())...)
		case slices.Contains(innerValues, key.Str), key.Str == "additionalItems":
			s.inner = append(s.inner, r.readAll(v.Array())...)
		case key.Str == "patternProperties":
			s.inner = append(s.inner, r.readAll(v.Get("@values").Array())...)
		case key.Str == "dependentSchemas":
			s.also = append(s.also, r.readAll(v.Get("@values").Array())...)
		case slices.Contains(schemaMaps, key.Str):
			r.readAll(v.Get("@values").Array()) // the host checks their names, used or not
		}
	}
	return s
}

func (r *shapeReader) readAll(schemas []gjson.Result) []*shape {
	var shapes []*shape
	for _, schema := range schemas {
		shapes = append(shapes, r.read(schema))
	}
	return shapes
}

func (r *shapeReader) reference(ref string) *shape {
	if r.refs[ref] == nil {
		s := new(shape)
		r.refs[ref] = s // before it is read, since it may refer to itself
		*s = *r.read(resolve(r.root, ref))
	}
	return r.refs[ref]
}

// offered returns the name under which a property is offered.
func (r *renaming) offered(name string) string {
	if r == nil || r.safe[name] == "" {
		return name
	}
	return r.safe[name]
}

// pointer returns a reference whose steps through properties have their new names.
func (r *renaming) pointer(ref string) string {
	if r == nil {
		return ref
	}
	steps := strings.Split(ref, "/")
	for i := 1; i < len(steps); i++ {
		safe := r.safe[unescapeStep(steps[i])]
		if steps[i-1] == "properties" && safe != "" {
			steps[i] = safe
		}
	}
	return strings.Join(steps, "/")
}

func unescapeStep(step string) string {
	if unescaped, err := url.PathUnescape(step); err == nil {
		step = unescaped
	}
	return strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~")
}

// apply returns a call's arguments with the names that were offered.
func (r *renaming) apply(args json.RawMessage) json.RawMessage { return r.rewrite(args, false) }

// restore returns a call's arguments with the names of the schema.
func (r *renaming) restore(args json.RawMessage) json.RawMessage { return r.rewrite(args, true) }

func (r *renaming) rewrite(args json.RawMessage, restoring bool) json.RawMessage {
	if r == nil || !json.Valid(args) {
		return args
	}
	w := argumentWriter{renaming: r, restoring: restoring}
	w.value(gjson.ParseBytes(args), []*shape{r.root}, 0)
	return w.b
}

type argumentWriter struct {
	jsonWriter
	*renaming
	restoring bool
}

// deepestRenamed bounds the work on arguments, which are scanned once a level.
const deepestRenamed = 64

func (w *argumentWriter) value(v gjson.Result, shapes []*shape, depth int) {
	if v.Type != gjson.JSON || len(shapes) == 0 || depth > deepestRenamed {
		w.raw(v.Raw)
		return
	}
	shapes = withAlso(shapes)
	var inner []*shape
	for _, s := range shapes {
		inner = append(inner, s.inner...)
	}

	if v.IsArray() {
		w.raw("[")
		for _, item := range v.ForEach {
			w.b = Comma(w.b)
			w.value(item, inner, depth+1)
		}
		w.raw("]")
		return
	}
	w.raw("{")
	for key, member := range v.ForEach {
		name, declared := w.property(key.Str, shapes)
		if declared == nil {
			declared = inner
		}
		w.key(name)
		w.value(member, declared, depth+1)
	}
	w.raw("}")
}

// property returns the name to write for a key, and its shapes if it is a property.
func (w *argumentWriter) property(key string, shapes []*shape) (string, []*shape) {
	name := key
	if original, renamed := w.original[key]; renamed && w.restoring {
		name = original
	}
	var declared []*shape
	for _, s := range shapes {
		if s.properties[name] != nil {
			declared = append(declared, s.properties[name])
		}
	}
	switch {
	case declared == nil:
		return key, nil
	case w.restoring:
		return name, declared
	}
	return w.offered(name), declared
}

// withAlso returns the shapes with all others that describe the same value.
func withAlso(shapes []*shape) []*shape {
	all := slices.Clone(shapes)
	for i := 0; i < len(all); i++ {
		for _, s := range all[i].also {
			if !slices.Contains(all, s) {
				all = append(all, s)
			}
		}
	}
	return all
}
