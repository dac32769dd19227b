package expression

import (
	"encoding/json"
	"fmt"
	"slices"
)

// A Type is what is known of a value before the flow runs. It never changes, and
// a nil *Type is [Any].
type Type struct {
	// kind is a single kind, or anyKind, or 0 for a union of members. A union of
	// none is the type of an empty list's items.
	kind    kind
	members []*Type

	// A string, a number or a boolean may be one known value.
	value  any
	inEnum bool // a schema's enum or const gave the value

	whole  bool    // a number has no fraction
	bounds []bound // of a number, or of the length of a string or a list

	// A list.
	element *Type
	items   []*Type // of each item, if the list was written out

	// An object.
	fields    map[string]Field
	rest      *Type  // of the fields that are not listed, or nil if reading one is a mistake
	closed    bool   // it never has a field that is not listed
	noun      string // what a message calls a field
	writtenIn *Value // the outermost value in which the object was written out
}

// A Field is a member of an object's type.
type Field struct {
	Type     *Type
	Optional bool // it may be absent
	// Unreadable, if it is not empty, is the whole message for an expression that
	// reads the field. It is for what exists, but cannot be read at this place.
	Unreadable string
}

// The types that have no parts. Nothing done with a value of type Any is a mistake.
var (
	Any    = &Type{kind: anyKind}
	Null   = &Type{kind: nullKind}
	String = &Type{kind: stringKind}
	Bool   = &Type{kind: boolKind}
	Number = &Type{kind: numberKind}

	dateType     = &Type{kind: dateKind}
	durationType = &Type{kind: durationKind}
	zoneType     = &Type{kind: zoneKind}
)

// ListOf is the type of a list with the given items.
func ListOf(element *Type) *Type { return &Type{kind: listKind, element: orAny(element)} }

// MapOf is the type of an object that may have any key, with the given values.
func MapOf(value *Type) *Type { return &Type{kind: objectKind, rest: orAny(value)} }

// Object is the type of an object that has the given fields and no others. The
// noun is what a message calls one, as in `unknown step "x"`; "" means "field".
// The type keeps the map, which must not change while the type is in use.
func Object(noun string, fields map[string]Field) *Type {
	return &Type{kind: objectKind, fields: fields, closed: true, noun: noun}
}

// Union is the type of a value that has one of the given types. What is done
// with such a value is a mistake only if it is one for all of them.
func Union(types ...*Type) *Type {
	if len(types) == 1 {
		return orAny(types[0])
	}
	return &Type{members: slices.Clone(types)}
}

// Nullable is the type of a value that has type t or is null.
func Nullable(t *Type) *Type { return Union(t, Null) }

// Element returns the type of a list's items. For what is not a list it is [Any].
func (t *Type) Element() *Type {
	var elements []*Type
	for _, list := range t.only(listKind).alternatives() {
		elements = append(elements, orAny(list.element))
	}
	if len(elements) == 0 {
		return Any
	}
	return Union(elements...)
}

// String describes the type for a message, as in "a string or null".
func (t *Type) String() string { return t.kinds().String() }

func orAny(t *Type) *Type {
	if t == nil {
		return Any
	}
	return t
}

// alternatives lists the types of which t is the union, none of them a union.
// Unions are flattened only here, because a schema may refer to itself.
func (t *Type) alternatives() []*Type {
	t = orAny(t)
	if t.kind != 0 {
		return []*Type{t}
	}
	var found []*Type
	seen := map[*Type]bool{}
	var visit func(t *Type)
	visit = func(t *Type) {
		if seen[t] {
			return
		}
		seen[t] = true
		if t.kind != 0 {
			found = append(found, t)
		}
		for _, member := range t.members {
			visit(orAny(member))
		}
	}
	visit(t)
	return found
}

// kinds returns the kinds that a value of the type can have. A type that has no
// values, such as that of an empty list's items, suits every use.
func (t *Type) kinds() kind {
	var all kind
	for _, alternative := range t.alternatives() {
		all |= alternative.kind
	}
	if all == 0 {
		return anyKind
	}
	return all
}

