package expression

import (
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
	bounds *bounds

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
		elements = append(elements, list.element)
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
