package check

import (
	"slices"

	"github.com/compose/compose/layers/flow/internal/expression"
	"github.com/compose/compose/spec"
)

// PlaceOf returns where a problem is written, given that it was found in the
// value under the keys of a field.
func PlaceOf(source *spec.Source, problem expression.Problem, field any, keys ...string) spec.Place {
	keys = slices.Concat(keys, problem.Keys)
	if problem.InKey {
		return source.At(field, keys...)
	}
	return source.AtOffset(field, problem.Offset, keys...)
}
