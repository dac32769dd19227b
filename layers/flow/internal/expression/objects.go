package expression

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
)

var objectFunctions = map[string]*function{
	"keys": ofMembers(always(ListOf(String)), func(key string, _ any) any { return key }),
	"values": ofMembers(
		func(args []*Type) *Type { return ListOf(args[0].anyField()) },
		func(_ string, value any) any { return value },
	),
	"toPairs":   ofMembers(pairsType, func(key string, value any) any { return []any{key, value} }),
	"fromPairs": {params: []kind{listKind}, items: listKind, result: always(MapOf(Any)), run: fromPairs},
	"merge":     {params: []kind{objectKind}, variadic: true, result: mergedType, run: merge},
	"get":       {params: []kind{objectKind | listKind | stringKind | nullKind, keyKinds}, shallow: true, result: gottenType, run: get},
	"type":      {params: []kind{anyKind}, shallow: true, result: always(typeNames()), run: typeName},
}

// ofMembers makes a function that lists something of each member, by key.
func ofMembers(result func([]*Type) *Type, pick func(key string, value any) any) *function {
	return &function{params: []kind{objectKind}, result: result, run: func(e *evaluator, args []any) (any, error) {
		object := args[0].(map[string]any)
		list := make([]any, len(object))
		for i, key := range sortedKeys(object) {
			list[i] = pick(key, object[key])
		}
		return list, e.made(object)
	}}
}

func pairsType(args []*Type) *Type {
	return ListOf(listOfItems([]*Type{String, args[0].anyField()}))
}

func fromPairs(e *evaluator, args []any) (any, error) {
	pairs, err := mapItems(args, listKind)
	if err != nil {
		return nil, err
	}
	object := map[string]any{}
	for _, item := range pairs {
		pair := item.([]any)
		if len(pair) != 2 {
			return nil, errors.New("each item must be a list of a key and a value")
		}
		key, err := e.toKey(pair[0])
		if err != nil {
			return nil, err
		}
		object[key] = pair[1]
	}
	return object, nil
}

func merge(_ *evaluator, args []any) (any, error) {
	merged := map[string]any{}
	for _, object := range args {
		maps.Copy(merged, object.(map[string]any))
	}
	return merged, nil
}

func mergedType(args []*Type) *Type {
	merged := Object("", map[string]Field{})
	for _, arg := range args {
		objects := arg.only(objectKind).alternatives()
		if len(objects) != 1 || objects[0].kind != objectKind || objects[0].rest != nil {
			return MapOf(Any)
		}
		merged.closed = merged.closed && objects[0].closed
		for name, field := range objects[0].fields {
			if earlier, ok := merged.fields[name]; ok && field.Optional {
				field = Field{Type: Union(earlier.Type, field.Type), Optional: earlier.Optional}
			}
			merged.fields[name] = field
		}
	}
	return merged
}

// get reads a key or an index, and gives null if there is none.
func get(e *evaluator, args []any) (any, error) {
	if !canIndex(kindOf(args[0]), kindOf(args[1])) {
		return nil, nil
	}
	value, _, err := e.lookUp(args[0], args[1])
	return value, err
}

func gottenType(args []*Type) *Type {
	found := args[0].member(args[1])
	if len(found) == 0 {
		return Any
	}
	return Nullable(Union(found...))
}

// kindsInExpr has the names that expr's type() gives, but for those of numbers.
var kindsInExpr = map[kind]string{
	nullKind:     "nil",
	boolKind:     "bool",
	stringKind:   "string",
	listKind:     "array",
	objectKind:   "map",
	dateKind:     "time.Time",
	durationKind: "time.Duration",
	zoneKind:     "time.Location",
}

// typeNames is an enum, so that type(x) == "number" is reported.
func typeNames() *Type {
	names := []*Type{enumValue("int"), enumValue("float")}
	for _, name := range slices.Sorted(maps.Values(kindsInExpr)) {
		names = append(names, enumValue(name))
	}
	return Union(names...)
}

func typeName(_ *evaluator, args []any) (any, error) {
	number, isNumber := args[0].(json.Number)
	if !isNumber {
		return kindsInExpr[kindOf(args[0])], nil
	}
	d, err := toDecimal(number)
	if d.IsInteger() {
		return "int", err
	}
	return "float", err
}
