package spec

import (
	"encoding"
	"errors"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/internal/yamltree"
)

// isScalar reports whether a value of the type is written as one YAML scalar.
func isScalar(t reflect.Type) bool {
	return slices.Contains([]reflect.Kind{reflect.String, reflect.Bool, reflect.Int, reflect.Int64, reflect.Float64}, t.Kind()) ||
		reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// scalar decodes a YAML scalar into v. The type of v decides how the text is read, not the way
// it is written, so a number can come from a variable. Mistakes are collected in the decoder.
func (d *decoder) scalar(p place, v reflect.Value, r rules) {
	known := len(d.secrets) // any after these come from this value
	if template, ok := v.Addr().Interface().(*Template); ok {
		*template = d.substitute(p, p.node.Text, r)
		if r.secret == "url" {
			d.noteBasicHeader(template.Expand(func(Ref) any { return nil }), d.secrets[known:])
		}
		return
	}
	word := d.text(p, p.node.Text, r)
	if r.secret == "url" {
		d.noteBasicHeader(word, d.secrets[known:])
	}
	switch target := v.Addr().Interface().(type) {
	case *decimal.Decimal:
		*target = d.number(p, word, r)
		return
	case encoding.TextUnmarshaler:
		if err := target.UnmarshalText([]byte(word)); err != nil {
			d.errorf(p, "%v", err)
		} else if duration, ok := target.(*Duration); ok {
			d.checkRange(p, decimal.NewFromFloat(time.Duration(*duration).Seconds()), r)
		}
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(word)
		if len(r.enum) > 0 && !slices.Contains(r.enum, word) {
			d.errorf(p, "unknown value %q%s", word, text.Hint(word, r.enum))
		}
	case reflect.Bool:
		value, ok := schema.ParseBool(word)
		v.SetBool(value)
		if !ok {
			d.errorf(p, "expected true or false, found %q", word)
		}
	case reflect.Float64:
		v.SetFloat(d.number(p, word, r).InexactFloat64())
	default:
		number := d.number(p, word, r)
		v.SetInt(number.IntPart())
		if !number.Equal(decimal.NewFromInt(v.Int())) {
			d.errorf(p, "expected a whole number, found %s", word)
		}
	}
}

// number reads a number exactly, and checks its range. Underscores may group its digits. Its
// length and its exponent are bounded, since comparing a number like 1e999999999 would take very
// long.
func (d *decoder) number(p place, word string, r rules) decimal.Decimal {
	number, err := decimal.NewFromString(strings.ReplaceAll(strings.TrimSpace(word), "_", ""))
	if err != nil || len(word) > 60 || number.Exponent() > 30 || number.Exponent() < -30 {
		d.errorf(p, "expected a number, found %q", text.Line(word, 60))
		return decimal.Zero
	}
	d.checkRange(p, number, r)
	return number
}

// checkRange reports a number outside the field's bounds. A duration is given in seconds.
func (d *decoder) checkRange(p place, number decimal.Decimal, r rules) {
	if r.min != "" && number.LessThan(decimal.RequireFromString(r.min)) {
		d.errorf(p, "must be at least %s", r.min)
	}
	if r.max != "" && number.GreaterThan(decimal.RequireFromString(r.max)) {
		d.errorf(p, "must be at most %s", r.max)
	}
}

// schema reads a JSON Schema and checks that it compiles.
func (d *decoder) schema(p place, r rules) Schema {
	if p.node.Kind != yamltree.Map && p.node.Text != "true" && p.node.Text != "false" {
		d.errorf(p, "expected a JSON Schema such as {type: string}, found %s", p.node.Kind)
		return nil
	}
	p.node = quoteNullType(p.node)
	raw := d.json(p, rules{prose: true})
	if _, err := schema.Compile(raw); err != nil {
		flaw, _ := errors.AsType[*schema.Flaw](err)
		if !d.unset[p.path] {
			d.errorf(p.at(flaw.Keys...), "invalid schema: %s", flaw.Message)
		}
		return nil
	}
	report := d.warnf
	if r.strict {
		report = d.errorf
	}
	for _, flaw := range schema.UnknownKeywords(raw) {
		report(p.at(flaw.Keys...), "%s", flaw.Message)
	}
	return Schema(raw)
}

// quoteNullType reads the null of `type: [string, null]` as the type's name.
func quoteNullType(n *yamltree.Node) *yamltree.Node {
	quote := func(n *yamltree.Node) *yamltree.Node {
		if n.Kind == yamltree.Null {
			return &yamltree.Node{Kind: yamltree.Scalar, Pos: n.Pos, Text: "null"}
		}
		return n
	}
	out := *n
	out.Items = slices.Clone(n.Items)
	out.Fields = slices.Clone(n.Fields)
	for i, item := range out.Items {
		out.Items[i] = quoteNullType(item)
	}
	for i, f := range out.Fields {
		// These keywords hold values and not schemas, so a null in them is meant as one.
		if slices.Contains([]string{"default", "const", "enum", "examples"}, f.Key) {
			continue
		}
		value := quoteNullType(f.Value)
		if f.Key == "type" {
			value = quote(value)
			for j, item := range value.Items {
				value.Items[j] = quote(item)
			}
		}
		out.Fields[i].Value = value
	}
	return &out
}
