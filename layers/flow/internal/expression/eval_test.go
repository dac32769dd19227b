package expression

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/builtin"
	"github.com/google/go-cmp/cmp"

	"github.com/compose/compose/internal/schema"
)

func decode(t testing.TB, source string) any {
	t.Helper()
	value, err := schema.Decode([]byte(source))
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func encode(t testing.TB, value any) string {
	t.Helper()
	raw, err := schema.Encode(value)
	if err != nil {
		t.Fatalf("%v: %v", value, err)
	}
	return string(raw)
}

func testEnv(name string) (string, bool) {
	value, ok := map[string]string{"STAGE": "prod", "EMPTY": "", "SOURCE": `' + ${1 + 1} + '`}[name]
	return value, ok
}

func compile(t testing.TB, source any) *Value {
	t.Helper()
	v, problems := Compile(source, testEnv)
	if len(problems) > 0 {
		t.Fatalf("%v: %+v", source, problems)
	}
	return v
}

const testVars = `{
	"n": 5000, "same": 5000.0, "price": 19.99, "big": 12345678901234567890123, "none": null,
	"name": "Zoë", "data": "${1 + 1}",
	"list": [3, 1.0, 2, 1],
	"order": {"id": 7, "note": null, "lines": [{"sku": "b", "cost": 0.1}, {"sku": "a", "cost": 0.2}]}
}`

func TestEval(t *testing.T) {
	tests := map[string][][2]string{
		"an expression alone keeps its type": {
			{`${n}`, `5000`},
			{`${ none }`, `null`},
			{`${order.lines[0]}`, `{"cost":0.1,"sku":"b"}`},
			{`${n} `, `"5000 "`},
			{``, `""`},
		},
		"pieces are joined as text": {
			{`${name}: ${same}, ${true}, [${none}] ${list} ${{b: "<", a: nil}}`, `"Zoë: 5000, true, [] [3,1,2,1] {\"a\":null,\"b\":\"<\"}"`},
			{`$${n} costs $5 {} $`, `"${n} costs $5 {} $"`},
			{`${'$'}${n}`, `"$5000"`},
		},
		"braces nest": {
			{`${{a: {b: 1}}.a.b}`, `1`},
			{"${'}' + \"{\\\"\" + `}`}", `"}{\"}"`},
			{`${1 /* it's } */ + 1}`, `2`},
			{"${1 // it's one\n + 1}", `2`},
			{`${1 // it's one}!`, `"1!"`},
			{`${'${n}'}`, `"${n}"`},
		},
		"the environment and data are values": {
			{`${env.STAGE}`, `"prod"`},
			{`${env.SOURCE}`, `"' + ${1 + 1} + '"`},
			{`${env.UNSET:-it's http://a}/b`, `"it's http://a/b"`},
			{`${env.EMPTY:-5}`, `"5"`},
			{`${env.STAGE == 'prod' && env['STAGE'] == 'prod'}`, `true`},
			{`${env?.UNSET ?? 'no'}`, `"no"`},
			{`${'é' + ${env.SOURCE} + ${env.UNSET:-it's}}`, `"é' + ${1 + 1} + 'it's"`},
			{`${'<${env.SOURCE}> $${env.STAGE}'}`, `"<' + ${1 + 1} + '> ${env.STAGE}"`},
			{`${data} ${upper(data)}`, `"${1 + 1} ${1 + 1}"`},
		},
		"numbers are decimal": {
			{`${n == 5000 && n == 5000.0 && n == same && n == 5e3}`, `true`},
			{`${price * 100}`, `1999`},
			{`${0.1 + 0.2 == 0.3}`, `true`},
			{`${sum(order.lines, .cost)}`, `0.3`},
			{`${[1 / 3, 2 / 3, 1 / 8, 1 / 3000]}`, `[0.33333333333333333333,0.66666666666666666667,0.125,0.00033333333333333333333]`},
			{`${[5.5 % 2, 2 ** -2, 4 ** 0.5, 0 ** 0, -price]}`, `[1.5,0.25,2,1,-19.99]`},
			{`${round(1000 * 1.005 ** 360, 2)}`, `6022.58`},
			{`${[round(2.675, 2), round(-2.5), int('12.9'), float(' 1.50\n')]}`, `[2.68,-3,12,1.5]`},
			{`${same in [5000] && [same] == [n] && {a: same} == {a: n}}`, `true`},
			{`${[uniq(list), sort([10, 9.5, 1e1]), list[1.0], 1.0..2]}`, `[[3,1,2],[9.5,10,10],1,[1,2]]`},
			{`${[string(same), toJSON(same), type(same), keys(groupBy([n, same], #))]}`, `["5000","5000","int",["5000"]]`},
		},
		"large integers stay exact": {
			{`${big + 1}`, `12345678901234567890124`},
			{`${big == 12345678901234567890123 && big != 12345678901234567890124}`, `true`},
			{`${'é' + string(9007199254740993 * 1_000_000_000_000_000_000_000)}`, `"é9007199254740993000000000000000000000"`},
			{`${[max(big, big + 1), min([big + 1, big]), sum([big, 1])] | map(# - big)}`, `[1,0,1]`},
			{`${fromJSON(toJSON([big]))}`, `[12345678901234567890123]`},
			{`${big..big + 1}`, `[12345678901234567890123,12345678901234567890124]`},
			{`${[2 ** 100, 0xFFFFFFFFFFFFFFFFFF, -9223372036854775808]}`, `[1267650600228229401496703205376,4722366482869645213695,-9223372036854775808]`},
			{`${{12345678901234567890123: 'a'}[big]}`, `"a"`},
		},
		"what may be missing is read with ?.": {
			{`${[order?.missing, none?.a.b, none?.a[0].b, list?.[9], none?.[1:], get(order, 'x'), get(none, 'x'), get(list, 'x')]}`, `[null,null,null,null,null,null,null,null]`},
			{`${[order?.missing ?? 1, order.note ?? 2, false ?? 3]}`, `[1,2,false]`},
			{`${none == null && null == nil && 'note' in order && 'x' not in order}`, `true`},
			{`${{a: nil} != {b: nil} && {a: nil} != {}}`, `true`},
			{`${false && order.missing || true || order.missing}`, `true`},
		},
		"objects are listed by key": {
			{`${let o = {c: 1, a: 2, b: 3}; [keys(o), values(o), toPairs(o)]}`, `[["a","b","c"],[2,3,1],[["a",2],["b",3],["c",1]]]`},
		},
		"strings count characters": {
			{`${[len(name), name[2], name[-1:], indexOf('ëa', 'a'), join([1.0, 'a', true], '-')]}`, `[3,"ë","ë",1,"1-a-true"]`},
		},
		"dates leave as strings": {
			{`${[date('2024-02-28') + duration('48h'), duration('1m') * 1.5, timezone('UTC')]}`, `["2024-03-01T00:00:00Z","1m30s","UTC"]`},
			{`${duration('1h') + date('2024-01-31T08:00:00')}`, `"2024-01-31T09:00:00Z"`},
			{`${date('2024-01-31').AddDate(0, 0, 1).Format('2 Jan')}`, `"1 Feb"`},
		},
	}
	for name, cases := range tests {
		t.Run(name, func(t *testing.T) {
			for _, c := range cases {
				got, err := compile(t, c[0]).Eval(decode(t, testVars).(map[string]any))
				if err != nil {
					t.Errorf("%s: %v", c[0], err)
				} else if encode(t, got) != c[1] {
					t.Errorf("%s\n got %s\nwant %s", c[0], encode(t, got), c[1])
				}
			}
		})
	}
}

func TestEvalGoesThroughListsAndObjects(t *testing.T) {
	source := decode(t, `{"${n}": ["${n}", {"a": "#${n}"}, 1.50, null, []]}`)
	got, err := compile(t, source).Eval(map[string]any{"n": json.Number("1")})
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(decode(t, `{"${n}": [1, {"a": "#1"}, 1.50, null, []]}`), got); diff != "" {
		t.Error(diff)
	}
}

// asInExpr has expressions whose values are the same here and in expr itself.
var asInExpr = []string{
	`[0x2A, 0o52, 0b101010, .5, 1_000, 1e3, "a\tb\u00e9"]`,
	`[1 + 2 * 3, 7 / 2, -7 % 3, 2 ^ 3 ** 2, -2 ** 2, +1, 1 < 2 < 3, 'a' < 'b', 1 >= 1, 1 <= 0]`,
	`[not true, !false, true and false, true or false, true ? 1 : 2, true ?: false, nil ?? 1]`,
	`if 1 > 2 { 'a' } else if true { 'b' } else { 'c' }`,
	`['ab' contains 'b', 'ab' startsWith 'a', 'ab' not endsWith 'a', 'ab' matches '^a.$', 1 in 1..3, 'a' in {a: 1}]`,
	`let a = 1..5; [a[0], a[-1], a[1:4], a[1:-1], a[:3], a[3:], a[:], a[4:2], a[-9:9], 3..1, 'hello'[1:3]]`,
	`let x = 2; let y = 3; x; x * y`,
	`[{1: 'one'}['1'], {('a' + 'b'): 1}, 'foo' in $env]`,
	`'A b' | lower() | split(' ') | map(upper(#))`,
	`[trim('  a '), trim('_a_', '_'), trimPrefix('ab', 'a'), trimSuffix('ab', 'b'), hasPrefix('ab', 'a'), hasSuffix('ab', 'a')]`,
	`[split('a,b,c', ',', 2), split('', ','), splitAfter('a,b', ','), replace('aaa', 'a', 'b'), replace('aaa', 'a', 'b', 2), repeat('ab', 2)]`,
	`[indexOf('apple pie', 'pie'), lastIndexOf('aXa', 'a'), indexOf('a', 'b'), join(['a', 'b']), join(['a', 'b'], ',')]`,
	`[max(5, 7, 3), max([5, 7], 9, [[3, 12]]), min([5, 7], 2), max([]), abs(-5), log2(8), ceil(1.5), floor(-1.5), round(1.5)]`,
	`[mean([1, 2]), mean([]), median([3, 1, 2]), median([4, 1, 2, 3]), median([]), sum([]), sum(1..3), sum(1..3, # * 2)]`,
	`[all([], false), all(1..3, # > 1), any(1..3, # > 2), one(1..3, # > 1), one(1..3, # > 2), none(1..3, {# > 3})]`,
	`[find(1..4, # > 2), findIndex(1..4, # > 2), findLast(1..4, # > 2), findLastIndex(1..4, # > 2), find(1..4, false), findIndex(1..4, false), findLastIndex(1..4, false)]`,
	`[filter(0..9, # % 2 == 0), map(1..3, # * #index), count(1..4, # > 1), count([true, false, true])]`,
	`filter([{a: [1], b: 1}, {a: [1], b: 2}], {let p = #; any(.a, # == p.b)})`,
	`[groupBy(1..5, # % 2)[1], groupBy(1..3, # > 1)[true], groupBy(['a', 'ab'], #[:1]).a]`,
	`[reduce(1..9, #acc + #), reduce(1..3, #acc + #index, 10), reduce([], #acc + #, 0)]`,
	`[concat([1], [2], []), flatten([1, [2, [3]]]), uniq([1, 2, 1, 'a', 'a']), reverse([3, 1]), take(1..4, 2), take([1], 5)]`,
	`[first([1, 2]), last([1, 2]), first([]), last([]), get([1], 1), get([1, 2], -1), get({a: 1}, 'a')]`,
	`[sort([3, 1, 4]), sort(['b', 'a'], 'desc'), sortBy([{a: 2}, {a: 1}], .a), sortBy(1..3, #, 'desc')]`,
	`[keys({a: 1}), values({a: 1}), toPairs({a: 1}), fromPairs([['a', 1]]).a, merge({a: 1, b: 2}, {b: 3}).b, len({a: 1})]`,
	`[type(nil), type(true), type(1), type(1.5), type(''), type([]), type({}), type(date('2023-08-14')), type(duration('1h'))]`,
	`[int('123'), int(-1.9), float('123.45'), string(123), string(true), toJSON({a: [1, {}], b: []}), fromJSON('{"a": [1]}')]`,
	`[toBase64('Hello World'), fromBase64('SGk=')]`,
	`[bitand(10, 12), bitor(10, 12), bitxor(10, 12), bitnand(10, 12), bitnot(10), bitshl(45, 2), bitshr(45, 2), bitushr(-5, 2)]`,
	`let d = date('2023-08-14 10:20:30'); [d.Year(), d.Month(), d.Day(), d.Hour(), d.Minute(), d.Second(), d.Weekday(), d.YearDay(), d.Unix()]`,
	`let d = date('2023-08-14'); [d + duration('1h'), d - duration('1h') < d, (d - date('2023-08-13')).Hours(), d.Before(d), d == d]`,
	`[date('14.08.2023', '02.01.2006', 'UTC').In(timezone('UTC')), date('2023-08-14T00:00:00+02:00').UTC(), duration('1h').Seconds()]`,
}

func TestTheLanguageIsThatOfExpr(t *testing.T) {
	for _, source := range asInExpr {
		want, err := expr.Eval(source, map[string]any{})
		if err != nil {
			t.Errorf("expr: %v", err)
			continue
		}
		v := compile(t, "${"+source+"}")
		got, err := v.Eval(nil)
		if err != nil {
			t.Error(err)
		} else if encode(t, got) != encode(t, want) {
			t.Errorf("%s\n got %s\nwant %s", source, encode(t, got), encode(t, want))
		}
		if _, problems := v.Check(Object("", nil)); len(problems) > 0 {
			t.Errorf("%s: %+v", source, problems)
		}
	}
}

func TestEveryBuiltinOfExprButNowIsComparedWithIt(t *testing.T) {
	all := strings.Join(asInExpr, " ")
	for _, name := range builtin.Names {
		if name != "now" && !regexp.MustCompile(`\b`+name+`\(`).MatchString(all) {
			t.Errorf("no expression calls %s", name)
		}
	}
	if len(functions) != len(builtin.Names)-1 {
		t.Errorf("there are %d functions, and expr has %d with now", len(functions), len(builtin.Names))
	}
}

func TestEvalErrorsQuoteTheExpressionAndNameTheCause(t *testing.T) {
	tests := [][2]string{
		{`order.total > 5`, `order has no key "total"; read it with ?. if it may be absent`},
		{`order.total ?? 5`, `order has no key "total"; read it with ?. if it may be absent`},
		{`order.lines[0].cots`, `order.lines[0] has no key "cots"; did you mean "cost"?`},
		{`map(order.lines, .x)`, `map: # has no key "x"; read it with ?. if it may be absent`},
		{`order.note.text`, `order.note is null, so it has no "text"; read it with ?. if it may be null`},
		{`ordr`, `unknown variable "ordr"; did you mean "order"?`},
		{`list[4]`, `list has no index 4: its length is 4`},
		{`list[0.5]`, `list: 0.5 is not a whole number`},
		{`name.first`, `name: cannot read "first" of a string`},
		{`n ? 1 : 2`, `the condition n must be a boolean, not a number`},
		{`true && none`, `the condition none must be a boolean, not null`},
		{`!'a'`, `a condition must be a boolean, not a string`},
		{`filter(list, #)`, `filter: the predicate's result must be a boolean, not a number`},
		{`none > 1`, `> does not work on null and a number`},
		{`name + 1`, `+ does not work on a string and a number; convert one with string() or float()`},
		{`sort([1, 'a'])`, `sort: cannot compare a string with a number`},
		{`upper(list)`, `argument 1 of upper must be a string, not a list`},
		{`int(repeat('x', 99))`, `int: a string of 99 bytes is not a number`},
		{`{(none): 1}`, `a key must be a string or a number or a boolean, not null`},
		{`duration('1h') * 1e9`, `a duration is at most 292 years`},
		{`1 / 0`, `division by zero`},
		{`1 % 0`, `division by zero`},
		{`0 ** -1`, `division by zero`},
		{`(-1) ** 0.5`, `the result is not a finite number`},
		{`1..2.5`, `a range needs whole numbers, not 1 and 2.5`},
		{`bitshl(1, -1)`, `bitshl: the count -1 is negative`},
		{`fromBase64('/w==')`, `fromBase64: the result is not UTF-8 text`},
		{`timezone('Local')`, `timezone: the machine's time zone cannot be read; name one, such as "Europe/Zurich"`},
		{`date('2024-01-01').Local().Hour()`, `a date has no method "Local"`},
	}
	for _, test := range tests {
		_, err := compile(t, "a ${"+test[0]+"}").Eval(decode(t, testVars).(map[string]any))
		if want := "${" + test[0] + "}: " + test[1]; err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("\n got %v\nwant %s", err, want)
		}
	}
}

