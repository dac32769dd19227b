package expression

import (
	"errors"
	"math/rand/v2"
	"regexp"
	"testing"

	"github.com/expr-lang/expr"
	"github.com/google/go-cmp/cmp"

	"github.com/compose/compose/internal/testkit/thorough"
)

// exactSchema describes variables of which none is optional, null or of two types.
const exactSchema = `{
	"properties": {
		"n": {"type": "integer"},
		"ok": {"type": "boolean"},
		"name": {"type": "string"},
		"team": {"enum": ["billing", "tech"]},
		"list": {"items": {"type": "integer"}},
		"order": {"$ref": "#/$defs/row"},
		"rows": {"items": {"$ref": "#/$defs/row"}}
	},
	"required": ["n", "ok", "name", "team", "list", "order", "rows"],
	"$defs": {"row": {"properties": {"id": {"type": "integer"}, "sku": {"type": "string"}}, "required": ["id", "sku"]}}
}`

// A grammar has the correct ways to write each type of value. <int> is a place
// for a value of that type, and in <bool:row> the item # is a row. A place that
// ends in ! never gets a mistake: one there would make a value of two types, of
// which Check cannot be sure.
type grammar map[string][]string

var leaves = grammar{
	"int":     {`0`, `1`, `2`, `7`, `n`, `order.id`},
	"string":  {`''`, `'a'`, `"b a"`, `name`, `order.sku`},
	"bool":    {`true`, `false`, `ok`, `(team == 'tech')`, `(team in ['billing'])`, `('id' in order)`},
	"ints":    {`[3, 1, 2]`, `list`},
	"strings": {`['b', 'a']`, `[name]`},
	"row":     {`order`, `({id: 1, sku: 'a'})`},
	"rows":    {`rows`, `[order]`},
}

var compounds = grammar{
	"int": {
		`(<int> + <int>)`, `(<int> - <int> * 3)`, `(-<int>)`, `(<int> % 5)`, `int(<int> / 4)`, `int(floor(<int> * 0.5))`, `int(round(<int> / 2))`,
		`abs(<int>)`, `max(<int>, <int>)`, `min(<ints!>, <int>)`, `bitxor(<int>, <int>)`, `(<bool> ? <int!> : <int!>)`,
		`len(<string>)`, `len(<rows>)`, `indexOf(<string>, <string>)`, `sum(<ints>)`, `sum(<rows>, <int:row>)`, `count(<ints>, <bool:int>)`,
		`reduce(<ints!>, #acc + <int!:int>, <int!>)`, `(first(<ints!>) ?? <int!>)`, `(findIndex(<rows>, <bool:row>) ?? -1)`,
		`(find(<rows!>, <bool:row>)?.id ?? 0)`, `(<row>).id`, `(<ints>)[<int>]`, `(let v = <int>; v + v)`,
	},
	"string": {
		`(<string> + <string>)`, `upper(<string>)`, `trim(<string>)`, `trimPrefix(<string>, <string>)`, `string(<int>)`,
		`replace(<string>, <string>, <string>)`, `join(<strings>, <string>)`, `(<string>)[<int>:<int>]`, `(<row>)['sku']`,
		`toJSON(<rows>)`, `fromBase64(toBase64(<string>))`, `(if <bool> { <string!> } else { <string!> })`,
	},
	"bool": {
		`(!<bool>)`, `(<bool> && <bool>)`, `(<bool> or <bool>)`, `(<int> == <int>)`, `(<int> < <int> <= <int>)`, `(<int> / 2 > <int>)`,
		`(<string> != <string>)`, `(<string> >= <string>)`, `(<string> contains <string>)`, `(<string> not startsWith <string>)`,
		`(<string> matches '^a|b$')`, `(<int> in <ints>)`, `(<string> in <strings>)`, `(<row> == <row>)`, `(<row> != nil)`,
		`all(<ints>, <bool:int>)`, `any(<rows>, <bool:row>)`, `one(<strings>, <bool:string>)`, `none(<ints>, <bool:int>)`,
	},
	"ints": {
		`[<int!>, <int!>]`, `(<int> % 5 .. <int> % 9)`, `map(<rows>, <int:row>)`, `(<ints> | filter(<bool:int>))`, `sort(<ints>)`,
		`reverse(<ints>)`, `uniq(<ints>)`, `concat(<ints!>, [0], <ints!>)`, `flatten([<ints!>, [<int!>]])`, `take(<ints>, 2)`, `(<ints>)[<int>:]`,
	},
	"strings": {`split(<string>, <string>)`, `map(<ints>, <string:int>)`, `sort(<strings>, 'desc')`, `sort(keys(<row>))`},
	"row":     {`({id: <int>, sku: <string>})`, `(<rows>)[0]`, `(last(<rows!>) ?? order)`},
	"rows":    {`filter(<rows>, <bool:row>)`, `map(<ints>, <row:int>)`, `[<row!>, <row!>]`, `(<rows>)[:<int>]`},
}