// only narrows a type to its alternatives of the given kinds.
func (t *Type) only(k kind) *Type {
	var kept []*Type
	for _, alternative := range t.alternatives() {
		if alternative.kind&k != 0 {
			kept = append(kept, alternative)
		}
	}
	return Union(kept...)
}

// literal is the type of one string, number or boolean, or of null.
func literal(value any) *Type {
	if kindOf(value) == 0 {
		return Any
	}
	return &Type{kind: kindOf(value), value: value}
}

func enumValue(value any) *Type {
	return &Type{kind: kindOf(value), value: value, inEnum: true}
}

func listOfItems(items []*Type) *Type {
	return &Type{kind: listKind, element: Union(items...), items: append([]*Type{}, items...)}
}

// member lists the types that reading a key can give, one for each alternative
// of t that has the key.
func (t *Type) member(key *Type) []*Type {
	var found []*Type
	for _, target := range t.alternatives() {
		if !canIndex(target.kind, key.kinds()) {
			continue
		}
		switch target.kind {
		case anyKind:
			found = append(found, Any)
		case stringKind:
			found = append(found, String)
		case listKind:
			found = append(found, target.item(key.value))
		case objectKind:
			if field := target.field(key.value); field != nil && target.takesKey(key.kinds()) {
				found = append(found, field)
			}
		}
	}
	return found
}

// takesKey reports whether a key of one of the given kinds can name a field of an
// object. A number or a boolean can name only one such as "1" or "true".
func (t *Type) takesKey(key kind) bool {
	if key&stringKind != 0 || t.rest != nil {
		return true
	}
	return slices.ContainsFunc(t.readableFields(), func(name string) bool { return json.Valid([]byte(name)) })
}

// item returns the type of a list's item. The index is nil if it is not known.
func (t *Type) item(index any) *Type {
	if number, ok := index.(json.Number); ok {
		if i, err := toInt(number); err == nil && i >= 0 && i < len(t.items) {
			return t.items[i]
		}
	}
	return t.element
}

// field returns the type of an object's field, or nil if it cannot be read. The
// key is nil if it is not known.
func (t *Type) field(key any) *Type {
	if key == nil {
		return t.anyField()
	}
	field, isListed := t.fields[fmt.Sprint(key)]
	switch {
	case !isListed:
		return t.rest
	case field.Unreadable != "":
		return nil
	}
	return orAny(field.Type)
}

// anyField returns the type that an object's values have.
func (t *Type) anyField() *Type {
	var values []*Type
	for _, object := range t.only(objectKind).alternatives() {
		if object.kind == anyKind {
			return Any
		}
		for _, name := range object.readableFields() {
			values = append(values, object.fields[name].Type)
		}
		if object.rest != nil {
			values = append(values, object.rest)
		}
	}
	return Union(values...)
}

func (t *Type) readableFields() []string {
	return slices.DeleteFunc(sortedKeys(t.fields), func(name string) bool { return t.fields[name].Unreadable != "" })
}

// exported is the type that a result has once its dates and the like have become
// strings. The copies made so far are in done, since a type may contain itself.
func (t *Type) exported(done map[*Type]*Type) *Type {
	switch {
	case t == nil || t.kind == anyKind:
		return t
	case t.kind&timeKinds != 0:
		return String
	case done[t] != nil:
		return done[t]
	}

	copied := new(*t)
	done[t] = copied
	each := func(types []*Type) []*Type {
		types = slices.Clone(types)
		for i := range types {
			types[i] = types[i].exported(done)
		}
		return types
	}
	copied.members = each(t.members)
	copied.items = each(t.items)
	copied.element = t.element.exported(done)
	copied.rest = t.rest.exported(done)
	copied.fields = map[string]Field{}
	for name, field := range t.fields {
		field.Type = field.Type.exported(done)
		copied.fields[name] = field
	}
	return copied
}