func TestEvalIsBounded(t *testing.T) {
	const doubled = `reduce(1..100, [#acc, #acc], 0)`
	tests := []struct {
		source string
		want   error
	}{
		{`1..1e18`, errSteps},
		{`1..1e30`, errSteps},
		{`let a = 1..9999; all(a, all(a, true))`, errSteps},
		{`let a = 1..9999; count(a, 0 in a)`, errSteps},
		{`repeat('a', 1e6) matches '(a{1,30}){1,30}b'`, errSteps},
		{`flatten(` + doubled + `)`, errSteps},
		{doubled + ` == ` + doubled, errSteps},
		{doubled, errMemory},
		{`repeat('ab', 9e18)`, errMemory},
		{`reduce(1..99, #acc + #acc, 'a')`, errMemory},
		{`let s = repeat('a', 1e5); replace(s, 'a', s)`, errMemory},
		{`let s = repeat('a', 1e6); map(1..999, s)`, errMemory},
		{`let s = repeat('a', 1e6); join(map(1..999, s))`, errMemory},
		{`reduce(1..999, [#acc], 0)`, errDepth},
		{`9 ** 9 ** 9`, errRange},
		{`0.1 ** 1e9`, errRange},
		{`reduce(1..99, #acc * #acc, 2)`, errRange},
		{`float('1e999')`, errRange},
		{`round(1, 1e9)`, errRange},
	}
	for _, test := range tests {
		if _, err := compile(t, "${"+test.source+"}").eval(nearlySpent(nil)); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %v", test.source, err, test.want)
		}
	}
}

