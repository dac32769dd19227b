package spec

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/internal/yamltree"
)

// A Checker reads the configs of one spec and collects all that is wrong with
// it. The compositor makes one each time it resolves a spec.
type Checker struct {
	// Spec is a copy of the spec, with its limits' defaults filled in.
	Spec Spec
	// Inputs are the spec's inputs, compiled.
	Inputs Inputs

	findings
	origin  *origin
	options options
	files   []string
	keys    map[string]bool // the variables that layers have read with [Source.Secret]
}

// Check starts to check s, which it does not change.
func Check(s *Spec) *Checker {
	c := &Checker{Spec: *s, origin: s.origin, keys: map[string]bool{}}
	if c.origin == nil {
		c.origin = &origin{options: cmp.Or(s.options, newOptions(nil))}
	}
	c.options = *c.origin.options
	if s.Parent() == nil { // a spec may be checked many times, also at once
		c.options.tally = new(tally)
	}
	if s.origin == nil {
		c.reread("inputs", &c.Spec.Inputs)
		c.reread("limits", &c.Spec.Limits)
		c.reread("on_exit", &c.Spec.OnExit)
	}
	c.problems = append(c.problems, c.origin.problems...)
	c.secrets = append(c.secrets, c.origin.secrets...)
	c.variablesRead = append(c.variablesRead, c.origin.variablesRead...)
	c.files = slices.Clone(c.origin.files)
	c.checkNotSecret()
	c.Spec.ownMaxTurns = c.Spec.Limits.MaxTurns != 0
	c.Spec.Limits = c.Spec.Limits.withDefaults()
	c.Spec.Layers = slices.Clone(s.Layers)
	for i := range c.Spec.Layers {
		if layer := &c.Spec.Layers[i]; layer.path == "" {
			layer.path = fmt.Sprintf("layers[%d]", i)
		}
	}
	c.Inputs = Inputs{map[string]input{}}
	for _, name := range slices.Sorted(maps.Keys(c.Spec.Inputs)) {
		if err := c.Inputs.declare(name, c.Spec.Inputs[name]); err != nil {
			c.Errorf(c.At("inputs", name), "%v", err)
		}
	}
	return c
}

// reread puts a value that was written in Go through the checks of a file.
func (c *Checker) reread(key string, v any) {
	d := newDecoder(&c.findings, &c.options, nil)
	node, err := yamltree.FromGo(v)
	if err != nil {
		d.errorf(place{path: key}, "%v", err)
		return
	}
	d.decode(place{path: key, node: node}, reflect.ValueOf(v).Elem(), rules{})
}

// At returns the place of the value under the given keys of the spec.
func (c *Checker) At(keys ...string) Place {
	if at, merged := c.origin.places[strings.Join(keys, ".")]; merged {
		return at.public()
	}
	return c.origin.root.at(keys...).public()
}

// Errorf reports a mistake.
func (c *Checker) Errorf(at Place, format string, args ...any) {
	if !at.unset {
		c.problems = append(c.problems, Problem{Place: at, Message: fmt.Sprintf(format, args...)})
	}
}

// Warnf reports something that is allowed but probably not meant.
func (c *Checker) Warnf(at Place, format string, args ...any) {
	c.problems = append(c.problems, Problem{Place: at, Message: fmt.Sprintf(format, args...), Warning: true})
}

// Missingf is [Source.Missingf] for a place.
func (c *Checker) Missingf(at Place, format string, args ...any) {
	if c.options.allowUnset {
		c.Warnf(at, format, args...)
	} else {
		c.Errorf(at, format, args...)
	}
}

// Adopt takes over what was found in a spec that this one names.
func (c *Checker) Adopt(child *Checker) {
	c.problems = append(c.problems, child.problems...)
	c.secrets = append(c.secrets, child.masked()...)
	c.variablesRead = append(c.variablesRead, child.variablesRead...)
	maps.Copy(c.keys, child.keys)
	c.files = append(c.files, child.files...)
}

// Problems returns the mistakes and warnings so far, in reading order.
func (c *Checker) Problems() Problems {
	problems := slices.Concat(c.warningsOfNotSecret(), c.warningsOfUnread(), c.problems).sorted()
	secrets := secret.Set(c.Secrets())
	for i := range problems {
		problems[i].Message = secrets.Redact(problems[i].Message)
	}
	return problems
}

// Files returns the paths of the files that the spec is made of or runs.
func (c *Checker) Files() []string { return slices.Clone(c.files) }

// Decode reads a layer's config into the struct that config points to. It
// reports false if the struct is not fit for use.
//
// A field's key is in its json tag. These tags say more, and also shape the
// JSON Schema of [ConfigSchema]:
//
//	doc:"…"            the description
//	required:"true"    the key must be given
//	notEmpty:"true"    the key with no value is a mistake, as for a restriction that would silently be lifted
//	default:"3"        the value of a key that is not given
//	enum:"a,b"         the values allowed
//	min:"1" max:"9"    the bounds of a number, or of a Duration in seconds
//	oneOrMany:"true"   a single value stands for a list of one
//	refs:"inputs,args" the scopes that a Template, or the strings of an any, may refer to
//	prose:"true"       a bare ${NAME} is text, not a mistake
//	secret:"true"      variables expanded here are secrets; "url": those in credentials or a query, and the Basic header
//	strict:"true"      an unknown keyword in a Schema is a mistake, not a warning
//	verbatim:"true"    text is left as it is written, for a layer that reads ${…} by itself
//	partial:"true"     a mistake inside leaves a zero value, and the struct stays fit for use
//	mistaken:"a,b"     keys that people write in place of this one, which the error then suggests
//	advice:"else: …"   what the error says of that unknown key, in place of a suggestion
func (c *Checker) Decode(layer *Layer, config any) (*Source, bool) {
	d := newDecoder(&c.findings, &c.options, c.Spec.Inputs)
	s := &Source{checker: c, decoder: d, root: layer.at("config")}
	var err error
	s.root.node, err = layer.config()
	if err != nil {
		d.errorf(s.root, "%v", err)
		return s, false
	}
	d.decode(s.root, reflect.ValueOf(config).Elem(), rules{})
	return s, !d.broken
}
