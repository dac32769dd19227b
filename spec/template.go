package spec

import (
	"iter"
	"slices"
	"strings"

	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/internal/schema"
)

// A Template is text with references, such as ${inputs.name}, that are filled
// in during a run. The tag `refs:"inputs,args"` on a config field says which
// scopes it may use. Variables of the environment are already in it.
type Template string

// A Ref is one reference in a [Template].
type Ref struct{ Scope, Name string }

func (r Ref) String() string { return "${" + r.Scope + "." + r.Name + "}" }

// Root returns the first part of a dotted name.
func (r Ref) Root() string {
	root, _, _ := strings.Cut(r.Name, ".")
	return root
}

// In returns the value that r names among the values of its scope. A dotted
// name descends into objects. What is missing is nil.
func (r Ref) In(values map[string]any) any {
	if value, ok := values[r.Name]; ok {
		return value
	}
	var value any = values
	for key := range strings.SplitSeq(r.Name, ".") {
		object, _ := value.(map[string]any)
		value = object[key]
	}
	return value
}

var (
	scopes    = []string{"env", "inputs", "args", "context", "call", "caller"}
	reference = lazy.Regexp(`\$\$\{|\$\{[^{}\n]*\}`)
)

// dollar spells a "$" that came from the environment or from [Literal], so that
// it can never join the text after it into a reference.
const dollar = "${env.$}"

func parseRef(match string) (Ref, bool) {
	scope, name, ok := strings.Cut(strings.Trim(match[2:], " }"), ".")
	return Ref{scope, name}, ok && slices.Contains(scopes, scope)
}

// Parts yields t in order: each stretch of plain text with the reference that
// follows it, which is zero for the last.
func (t Template) Parts() iter.Seq2[string, Ref] {
	return func(yield func(string, Ref) bool) {
		var plain strings.Builder
		source := string(t)
		done := 0
		for _, span := range reference().FindAllStringIndex(source, -1) {
			plain.WriteString(source[done:span[0]])
			match := source[span[0]:span[1]]
			done = span[1]
			ref, ok := parseRef(match)
			switch {
			case match == "$${":
				plain.WriteString("${")
			case match == dollar:
				plain.WriteByte('$')
			case !ok:
				plain.WriteString(match)
			case !yield(plain.String(), ref):
				return
			default:
				plain.Reset()
			}
		}
		yield(plain.String()+source[done:], Ref{})
	}
}

// Refs lists the references in t.
func (t Template) Refs() []Ref {
	var refs []Ref
	for _, ref := range t.Parts() {
		if ref != (Ref{}) {
			refs = append(refs, ref)
		}
	}
	return refs
}

// Expand returns t with each reference replaced by its value: a string as it
// is, null as nothing, anything else as JSON. Values are not scanned again.
func (t Template) Expand(lookup func(Ref) any) string {
	var out strings.Builder
	for plain, ref := range t.Parts() {
		out.WriteString(plain)
		if ref != (Ref{}) {
			out.WriteString(schema.Text(lookup(ref)))
		}
	}
	return out.String()
}

// Fill returns a copy of a JSON value from a config with its templates
// expanded. A template that is one reference alone becomes that value, of
// whatever type.
func Fill(v any, lookup func(Ref) any) any {
	switch v := v.(type) {
	case Template:
		if refs := v.Refs(); len(refs) == 1 && string(v) == refs[0].String() {
			return Fill(lookup(refs[0]), lookup)
		}
		return v.Expand(lookup)
	case map[string]any:
		filled := make(map[string]any, len(v))
		for key, value := range v {
			filled[key] = Fill(value, lookup)
		}
		return filled
	case []any:
		filled := make([]any, len(v))
		for i, value := range v {
			filled[i] = Fill(value, lookup)
		}
		return filled
	}
	return v
}

// RefsIn lists the references in a JSON value from a config.
func RefsIn(v any) []Ref {
	var refs []Ref
	Fill(v, func(ref Ref) any {
		refs = append(refs, ref)
		return nil
	})
	return refs
}
