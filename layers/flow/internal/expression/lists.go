package expression

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/bits"
	"slices"
)

// listFunctions are the built-in functions on lists. None changes its arguments, which other
// expressions may still read.
var listFunctions = map[string]*function{
	"len":     {params: []kind{stringKind | listKind | objectKind}, shallow: true, result: always(Number), run: lengthOf},
	"first":   endOfList(0),
	"last":    endOfList(-1),
	"take":    {params: []kind{listKind, numberKind}, shallow: true, result: sameElements, run: take},
	"reverse": {params: []kind{listKind}, result: sameElements, run: reverse},
	"uniq":    {params: []kind{listKind}, result: sameElements, run: uniq},
	"concat":  {params: []kind{listKind}, variadic: true, result: concatenatedType, run: concat},
	"flatten": {params: []kind{listKind}, result: flattenedType, run: func(e *evaluator, args []any) (any, error) {
		return e.flatten([]any{}, args[0], 0)
	}},
	"sort":   {params: []kind{listKind, stringKind}, optional: 1, items: orderedKind, result: sameElements, run: sortList},
	"sortBy": {params: []kind{listKind, predicateKind, stringKind}, optional: 1, items: orderedKind, result: sameElements, run: sortList},
}

// sameElements and the functions after it give the checker the type of a call's result, from the
// types of its arguments.
func sameElements(args []*Type) *Type  { return ListOf(args[0].Element()) }
func elementOrNull(args []*Type) *Type { return Nullable(args[0].Element()) }

func concatenatedType(args []*Type) *Type { return ListOf(Union(args...).Element()) }

// flattenedType is a list of whatever is not itself a list, at any depth of the argument.
func flattenedType(args []*Type) *Type {
	var leaves []*Type
	level := args[0].Element()
	for range 8 { // a schema can nest lists without end
		leaves = append(leaves, level.only(anyKind&^listKind))
		if level.kinds()&listKind == 0 {
			return ListOf(Union(leaves...))
		}
		level = level.Element()
	}
	return ListOf(Any)
}

func lengthOf(e *evaluator, args []any) (any, error) {
	return fromInt(length(args[0])), e.readIfString(args[0])
}

// endOfList makes first, for the index 0, or last, for -1. Both give null for an empty list.
func endOfList(index int) *function {
	return &function{params: []kind{listKind}, shallow: true, result: elementOrNull, run: func(e *evaluator, args []any) (any, error) {
		item, _, err := e.lookUp(args[0], fromInt(index))
		return item, err
	}}
}

func take(_ *evaluator, args []any) (any, error) {
	list := args[0].([]any)
	n, err := toCount(args[1].(json.Number))
	if err != nil {
		return nil, err
	}
	return slices.Clip(list[:min(n, len(list))]), nil
}

func reverse(_ *evaluator, args []any) (any, error) {
	reversed := append([]any{}, args[0].([]any)...)
	slices.Reverse(reversed)
	return reversed, nil
}

// uniq keeps the first of the items that have the same JSON. Comparing that text in a map keeps
// the cost linear, also for lists and objects.
func uniq(e *evaluator, args []any) (any, error) {
	kept := []any{}
	seen := map[string]bool{}
	for _, item := range args[0].([]any) {
		written, err := e.toJSON(item)
		if err != nil {
			return nil, err
		}
		if !seen[written] {
			seen[written] = true
			kept = append(kept, item)
		}
	}
	return kept, nil
}

func concat(_ *evaluator, args []any) (any, error) {
	joined := []any{}
	for _, list := range args {
		joined = append(joined, list.([]any)...)
	}
	return joined, nil
}

// flatten appends to flat all that is in value, at any depth, and is not a list.
func (e *evaluator) flatten(flat []any, value any, depth int) ([]any, error) {
	if err := e.descend(depth); err != nil {
		return nil, err
	}
	list, isList := value.([]any)
	if !isList {
		return append(flat, value), nil
	}
	for _, item := range list {
		var err error
		flat, err = e.flatten(flat, item, depth+1)
		if err != nil {
			return nil, err
		}
	}
	return flat, nil
}

// sortList is both sort and sortBy. Items that are equal keep their order.
func sortList(e *evaluator, args []any) (any, error) {
	direction := 1
	if order, ok := args[len(args)-1].(string); ok && order != "asc" {
		if order != "desc" {
			return nil, fmt.Errorf(`the order is "asc" or "desc", not %s`, show(order))
		}
		direction = -1
	}
	keys, err := mapItems(args, orderedKind)
	if err != nil {
		return nil, err
	}
	return e.sortByKeys(args[0].([]any), keys, direction)
}

// sortByKeys returns the items in the order of their keys, which have the same indexes. The
// direction is 1 for ascending and -1 for descending. It charges for n log n comparisons
// beforehand.
func (e *evaluator) sortByKeys(items, keys []any, direction int) ([]any, error) {
	if err := e.spend(len(items) * bits.Len(uint(len(items)))); err != nil {
		return nil, err
	}
	indexes := make([]int, len(items))
	for i := range indexes {
		indexes[i] = i
	}

	// A sort cannot be stopped, so after the first error all keys count as equal.
	var failure error
	slices.SortFunc(indexes, func(i, j int) int {
		order := 0
		if failure == nil {
			order, failure = e.compare(keys[i], keys[j])
		}
		return cmp.Or(direction*order, i-j)
	})

	sorted := make([]any, len(items))
	for i, index := range indexes {
		sorted[i] = items[index]
	}
	return sorted, failure
}
