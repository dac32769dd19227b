package spec

import (
	"maps"
	"slices"
	"strings"

	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/internal/text"
)

var (
	bareVariable = lazy.Regexp(`^\$\{([A-Za-z_][A-Za-z0-9_]*(:-.*)?)\}$`)
	// The start of a reference that is not closed yet.
	openReference = lazy.Regexp(`\$\{ *((` + strings.Join(scopes, "|") + `)\.[^{}\n]*)?$`)
)

// substitute expands the variables in a scalar and checks its other references.
func (d *decoder) substitute(p place, source string, r rules) Template {
	if d.verbatim {
		return Template(strings.ReplaceAll(source, "$", dollar))
	}
	var out strings.Builder
	done := 0
	hasVariable := false
	for _, span := range reference().FindAllStringIndex(source, -1) {
		out.WriteString(source[done:span[0]])
		match := source[span[0]:span[1]]
		nested := openReference().MatchString(source[done:span[0]])
		done = span[1]
		ref, ok := parseRef(match)
		switch {
		case match == dollar:
			// It comes from Literal and is copied as it is, to be expanded with the template.
		case match == writtenCredential && r.takesCredential():
			match = secret.CredentialMark
		case match == writtenCredential && !r.prose:
			d.errorf(p, "%s can stand only in the headers or the env of a model, tools or mcp layer; write $%[1]s for the text itself", match)
		case ref.Scope == credentialScope && r.takesCredential():
			d.warnf(p, "%s stays as it is; did you mean %s?", match, writtenCredential)
		case ok && ref.Scope == "caller" && !slices.Contains(r.refs, ref.Scope): // in an older spec it may be meant as text
			d.warnf(p, "%s stays as it is; it can stand only in the values of a context layer", match)
			match = "$" + match
		case ok && nested:
			d.errorf(p, "%s stands inside another reference, and references do not nest", match)
		case ok && ref.Scope == "env":
			value := d.variable(p, ref.Name)
			name, _, _ := strings.Cut(ref.Name, ":-")
			d.noteSecret(r.secret, source[:span[0]], source[done:], secretValue{variable: name, value: value})
			d.noteVariable(p, r.key, source[:span[0]], source[done:], usedVariable{name: name, value: value})
			match = strings.ReplaceAll(value, "$", dollar)
			hasVariable = true
		case ok:
			d.checkRef(p, ref, r)
		case bareVariable().MatchString(match) && !r.prose:
			d.errorf(p, "%s is not expanded; write ${env.%s for a variable, or $%[1]s for the text itself", match, match[2:])
		case ref.Name != "" && text.Closest(ref.Scope, scopes) != "":
			d.warnf(p, "%s stays as it is; did you mean %s?", match, Ref{text.Closest(ref.Scope, scopes), ref.Name})
		}
		out.WriteString(match)
	}
	template := Template(out.String() + source[done:])
	if hasVariable {
		d.checkCompletedRefs(p, Template(source), template, r)
	}
	return template
}

// checkCompletedRefs checks the references that the value of a variable has completed,
// as "puts.a" does in "${in${env.V}}".
func (d *decoder) checkCompletedRefs(p place, written, expanded Template, r rules) {
	known := map[Ref]bool{}
	for _, ref := range (secret.CredentialMark + written).Refs() {
		known[ref] = true
	}
	for _, ref := range expanded.Refs() {
		if !known[ref] {
			d.checkRef(p, ref, r)
		}
	}
}

// variable returns the value of NAME or NAME:-default.
func (d *decoder) variable(p place, expression string) string {
	name, fallback, hasFallback := strings.Cut(expression, ":-")
	value, isSet := d.options.lookupEnv(name)
	d.variablesRead = append(d.variablesRead, name)
	switch {
	case !text.IsVariable(name):
		d.errorf(p, "${env.%s} is not a variable; write ${env.NAME} or ${env.NAME:-default}", expression)
	case value == "" && hasFallback:
		return fallback
	case isSet:
		return value
	case !d.options.allowUnset:
		d.errorf(p, "the variable %s is not set; set it, or write ${env.%[1]s:-default}", name)
	}
	d.unset[p.path] = true
	return ""
}

func (d *decoder) checkRef(p place, ref Ref, r rules) {
	name := ref.Root()
	_, isInput := d.inputs[name]
	switch {
	case !slices.Contains(r.refs, ref.Scope):
		d.errorf(p, "%s cannot stand here, only ${%s.…}", ref, strings.Join(r.scopes(), ".…}, ${"))
	case ref.Scope == "inputs" && !isInput:
		d.errorf(p, "%s is not declared under inputs%s", ref, text.Hint(name, slices.Collect(maps.Keys(d.inputs))))
	case ref.Scope == "caller" && ref.Name != "name" && ref.Name != "tenant":
		d.errorf(p, "unknown reference %s; there are ${caller.name} and ${caller.tenant}", ref)
	case ref.Scope == "call" && ref.Name != "id" && ref.Name != "key":
		d.errorf(p, "unknown reference %s; a call has ${call.id} and ${call.key}", ref)
	}
}
