package expression

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// marked returns a source without the ‸ that marks a place in it, and the offset of that place.
func marked(source string) (string, int) {
	return strings.Replace(source, "‸", "", 1), strings.Index(source, "‸")
}

func TestCompileNamesTheCauseAndThePlace(t *testing.T) {
	const tooLarge = "the expression has more than 10000 parts"
	tests := [][2]string{
		{`é ‸${n`, `this ${ is not closed: a } or a quote is missing; write $${ for the text itself`},
		{`‸${'a}`, `this ${ is not closed: a } or a quote is missing; write $${ for the text itself`},
		{`a ‸${ }`, `the expression is empty; write $${ for the text itself`},
		{`${n ‸+}`, `the expression ends too early`},
		{`${'é' ‸= 1}`, `unexpected "="; write == to compare`},
		{`${1 + $‸{n}}`, `unexpected "{"; inside an expression, write a name without ${ and }`},
		{`${1 + ‸now()}`, `there is no now(): an expression has no clock; get the time from an input or a tool`},
		{`${'é' | ‸uper()}`, `unknown function "uper"; did you mean "upper"?`},
		{`${‸frobnicate()}`, `unknown function "frobnicate"`},
		{`${map(list, {id‸: #})}`, `unexpected ":"; to make an object in a predicate, put it in parentheses: ({…})`},
		{`${0 < ‸env.UNSET < 1}`, `the variable UNSET is not set; set it, or write ${env.UNSET:-default}`},
		{`${‸b'a'}`, `JSON has no bytes; write a string, without the b`},
		{`${‸1e999}`, `a number is out of range: it would have more than 400 digits`},
		{`${‸env.UNSET}`, `the variable UNSET is not set; set it, or write ${env.UNSET:-default}`},
		{`${keys(‸env)}`, `env is read one variable at a time, as env.NAME`},
		{`${‸env[name]}`, `env is read one variable at a time, as env.NAME`},
		{`${let ‸env = 1; 2}`, `env cannot be the name of a variable`},
		{`‸${'` + strings.Repeat("a", maxLength) + `'}`, `this ${ is not closed within 32 KiB, the most for one expression`},
		{`${` + strings.Repeat("1+", 5000) + `1‸+1}`, tooLarge},
		{`‸${` + strings.Repeat("(", 99) + "a" + strings.Repeat(" ?: b)", 99) + `}`, tooLarge},
		{`‸${` + strings.Repeat("1 < (", 99) + "a" + strings.Repeat(") < 2", 99) + `}`, tooLarge},
	}
	for _, test := range tests {
		source, offset := marked(test[0])
		v, got := Compile(map[string]any{"a": []any{1, source}}, testEnv)
		want := []Problem{{Keys: []string{"a", "1"}, Offset: offset, Message: test[1]}}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%.60s: %s", source, diff)
		}
		if _, problems := v.Check(Object("", nil)); len(problems) > 0 {
			t.Errorf("%.60s: Check adds %+v", source, problems)
		}
		if _, err := v.Eval(nil); err == nil {
			t.Errorf("%.60s: Eval gives no error", source)
		}
	}
}

// FuzzValue looks for a panic, a problem outside its string, and a result that is not JSON.
func FuzzValue(f *testing.F) {
	for _, source := range asInExpr {
		f.Add("${" + source + "}")
	}
	f.Add(`a $${ ${env.UNSET:-b} ${'é' + ${env.STAGE} /* } */} ${order?.lines[0].sku ?? name[1:] // }`)

	scope := FromSchema([]byte(exactSchema))
	vars := decode(f, testVars).(map[string]any)
	f.Fuzz(func(t *testing.T, source string) {
		v, problems := Compile(source, testEnv)
		_, more := v.CheckAgainst(scope, scope)
		for _, problem := range append(problems, more...) {
			if problem.Offset < 0 || problem.Offset > len(source) || problem.Message == "" {
				t.Errorf("got the problem %+v", problem)
			}
		}
		if value, err := v.eval(nearlySpent(vars)); err == nil {
			encode(t, value)
		}
	})
}

// nearlySpent returns an evaluator that reaches its limits quickly.
func nearlySpent(vars map[string]any) *evaluator {
	return &evaluator{vars: vars, budget: budget{steps: maxSteps - 100_000, memory: maxMemory - 2<<20}}
}
