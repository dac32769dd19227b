package eval

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/inspect"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
)

// checkExpectations refuses a field that a variant's output cannot have, and warns of cells that
// look like mistakes.
func (e *Evaluation) checkExpectations(v Variant) error {
	for _, x := range e.Expect {
		field, err := x.schemaIn(v.Plan)
		if err != nil {
			return refuse("--expect %s: the output of %s %w", x, v.name, err)
		}
		if err := e.checkCells(x, field); err != nil {
			return err
		}
	}
	return nil
}

// checkCells holds an expectation's column against the schema of its field, which may be blank.
func (e *Evaluation) checkCells(x Expectation, field gjson.Result) error {
	isNumeric := field.Get("type").Str == "number" || field.Get("type").Str == "integer"
	allowed := field.Get("enum").Array()
	var empty, impossible []int // lines
	for _, row := range e.rows {
		cell := row.Text(x.Column)
		if _, err := row.Number(x.Column); err != nil && isNumeric {
			return refuse("%s:%d: the column %q: %w", e.Batch.Rows, row.Line, x.Column, err)
		}
		isCell := func(value gjson.Result) bool { return matchesCell(value.Value(), cell) }
		if cell == "" {
			empty = append(empty, row.Line)
		} else if len(allowed) > 0 && !slices.ContainsFunc(allowed, isCell) {
			impossible = append(impossible, row.Line)
		}
	}
	if len(empty) > 0 {
		e.Batch.Warn(fmt.Sprintf("%s:%d: %q is empty in %s, where only an empty %q passes",
			e.Batch.Rows, empty[0], x.Column, text.Count(len(empty), "row"), x.Field))
	}
	if len(impossible) > 0 {
		e.Batch.Warn(fmt.Sprintf("%s:%d: in %s, %q has a value that the output's schema does not allow",
			e.Batch.Rows, impossible[0], text.Count(len(impossible), "row"), x.Column))
	}
	return nil
}

// schemaIn returns the field's part of the schema of a plan's output. That is blank where the
// schema does not plainly say what fields there are.
func (x Expectation) schemaIn(plan *compositor.Plan) (gjson.Result, error) {
	output := inspect.OutputSchema(plan)
	if output == nil && (x.Field == wholeOutput || runner.HasFlow(plan)) {
		return gjson.Result{}, nil
	}
	if output == nil {
		return gjson.Result{}, fmt.Errorf("is text, which has no fields; write %s=%s, or give the spec an output layer", wholeOutput, x.Column)
	}
	part := gjson.ParseBytes(output)
	path := x.path()
	for depth, name := range path {
		soFar := strings.Join(path[:depth+1], ".")
		properties := part.Get("properties").Map()
		_, notIndex := strconv.Atoi(name)
		switch kind := part.Get("type").Str; {
		case properties[name].Exists():
			part = properties[name]
		case kind == "array" && notIndex == nil:
			part = part.Get("items")
		case len(properties) > 0 && !mayHaveOtherFields(part):
			return part, fmt.Errorf("has no field %q%s", soFar, text.Hint(name, slices.Sorted(maps.Keys(properties))))
		case kind != "" && kind != "object":
			return part, fmt.Errorf("has no field %q, since the value above it is of the type %s", soFar, kind)
		default:
			return gjson.Result{}, nil
		}
	}
	return part, nil
}

// mayHaveOtherFields reports whether a schema describes fields in other ways than by "properties".
func mayHaveOtherFields(part gjson.Result) bool {
	keywords := part.Map()
	if others := keywords["additionalProperties"]; others.IsObject() || others.Bool() {
		return true
	}
	return slices.ContainsFunc([]string{"$ref", "allOf", "anyOf", "oneOf", "if", "patternProperties"}, func(keyword string) bool {
		return keywords[keyword].Exists()
	})
}
