package expression

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/compose/compose/internal/text"
)

// CheckAgainst is [Value.Check] for a value that must be of type want, such as
// [Bool], ListOf(Any) or a tool's parameters. It also reports where the value is
// sure not to fit, with keys that lead to a member which is written in the value.
//
// A key that is written in the value and that want does not list is a mistake,
// as reading it would be. An object that comes from elsewhere may have more keys,
// unless the schema forbids them.
func (v *Value) CheckAgainst(scope, want *Type) (*Type, []Problem) {
	got, problems := v.Check(scope)
	f := &fitter{root: v, done: map[[2]*Type][]mismatch{}}
	for _, m := range f.fit(got, want) {
		keys := v.writtenKeys(m.path)
		problems = append(problems, Problem{Keys: keys, InKey: m.inKey && len(keys) == len(m.path), Message: m.String()})
	}
	return got, problems
}

// Fits reports where a value of type got is sure not to be of type want. It is
// for a value that is not written out, such as a step's result, so the problems
// have no keys, and their messages name the member.
func Fits(got, want *Type) []Problem {
	var problems []Problem
	f := &fitter{done: map[[2]*Type][]mismatch{}}
	for _, m := range f.fit(got, want) {
		problems = append(problems, Problem{Message: m.String()})
	}
	return problems
}

// writtenKeys returns as much of a path as leads through the value as written.
func (v *Value) writtenKeys(path []string) []string {
	for _, key := range path {
		next := v.members[key]
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(v.items) {
			next = v.items[i]
		}
		if next == nil {
			break
		}
		v = next
	}
	return v.keys
}

// A mismatch is a place at which a value does not fit.
type mismatch struct {
	path  []string
	inKey bool
	// complaint follows the name of the member, or that of its object if inKey is set.
	complaint string
}

// everyItem stands in a path for the items of a list that is not written out.
const everyItem = "*"

func (m mismatch) String() string {
	path := m.path
	if m.inKey {
		path = path[:len(path)-1]
	}
	return cmp.Or(strings.Join(path, "."), "the value") + " " + m.complaint
}

func complain(format string, args ...any) []mismatch {
	return []mismatch{{complaint: fmt.Sprintf(format, args...)}}
}

func within(key string, found []mismatch) []mismatch {
	moved := slices.Clone(found)
	for i := range moved {
		moved[i].path = append([]string{key}, moved[i].path...)
	}
	return moved
}

// maxMismatches bounds the problems of one value. A type that uses another many
// times would multiply them.
const maxMismatches = 100

// A fitter compares types, each pair once.
type fitter struct {
	root *Value // the value that is checked, or nil
	done map[[2]*Type][]mismatch
}

// fit returns nothing if some alternative of got may fit some alternative of want.
func (f *fitter) fit(got, want *Type) []mismatch {
	pair := [2]*Type{got, want}
	found, ok := f.done[pair]
	if !ok {
		f.done[pair] = nil // a type that contains itself fits where it recurs
		found = f.fitAlternatives(got, want)
		found = found[:min(len(found), maxMismatches)]
		f.done[pair] = found
	}
	return found
}

func (f *fitter) fitAlternatives(got, want *Type) []mismatch {
	if got.kinds() == anyKind || want.kinds() == anyKind {
		return nil
	}
	hint := nilHint(got.kinds(), want.kinds())
	if got.kinds() != nullKind { // that both may be null does not make a string fit a number
		got = got.only(anyKind &^ nullKind)
	}
	if got.kinds()&want.kinds() == 0 {
		return complain("must be %s, not %s%s", want, got, hint)
	}

	var fewest []mismatch
	for _, g := range got.alternatives() {
		options := want.only(g.kind).alternatives()
		if outsideEnum(g.value, options) {
			if fewest == nil {
				fewest = complain("cannot be %s%s", show(g.value), enumHint(g.value, options))
			}
			continue
		}
		for _, w := range options {
			found := f.fitSameKind(g, w)
			if len(found) == 0 {
				return nil
			}
			if fewest == nil || len(found) < len(fewest) {
				fewest = found
			}
		}
	}
	return fewest
}

// fitSameKind compares two types that are not unions.
func (f *fitter) fitSameKind(got, want *Type) []mismatch {
	switch {
	case got.kind == objectKind:
		return f.fitObject(got, want)
	case got.kind == listKind:
		return f.fitList(got, want)
	case got.value == nil:
		return nil
	case !want.allows(got.value):
		return complain("cannot be %s", show(got.value))
	}

	switch value := got.value.(type) {
	case string:
		return want.checkBounds(fromInt(length(value)))
	case json.Number:
		if d, err := toDecimal(value); err == nil && want.whole && !d.IsInteger() {
			return complain("must be a whole number, not %s", value)
		}
		return want.checkBounds(value)
	}
	return nil
}

// allows reports whether a type of the value's kind is not another known value.
func (t *Type) allows(value any) bool {
	if t.value == nil {
		return true
	}
	same, err := new(evaluator).equal(t.value, value, 0)
	return same || err != nil
}

// outsideEnum reports whether the options are an enum that lacks a known value.
func outsideEnum(value any, options []*Type) bool {
	return value != nil &&
		slices.ContainsFunc(options, func(option *Type) bool { return option.inEnum }) &&
		!slices.ContainsFunc(options, func(option *Type) bool { return option.allows(value) })
}

func enumHint(value any, options []*Type) string {
	var names []string
	for _, option := range options {
		if option.value != nil {
			names = append(names, fmt.Sprint(option.value))
		}
	}
	if word, ok := value.(string); ok {
		return text.Hint(word, names)
	}
	return "; expected one of: " + text.Line(strings.Join(names, ", "), 400)
}

// checkBounds holds a number, or a length, to the type's bounds.
func (t *Type) checkBounds(n json.Number) []mismatch {
	for _, b := range t.bounds {
		if order, err := compareNumbers(n, b.limit); err == nil && !b.holds(order) {
			return complain("must "+b.phrase+", not %s", b.limit, n)
		}
	}
	return nil
}

func (f *fitter) fitList(got, want *Type) []mismatch {
	if got.items == nil {
		return within(everyItem, f.fit(got.element, want.element))
	}
	found := want.checkBounds(fromInt(len(got.items)))
	for i, item := range got.items {
		found = append(found, within(strconv.Itoa(i), f.fit(item, want.element))...)
	}
	return found
}

func (f *fitter) fitObject(got, want *Type) []mismatch {
	var found []mismatch
	var absent []string
	for _, name := range sortedKeys(want.fields) {
		if _, ok := got.fields[name]; !ok {
			absent = append(absent, name)
		}
	}

	isWritten := f.root != nil && got.writtenIn == f.root
	misspelled := map[string]bool{}
	for _, name := range got.readableFields() {
		field := got.fields[name]
		wanted := want.field(name)
		switch {
		case wanted != nil:
			found = append(found, within(name, f.fit(field.Type, wanted))...)
		case isWritten || want.closed && !field.Optional:
			complaint := fmt.Sprintf("has the unknown key %q%s", name, text.Hint(name, want.readableFields()))
			found = append(found, mismatch{path: []string{name}, inKey: true, complaint: complaint})
			misspelled[text.Closest(name, absent)] = true
		}
	}

	for _, name := range absent {
		if got.closed && !want.fields[name].Optional && !misspelled[name] {
			found = append(found, complain("lacks the required key %q", name)...)
		}
	}
	return found
}
