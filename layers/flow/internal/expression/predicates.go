package expression

import (
	"errors"
	"iter"
	"slices"
)

var listAndPredicate = []kind{listKind, predicateKind}

var predicateFunctions = map[string]*function{
	"all":  quantifier(false, 1, func(failures int) bool { return failures == 0 }),
	"any":  quantifier(true, 1, func(matches int) bool { return matches > 0 }),
	"none": quantifier(true, 1, func(matches int) bool { return matches == 0 }),
	"one":  quantifier(true, 2, func(matches int) bool { return matches == 1 }),

	"find":          finder(slices.All, elementOrNull, itemAt),
	"findLast":      finder(slices.Backward, elementOrNull, itemAt),
	"findIndex":     finder(slices.All, always(Nullable(Number)), indexAt),
	"findLastIndex": finder(slices.Backward, always(Nullable(Number)), indexAt),

	"count":  {params: listAndPredicate, optional: 1, items: boolKind, result: always(Number), run: count},
	"filter": {params: listAndPredicate, items: boolKind, result: sameElements, run: filter},
	"map": {
		params: listAndPredicate,
		result: func(args []*Type) *Type { return ListOf(args[1]) },
		run:    func(_ *evaluator, args []any) (any, error) { return mapItems(args, anyKind) },
	},
	"groupBy": {
		params: listAndPredicate,
		items:  keyKinds,
		result: func(args []*Type) *Type { return MapOf(sameElements(args)) },
		run:    groupBy,
	},
	"reduce": {params: []kind{listKind, predicateKind, anyKind}, optional: 1, result: reducedType, run: reduce},
}

// mapItems returns the predicate's result for each item of the first argument,
// or the items themselves if the second is no predicate. Each must be of a wanted kind.
func mapItems(args []any, want kind) ([]any, error) {
	items := args[0].([]any)
	p, hasPredicate := optional[any](args, 1, nil).(predicate)
	results := make([]any, len(items))
	for i, item := range items {
		if hasPredicate {
			var err error
			item, err = p.value(i, item)
			if err != nil {
				return nil, err
			}
		}
		if kindOf(item)&want == 0 {
			return nil, wrongKind(itemsName(hasPredicate), want, kindOf(item))
		}
		results[i] = item
	}
	return results, nil
}

func itemsName(hasPredicate bool) string {
	if hasPredicate {
		return "the predicate's result"
	}
	return "each item"
}

// quantifier makes a function that counts the items for which the predicate is
// as wanted, and stops as soon as it has enough of them to decide.
func quantifier(want bool, enough int, decide func(found int) bool) *function {
	run := func(_ *evaluator, args []any) (any, error) {
		found := 0
		for i, item := range args[0].([]any) {
			holds, err := args[1].(predicate).holds(i, item)
			if err != nil {
				return nil, err
			}
			if holds == want {
				found++
			}
			if found == enough {
				break
			}
		}
		return decide(found), nil
	}
	return &function{params: listAndPredicate, items: boolKind, shallow: true, result: always(Bool), run: run}
}

// finder makes a function that picks from the first item, in the given order,
// for which the predicate holds.
func finder(order func([]any) iter.Seq2[int, any], result func([]*Type) *Type, pick func(i int, item any) any) *function {
	run := func(_ *evaluator, args []any) (any, error) {
		for i, item := range order(args[0].([]any)) {
			holds, err := args[1].(predicate).holds(i, item)
			if err != nil || holds {
				return pick(i, item), err
			}
		}
		return nil, nil
	}
	return &function{params: listAndPredicate, items: boolKind, shallow: true, result: result, run: run}
}

func itemAt(_ int, item any) any { return item }
func indexAt(i int, _ any) any   { return fromInt(i) }

func count(_ *evaluator, args []any) (any, error) {
	results, err := mapItems(args, boolKind)
	found := 0
	for _, holds := range results {
		if holds.(bool) {
			found++
		}
	}
	return fromInt(found), err
}

func filter(_ *evaluator, args []any) (any, error) {
	results, err := mapItems(args, boolKind)
	kept := []any{}
	for i, holds := range results {
		if holds.(bool) {
			kept = append(kept, args[0].([]any)[i])
		}
	}
	return kept, err
}

func groupBy(e *evaluator, args []any) (any, error) {
	keys, err := mapItems(args, keyKinds)
	if err != nil {
		return nil, err
	}
	groups := map[string]any{}
	for i, item := range args[0].([]any) {
		key, err := e.toKey(keys[i])
		if err != nil {
			return nil, err
		}
		group, _ := groups[key].([]any)
		groups[key] = append(group, item)
	}
	return groups, e.made(args[0])
}

func reduce(e *evaluator, args []any) (any, error) {
	items := args[0].([]any)
	p := args[1].(predicate)

	var accumulated any
	start := 0
	switch {
	case len(args) > 2:
		accumulated = args[2]
	case len(items) == 0:
		return nil, errors.New("the list is empty, and there is no initial value")
	default:
		accumulated = items[0]
		start = 1
	}

	for i := start; i < len(items); i++ {
		var err error
		accumulated, err = e.eval(p.body, p.bind(i, items[i]).with("#acc", accumulated))
		if err != nil {
			return nil, err
		}
	}
	return accumulated, nil
}

func reducedType(args []*Type) *Type {
	if len(args) > 2 {
		return Union(args[1], args[2])
	}
	return Union(args[1], args[0].Element())
}