func TestEvalLeavesItsVariablesAlone(t *testing.T) {
	vars := decode(t, testVars).(map[string]any)
	source := `${[sort(list), reverse(list), uniq(list), median(list), concat(list[:1], [9]), concat(take(list, 1), [9]),
		sortBy(order.lines, .sku), merge(order, {id: 8}), flatten(list), let n = 1; n]}`
	if _, err := compile(t, source).Eval(vars); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(decode(t, testVars), any(vars)); diff != "" {
		t.Error(diff)
	}
}

func TestTheMachinesTimeZoneChangesNothing(t *testing.T) {
	local := time.Local
	t.Cleanup(func() { time.Local = local })
	time.Local = time.FixedZone("XYZ", 3600)

	got, err := compile(t, `${date('2024-01-01').Unix()} ${date('01 Jan 24 00:00 XYZ').Unix()}`).Eval(nil)
	if want := "1704067200 1704067200"; got != want {
		t.Errorf("got %v, %v; want %s", got, err, want)
	}
}

// perItem is what a step in a loop might evaluate.
const perItem = `${index + 1} of ${len(items)}: ${items[index].id} ${item.amount * 100 > 5000 && last(items).id != item.id}`

func loopVars(size int) map[string]any {
	items := make([]any, size)
	for i := range items {
		items[i] = map[string]any{"id": fmt.Sprint("p", i), "amount": json.Number("59.99")}
	}
	return map[string]any{"items": items, "item": items[7], "index": json.Number("7")}
}

