package expression

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"time"

	"github.com/compose/compose/internal/text"
)

// An overload is what a binary operator does with operands of certain kinds.
// The evaluator and the checker read the same table, so they agree.
type overload struct {
	left, right kind
	result      *Type
	run         func(e *evaluator, a, b any) (any, error)
}

var operators = map[string][]overload{
	"+": {
		onNumbers(add),
		{stringKind, stringKind, String, concatenate},
		{dateKind, durationKind, dateType, addToDate},
		{durationKind, dateKind, dateType, swapped(addToDate)},
		{durationKind, durationKind, durationType, onDurations(add)},
	},
	"-": {
		onNumbers(subtract),
		{dateKind, dateKind, durationType, subtractDates},
		{dateKind, durationKind, dateType, subtractFromDate},
		{durationKind, durationKind, durationType, onDurations(subtract)},
	},
	"*": {
		onNumbers(multiply),
		{durationKind, numberKind, durationType, onDurations(multiply)},
		{numberKind, durationKind, durationType, onDurations(multiply)},
	},
	"/":  {onNumbers(divide), {durationKind, numberKind, durationType, onDurations(divide)}},
	"%":  {onNumbers(remainder)},
	"**": {{numberKind, numberKind, Number, raise}},
	"^":  {{numberKind, numberKind, Number, raise}},
	"..": {{numberKind, numberKind, ListOf(Number), makeRange}},

	"==": {{anyKind, anyKind, Bool, equality(true)}},
	"!=": {{anyKind, anyKind, Bool, equality(false)}},
	"<":  ordering(func(order int) bool { return order < 0 }),
	"<=": ordering(func(order int) bool { return order <= 0 }),
	">":  ordering(func(order int) bool { return order > 0 }),
	">=": ordering(func(order int) bool { return order >= 0 }),
	"in": {{anyKind, listKind, Bool, inList}, {keyKinds, objectKind, Bool, inObject}},

	"contains":   {onStrings(strings.Contains)},
	"startsWith": {onStrings(strings.HasPrefix)},
	"endsWith":   {onStrings(strings.HasSuffix)},
	"matches":    {{stringKind, stringKind, Bool, matches}},
}

// operate applies the first of an operator's overloads that takes operands of these kinds. It
// never converts an operand.
func (e *evaluator) operate(operator string, a, b any) (any, error) {
	for _, o := range operators[operator] {
		if o.left&kindOf(a) != 0 && o.right&kindOf(b) != 0 {
			return o.run(e, a, b)
		}
	}
	return nil, wrongOperands(operator, kindOf(a), kindOf(b))
}

// wrongOperands returns the error for operands that no overload takes, with a hint for the
// common mistakes.
func wrongOperands(operator string, left, right kind) error {
	hint := conversionHint(left, right)
	switch {
	case operator == "in" && right == stringKind:
		hint = "; to search a string, write TEXT contains PART"
	case operator == "contains" && left == listKind:
		hint = "; to search a list, write ITEM in LIST"
	case operator == "+" && left == listKind && right == listKind:
		hint = "; join lists with concat()"
	}
	return typeErrorf("%s does not work on %s and %s%s", operator, left, right, hint)
}

func conversionHint(left, right kind) string {
	if left|right == stringKind|numberKind {
		return "; convert one with string() or float()"
	}
	return ""
}

func onNumbers(operation arithmetic) overload {
	return overload{numberKind, numberKind, Number, func(_ *evaluator, a, b any) (any, error) {
		return operation.apply(a.(json.Number), b.(json.Number))
	}}
}

func raise(e *evaluator, a, b any) (any, error) {
	const steps = 32 // a power takes up to that many squarings
	if err := e.spend(steps); err != nil {
		return nil, err
	}
	return arithmetic(power).apply(a.(json.Number), b.(json.Number))
}

func onStrings(test func(a, b string) bool) overload {
	return overload{stringKind, stringKind, Bool, func(e *evaluator, a, b any) (any, error) {
		return test(a.(string), b.(string)), e.read(a)
	}}
}

// swapped returns an operation that takes its operands in the other order.
func swapped(run func(e *evaluator, a, b any) (any, error)) func(e *evaluator, a, b any) (any, error) {
	return func(e *evaluator, a, b any) (any, error) { return run(e, b, a) }
}

func concatenate(e *evaluator, a, b any) (any, error) {
	if err := cmp.Or(e.made(a), e.made(b)); err != nil {
		return nil, err
	}
	return a.(string) + b.(string), nil
}

