package expression

import (
	"cmp"
	"encoding/json"
	"math"
	"strings"

	"github.com/shopspring/decimal"
)

// numberFunctions are the built-in functions on numbers. They work in decimal, so that sums of
// money are exact. Only log2 goes through floating point.
var numberFunctions = map[string]*function{
	"abs":   ofNumber(numberKind, decimal.Decimal.Abs),
	"ceil":  ofNumber(numberKind, decimal.Decimal.Ceil),
	"floor": ofNumber(numberKind, decimal.Decimal.Floor),
	"int":   ofNumber(numberKind|stringKind, func(d decimal.Decimal) decimal.Decimal { return d.Truncate(0) }),
	"float": ofNumber(numberKind|stringKind, func(d decimal.Decimal) decimal.Decimal { return d }),
	"round": {params: []kind{numberKind, numberKind}, optional: 1, result: always(Number), run: round},
	"log2":  {params: []kind{numberKind}, result: always(Number), run: log2},

	"sum":    {params: listAndPredicate, optional: 1, items: numberKind, result: always(Number), run: sum},
	"min":    ofNumbers(Nullable(Number), extreme(-1)),
	"max":    ofNumbers(Nullable(Number), extreme(1)),
	"mean":   ofNumbers(Number, mean),
	"median": ofNumbers(Number, median),

	"bitand":  bitwise(toInt, func(a, b int64) int64 { return a & b }),
	"bitor":   bitwise(toInt, func(a, b int64) int64 { return a | b }),
	"bitxor":  bitwise(toInt, func(a, b int64) int64 { return a ^ b }),
	"bitnand": bitwise(toInt, func(a, b int64) int64 { return a &^ b }),
	"bitshl":  bitwise(toCount, func(a, b int64) int64 { return a << b }),
	"bitshr":  bitwise(toCount, func(a, b int64) int64 { return a >> b }),
	"bitushr": bitwise(toCount, func(a, b int64) int64 { return int64(uint64(a) >> b) }),
	"bitnot": {params: []kind{numberKind}, result: always(Number), run: func(_ *evaluator, args []any) (any, error) {
		a, err := toInt(args[0].(json.Number))
		return fromInt(^a), err
	}},
}

// ofNumber makes a built-in function of one number. If param includes strings, it also takes a
// number that is written as text.
func ofNumber(param kind, f func(decimal.Decimal) decimal.Decimal) *function {
	return &function{params: []kind{param}, result: always(Number), run: func(_ *evaluator, args []any) (any, error) {
		number, isNumber := args[0].(json.Number)
		if !isNumber {
			number = json.Number(strings.TrimSpace(args[0].(string)))
		}
		d, err := toDecimal(number)
		if err != nil {
			return nil, err
		}
		return fromDecimal(f(d))
	}}
}

// round rounds to a number of decimal places, by default none. A half goes away from zero.
func round(_ *evaluator, args []any) (any, error) {
	d, err := toDecimal(args[0].(json.Number))
	if err != nil {
		return nil, err
	}
	places, err := toInt(optional(args, 1, json.Number("0")))
	if err != nil {
		return nil, err
	}
	if places < -maxDigits || places > maxDigits {
		return nil, errRange
	}
	return fromDecimal(d.Round(int32(places)))
}

func log2(_ *evaluator, args []any) (any, error) {
	d, err := toDecimal(args[0].(json.Number))
	if err != nil {
		return nil, err
	}
	return fromFloat(math.Log2(d.InexactFloat64()))
}

func sum(_ *evaluator, args []any) (any, error) {
	numbers, err := mapItems(args, numberKind)
	if err != nil {
		return nil, err
	}
	return total(numbers)
}

func total(numbers []any) (json.Number, error) {
	result := decimal.Zero
	for _, number := range numbers {
		d, err := toDecimal(number.(json.Number))
		if err != nil {
			return "", err
		}
		result = result.Add(d)
	}
	return fromDecimal(result)
}

// ofNumbers makes a function of numbers and of lists of them, at any depth.
func ofNumbers(result *Type, f func(e *evaluator, numbers []any) (any, error)) *function {
	run := func(e *evaluator, args []any) (any, error) {
		flat, err := e.flatten(nil, args, 0)
		if err != nil {
			return nil, err
		}
		numbers, err := mapItems([]any{flat}, numberKind)
		if err != nil {
			return nil, err
		}
		return f(e, numbers)
	}
	const either = numberKind | listKind
	return &function{params: []kind{either}, variadic: true, items: either, result: always(result), run: run}
}

// extreme finds the greatest number for a direction of 1, and the least for -1.
func extreme(direction int) func(e *evaluator, numbers []any) (any, error) {
	return func(e *evaluator, numbers []any) (any, error) {
		if len(numbers) == 0 {
			return nil, nil
		}
		best := numbers[0]
		for _, number := range numbers[1:] {
			order, err := e.compare(number, best)
			if err != nil {
				return nil, err
			}
			if order == direction {
				best = number
			}
		}
		return best, nil
	}
}

// mean is 0 for no numbers.
func mean(_ *evaluator, numbers []any) (any, error) {
	all, err := total(numbers)
	if err != nil || len(numbers) == 0 {
		return all, err
	}
	return arithmetic(divide).apply(all, fromInt(len(numbers)))
}

// median is the middle number, or the mean of the middle two. It is 0 for no numbers.
func median(e *evaluator, numbers []any) (any, error) {
	sorted, err := e.sortByKeys(numbers, numbers, 1)
	if err != nil || len(sorted) == 0 {
		return fromInt(0), err
	}
	return mean(e, sorted[(len(sorted)-1)/2:len(sorted)/2+1])
}

// bitwise makes a function of two 64-bit integers. The function second converts the second
// argument, so that a shift can refuse a negative count.
func bitwise(second func(json.Number) (int, error), f func(a, b int64) int64) *function {
	return &function{params: []kind{numberKind, numberKind}, result: always(Number), run: func(_ *evaluator, args []any) (any, error) {
		a, errA := toInt(args[0].(json.Number))
		b, errB := second(args[1].(json.Number))
		if err := cmp.Or(errA, errB); err != nil {
			return nil, err
		}
		return fromInt(f(int64(a), int64(b))), nil
	}}
}