func TestStepsDoNotGrowWithTheVariables(t *testing.T) {
	steps := func(size int) int {
		e := &evaluator{vars: loopVars(size)}
		if _, err := compile(t, []any{perItem, "${items}"}).eval(e); err != nil {
			t.Fatal(err)
		}
		return e.steps
	}
	if small, large := steps(10), steps(10_000); small != large {
		t.Errorf("%d steps with 10 items, and %d with 10,000", small, large)
	}
}

func TestStepsGrowLinearlyWithAList(t *testing.T) {
	for _, source := range []string{
		`sum(filter(items, .amount > 5), .amount)`,
		`join(uniq(map(items, .id)))`,
		`len(groupBy(items, .id)) + len(fromPairs(map(items, [.id, #index])))`,
		`fromJSON(toJSON(items)) == items`,
	} {
		steps := func(size int) int {
			e := &evaluator{vars: loopVars(size)}
			if _, err := compile(t, "${"+source+"}").eval(e); err != nil {
				t.Fatal(err)
			}
			return e.steps
		}
		if small, large := steps(100), steps(10_000); large > 110*small {
			t.Errorf("%s: %d steps with 100 items, and %d with 10,000", source, small, large)
		}
	}
}

var manualExample = regexp.MustCompile("(?m)^\\| `(.*\\$\\{.*)` \\| `(.*)` \\|$")

func TestTheManualsExamples(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/expressions.md")
	if err != nil {
		t.Fatal(err)
	}
	_, block, _ := strings.Cut(string(page), "```json")
	block, _, _ = strings.Cut(block, "```")
	vars := map[string]any{"steps": map[string]any{"order": decode(t, block)}}

	examples := manualExample.FindAllStringSubmatch(string(page), -1)
	if len(examples) == 0 {
		t.Fatal("the page has no examples")
	}
	for _, example := range examples {
		got, err := compile(t, strings.ReplaceAll(example[1], `\|`, "|")).Eval(vars)
		if err != nil {
			t.Error(err)
		} else if diff := cmp.Diff(decode(t, example[2]), got); diff != "" {
			t.Errorf("%s: %s", example[1], diff)
		}
	}
}

func BenchmarkEval(b *testing.B) {
	v := compile(b, perItem)
	for _, size := range []int{100, 10_000, 100_000} {
		b.Run(fmt.Sprint("items=", size), func(b *testing.B) {
			vars := loopVars(size)
			b.ReportAllocs()
			for b.Loop() {
				if _, err := v.Eval(vars); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