// makeRange is a..b: the whole numbers from a to b, both included. It is empty if b is less than
// a. The budget is charged before the list is made, so a huge range fails at once.
func makeRange(e *evaluator, a, b any) (any, error) {
	difference, err := arithmetic(subtract).apply(b.(json.Number), a.(json.Number))
	if err != nil {
		return nil, err
	}
	first, _ := toDecimal(a.(json.Number)) // the subtraction has read it
	span, err := toDecimal(difference)
	if err != nil {
		return nil, err
	}
	if !first.IsInteger() || !span.IsInteger() {
		return nil, fmt.Errorf("a range needs whole numbers, not %s and %s", show(a), show(b))
	}
	if span.IsNegative() {
		return []any{}, nil
	}

	last, err := toInt(difference)
	if err != nil || last >= maxSteps {
		return nil, errSteps
	}
	size := last + 1
	if err := cmp.Or(e.spend(size), e.allocateEach(size, bytesPerItem+int(magnitude(first)))); err != nil {
		return nil, err
	}
	list := make([]any, size)
	for i := range list {
		list[i] = json.Number(first.String())
		first = first.Add(one)
	}
	return list, nil
}

func equality(want bool) func(e *evaluator, a, b any) (any, error) {
	return func(e *evaluator, a, b any) (any, error) {
		same, err := e.equal(a, b, 0)
		return same == want, err
	}
}

func (e *evaluator) equal(a, b any, depth int) (bool, error) {
	if err := e.descend(depth); err != nil || kindOf(a) != kindOf(b) {
		return false, err
	}

	switch a := a.(type) {
	case nil, bool:
		return a == b, nil
	case *time.Location:
		return a.String() == b.(*time.Location).String(), nil
	case []any:
		b := b.([]any)
		if len(a) != len(b) {
			return false, nil
		}
		for i := range a {
			if same, err := e.equal(a[i], b[i], depth+1); err != nil || !same {
				return false, err
			}
		}
		return true, nil
	case map[string]any:
		return e.equalObjects(a, b.(map[string]any), depth)
	}
	order, err := e.compare(a, b)
	return order == 0, err
}

func (e *evaluator) equalObjects(a, b map[string]any, depth int) (bool, error) {
	if len(a) != len(b) {
		return false, nil
	}
	if err := e.read(a); err != nil {
		return false, err
	}
	for _, key := range sortedKeys(a) { // in order, so that the steps are the same each time
		other, ok := b[key]
		if !ok {
			return false, nil
		}
		if same, err := e.equal(a[key], other, depth+1); err != nil || !same {
			return false, err
		}
	}
	return true, nil
}

func ordering(holds func(order int) bool) []overload {
	run := func(e *evaluator, a, b any) (any, error) {
		order, err := e.compare(a, b)
		return holds(order), err
	}
	var overloads []overload
	for _, k := range []kind{numberKind, stringKind, dateKind, durationKind} {
		overloads = append(overloads, overload{k, k, Bool, run})
	}
	return overloads
}

// compare orders two numbers, strings, dates or durations.
func (e *evaluator) compare(a, b any) (int, error) {
	if kindOf(a) == kindOf(b) {
		switch a := a.(type) {
		case json.Number:
			return compareNumbers(a, b.(json.Number))
		case string:
			b := b.(string)
			return strings.Compare(a, b), e.spend(min(len(a), len(b)) / bytesPerStep)
		case time.Time:
			return a.Compare(b.(time.Time)), nil
		case time.Duration:
			return cmp.Compare(a, b.(time.Duration)), nil
		}
	}
	return 0, typeErrorf("cannot compare %s with %s", kindOf(a), kindOf(b))
}

func inList(e *evaluator, a, b any) (any, error) {
	for _, item := range b.([]any) {
		if same, err := e.equal(a, item, 0); err != nil || same {
			return same, err
		}
	}
	return false, nil
}

func inObject(e *evaluator, a, b any) (any, error) {
	_, found, err := e.lookUp(b, a)
	return found, err
}

// A pattern is a regular expression and the size of its program. Matching takes
// at most that size times the length of the text.
type pattern struct {
	*regexp.Regexp
	size int
}

func compilePattern(source string) (*pattern, error) {
	const maxPattern = 10_000
	if len(source) > maxPattern {
		return nil, fmt.Errorf("a pattern has at most %d bytes", maxPattern)
	}
	parsed, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return nil, fmt.Errorf("%s is not a valid pattern: %s", show(source), text.PatternCause(err))
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return nil, err
	}
	compiled, err := regexp.Compile(source)
	return &pattern{Regexp: compiled, size: len(program.Inst)}, err
}

func matches(e *evaluator, a, b any) (any, error) {
	subject := a.(string)
	source := b.(string)
	p := e.patterns[source]
	if p == nil {
		var err error
		p, err = compilePattern(source)
		if err != nil {
			return nil, err
		}
		if err := cmp.Or(e.spend(p.size), e.allocateEach(p.size, bytesPerMember)); err != nil {
			return nil, err
		}
		if e.patterns == nil {
			e.patterns = map[string]*pattern{}
		}
		e.patterns[source] = p
	}
	if err := e.spend(p.size * (len(subject)/64 + 1)); err != nil {
		return nil, err
	}
	return p.MatchString(subject), nil
}