var place = regexp.MustCompile(`<(\w+)(!?)(?::(\w+))?>`)

// A generator writes random expressions, and variables that fit exactSchema.
type generator struct {
	*rand.Rand
	mistakes int // how many more places may get a value of a random type
}

func newGenerator() *generator { return &generator{Rand: rand.New(rand.NewPCG(1, 2))} }

func (g *generator) pick(options ...string) string { return options[g.IntN(len(options))] }

func (g *generator) anyType() string { return g.pick(sortedKeys(leaves)...) }

// expression writes a value of the wanted type. The type of # is item, or "" outside a predicate.
func (g *generator) expression(want, item string, depth int, mayErr bool) string {
	if mayErr && g.mistakes > 0 && g.IntN(4) == 0 {
		g.mistakes--
		want = g.anyType()
	}
	if depth == 0 || g.IntN(6) == 0 {
		if item == want && g.IntN(3) > 0 {
			return "(#)"
		}
		return g.pick(leaves[want]...)
	}
	return place.ReplaceAllStringFunc(g.pick(compounds[want]...), func(match string) string {
		parts := place.FindStringSubmatch(match)
		inner := item
		if parts[3] != "" {
			inner = parts[3]
		}
		return g.expression(parts[1], inner, depth-1, mayErr && parts[2] == "")
	})
}

// variables returns Go values, as expr takes them.
func (g *generator) variables() map[string]any {
	row := func() any { return map[string]any{"id": g.IntN(5), "sku": g.pick("a", "b", "")} }
	list := []any{}
	rows := []any{}
	for range g.IntN(5) {
		list = append(list, g.IntN(9)-2)
		rows = append(rows, row())
	}
	return map[string]any{
		"n":     g.IntN(9) - 4,
		"ok":    g.IntN(2) == 0,
		"name":  g.pick("", "ab", " a b "),
		"team":  g.pick("billing", "tech"),
		"list":  list,
		"order": row(),
		"rows":  rows,
	}
}

func asJSON(t *testing.T, vars map[string]any) map[string]any {
	return decode(t, encode(t, vars)).(map[string]any)
}

func TestRandomExpressionsHaveTheValueThatExprGives(t *testing.T) {
	g := newGenerator()
	for range thorough.Size(1000, 3000) {
		source := g.expression(g.anyType(), "", 4, false)
		vars := g.variables()
		want, wantErr := expr.Eval(source, vars)
		got, err := compile(t, "${"+source+"}").Eval(asJSON(t, vars))
		if (err != nil) != (wantErr != nil) {
			t.Fatalf("%s with %v: got the error %v, and expr %v", source, vars, err, wantErr)
		}
		if diff := cmp.Diff(encode(t, want), encode(t, got)); diff != "" {
			t.Fatalf("%s with %v: %s", source, vars, diff)
		}
	}
}

func TestCheckAcceptsEveryCorrectExpression(t *testing.T) {
	g := newGenerator()
	scope := FromSchema([]byte(exactSchema))
	for range thorough.Size(1000, 3000) {
		source := g.expression(g.anyType(), "", 4, false)
		if _, problems := compile(t, "${"+source+"}").Check(scope); len(problems) > 0 {
			t.Fatalf("%s: %+v", source, problems)
		}
	}
}

func TestWhatCheckAcceptsHasNoTypeErrorAndIsOfTheTypeThatItGives(t *testing.T) {
	g := newGenerator()
	scope := FromSchema([]byte(exactSchema))
	rejected := 0
	tries := thorough.Size(1500, 5000)
	for range tries {
		g.mistakes = 1
		source := g.expression(g.anyType(), "", 3, true)
		v := compile(t, "${"+source+"}")
		want, problems := v.Check(scope)
		if len(problems) > 0 {
			rejected++
			continue
		}

		value, err := v.Eval(asJSON(t, g.variables()))
		if _, ok := errors.AsType[*typeError](err); ok {
			t.Fatalf("Check accepts %v", err)
		}
		if _, problems := compile(t, value).CheckAgainst(nil, want); err == nil && len(problems) > 0 {
			t.Fatalf("%s is %s: %+v", source, encode(t, value), problems)
		}
	}
	if rejected < tries/4 || rejected > tries*3/4 {
		t.Errorf("Check rejects %d of %d, so the test shows little", rejected, tries)
	}
}
