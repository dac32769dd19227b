package expression

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const triageSchema = `{
	"type": "object",
	"properties": {
		"team": {"enum": ["billing", "tech", "spam"]},
		"level": {"enum": [-1, 0, 1.0]},
		"score": {"type": "number"},
		"note": {"type": ["string", "null"]},
		"tags": {"type": "array", "items": {"enum": ["new", "old"]}},
		"lines": {"type": "array", "items": {"type": "object", "properties": {"sku": {"type": "string"}}}},
		"extra": {"type": "object"}
	},
	"required": ["team", "score"]
}`

var testScope = Object("variable", map[string]Field{
	"prompt": {Type: String},
	"any":    {Type: Any},
	"t":      {Type: FromSchema([]byte(triageSchema))},
	"steps": {Type: Object("step", map[string]Field{
		"skipped": {Type: Nullable(FromSchema([]byte(triageSchema)))},
		"later":   {Unreadable: "later has not run yet"},
	})},
})

func TestCheckGivesTheTypeOfACorrectExpression(t *testing.T) {
	tests := [][2]string{
		{`${t.team == 'spam' || t.level == 1 || t.level == -1 || t.team != nil}`, "a boolean"},
		{`${t.team in ['tech', prompt] && 'new' in t.tags && 'x' in t && t.team == env.STAGE}`, "a boolean"},
		{`${(steps.skipped?.team ?? 'none') == 'none'}`, "a boolean"},
		{`${steps.skipped.score + 1}`, "a number"},
		{`${steps.skipped?.score}`, "a number or null"},
		{`${t.note ?? ''}`, "a string"},
		{`${t.score} points`, "a string"},
		{`${t.score > 1 ? 'a' : 1}`, "a string or a number"},
		{`${t.extra.a.b[0] + any.c}`, "a string or a number"},
		{`${t[prompt] == 1 && steps[prompt] != nil}`, "a boolean"},
		{`${first(t.lines | filter(.sku != '') | map(.sku))}`, "a string or null"},
		{`${let pair = [1, 'a']; pair[1]}`, "a string"},
		{`${merge(t, {score: 'high'}).score}`, "a string"},
		{`${groupBy(t.lines, .sku).a[0].sku}`, "a string"},
		{`${flatten([t.lines, [t.lines]])[0].sku}`, "a string"},
		{`${get(t, 'score')}`, "a number or null"},
		{`${{1: 'one', 2: 'two'}[t.score]}`, "a string"},
		{`${{(prompt): 1}.a}`, "any value"},
		{`${date(prompt) + duration('1h')}`, "a string"},
		{`${(date(prompt) - date(any)).Hours()}`, "a number"},
		{`${env?.UNSET}`, "a string or null"},
	}
	for _, test := range tests {
		got, problems := compile(t, test[0]).Check(testScope)
		if got.String() != test[1] || len(problems) > 0 {
			t.Errorf("%s: got %s and %+v, want %s", test[0], got, problems, test[1])
		}
	}
}

func TestCheckReportsAMistakeOnceAtItsPlace(t *testing.T) {
	tests := [][2]string{
		{`‸promt.a + 1`, `unknown variable "promt"; did you mean "prompt"?`},
		{`let total = 1; ‸totl`, `unknown variable "totl"; did you mean "total"?`},
		{`steps.‸skippd`, `unknown step "skippd"; did you mean "skipped"?`},
		{`steps.‸zzz`, `unknown step "zzz"; expected one of: skipped`},
		{`steps?.‸later.a`, `later has not run yet`},
		{`'é' + t.‸teem`, `unknown field "teem" in t; did you mean "team"?`},
		{`steps.skipped?.‸scor`, `unknown field "scor" in steps.skipped; did you mean "score"?`},
		{`map(t.lines, .‸sk)`, `unknown field "sk" in #; did you mean "sku"?`},
		{`0 < t.‸scor < 1`, `unknown field "scor" in t; did you mean "score"?`},
		{`map(t.lines, ‸#acc)`, `unknown name #acc; a predicate has # and #index, and that of reduce also #acc`},
		{`prompt.‸team`, `prompt is a string, so it has no field "team"; if it holds JSON, give it a schema or read it with fromJSON()`},
		{`t.lines.‸length`, `t.lines is a list, so it has no field "length"; write len(…)`},
		{`t.lines.‸sku`, `t.lines is a list, so it has no field "sku"; pick an item first, or use map()`},
		{`t.score[‸0]`, `t.score is a number, which cannot be indexed with a number`},
		{`t[‸t.score]`, `t is an object, which cannot be indexed with a number`},
		{`t.score‸[1:]`, `what is sliced must be a string or a list, not a number`},
		{`t.team == ‸'spamm'`, `t.team is never "spamm"; did you mean "spam"?`},
		{`‸'sales' != steps.skipped?.team`, `steps.skipped.team is never "sales"; expected one of: billing, spam, tech`},
		{`t.team not in ['tech', ‸'biling']`, `t.team is never "biling"; did you mean "billing"?`},
		{`‸'neww' in t.tags`, `an item is never "neww"; did you mean "new"?`},
		{`t.level == ‸-2`, `t.level is never -2; expected one of: -1, 0, 1.0`},
		{`type(any) == ‸'number'`, `the value is never "number"; expected one of: array, bool, float, int, map, nil, string, time.Duration, time.Location, time.Time`},
		{`t.score ‸== '5'`, `a number never equals a string; convert one with string() or float()`},
		{`env.STAGE ‸> 5`, `> does not work on a string and a number; convert one with string() or float()`},
		{`'a' ‸in prompt`, `in does not work on a string and a string; to search a string, write TEXT contains PART`},
		{`t.tags ‸contains 'new'`, `contains does not work on a list and a string; to search a list, write ITEM in LIST`},
		{`t.tags ‸+ t.tags`, `+ does not work on a list and a list; join lists with concat()`},
		{`true && ‸t.score`, `the condition t.score must be a boolean, not a number`},
		{`-‸prompt`, `what follows - must be a number or a duration, not a string`},
		{`upper(‸t.score)`, `argument 1 of upper must be a string, not a number`},
		{`‸upper()`, `upper takes 1 argument, not 0`},
		{`‸concat()`, `concat takes 1 or more arguments, not 0`},
		{`‸split(prompt)`, `split takes 2 to 3 arguments, not 1`},
		{`sum(‸t.tags)`, `sum: each item must be a number, not a string`},
		{`filter(t.lines, ‸.sku)`, `filter: the predicate's result must be a boolean, not a string`},
		{`prompt.‸upper()`, `upper is a function, not a method; write upper(x) or x | upper()`},
		{`date(prompt).‸year()`, `a date has no method "year"; did you mean "Year"?`},
		{`prompt matches ‸'('`, "\"(\" is not a valid pattern: missing closing ): `(`"},
		{`‸duration('3 days')`, `duration: cannot read "3 days" as a duration, such as "1h30m"`},
	}
	for _, test := range tests {
		source, offset := marked("a ${" + test[0] + "}")
		_, got := compile(t, source).Check(testScope)
		if diff := cmp.Diff([]Problem{{Offset: offset, Message: test[1]}}, got); diff != "" {
			t.Errorf("%s: %s", source, diff)
		}
	}
}

const parameters = `{
	"type": "object",
	"properties": {
		"text": {"type": "string", "minLength": 1},
		"count": {"type": "integer", "minimum": 1},
		"queue": {"enum": ["billing", "sales"]},
		"skus": {"type": "array", "items": {"type": "string"}, "maxItems": 2},
		"ticket": {"type": "object", "properties": {"team": {"type": "string"}}, "required": ["team"]},
		"strict": {"type": "object", "properties": {"team": {}}, "additionalProperties": false}
	},
	"required": ["text"]
}`

func TestCheckAgainstAToolsParameters(t *testing.T) {
	at := func(keys, message string) []Problem {
		return []Problem{{Keys: strings.Split(keys, "."), Message: message}}
	}
	tests := map[string][]Problem{
		`{"text": "${t.note}", "count": "${t.score}", "queue": "${t.team}", "skus": "${t.tags}", "ticket": "${t}"}`: nil,
		`{"text": "${t.score}!", "count": 2.0, "queue": "${any}", "skus": []}`:                                      nil,
		`"${any}"`: nil,

		`{}`:                     {{Message: `the value lacks the required key "text"`}},
		`"${t.tags}"`:            {{Message: `the value must be an object, not a list`}},
		`{"txt": "a"}`:           {{Keys: []string{"txt"}, InKey: true, Message: `the value has the unknown key "txt"; did you mean "text"?`}},
		`"${{text: 1}}"`:         {{Message: `text must be a string, not a number`}},
		`{"text": "${t.score}"}`: at("text", `text must be a string, not a number`),
		`{"text": null}`:         at("text", `text must be a string, not null`),
		`{"text": ""}`:           at("text", `text must have a length of at least 1, not 0`),

		`{"text": "a", "count": 1.5}`:            at("count", `count must be a whole number, not 1.5`),
		`{"text": "a", "count": "${-1}"}`:        at("count", `count must be at least 1, not -1`),
		`{"text": "a", "queue": "sale"}`:         at("queue", `queue cannot be "sale"; did you mean "sales"?`),
		`{"text": "a", "skus": ["a", 1]}`:        at("skus.1", `skus.1 must be a string, not a number`),
		`{"text": "a", "skus": ["a", "b", "c"]}`: at("skus", `skus must have a length of at most 2, not 3`),
		`{"text": "a", "skus": "${t.lines}"}`:    at("skus", `skus.* must be a string, not an object`),
		`{"text": "a", "ticket": {}}`:            at("ticket", `ticket lacks the required key "team"`),
		`{"text": "a", "strict": "${t}"}`:        at("strict", `strict has the unknown key "score"; expected one of: team`),
	}
	for source, want := range tests {
		_, got := compile(t, decode(t, source)).CheckAgainst(testScope, FromSchema([]byte(parameters)))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", source, diff)
		}
	}
}

func TestMismatchesDoNotMultiply(t *testing.T) {
	source := "let a0 = 0; "
	for i := range 60 {
		source += fmt.Sprintf("let a%d = [a%d, a%[2]d]; ", i+1, i)
	}
	onlyLists := FromSchema([]byte(`{"type": "array", "items": {"$ref": "#"}}`))
	_, problems := compile(t, "${"+source+"a60}").CheckAgainst(testScope, onlyLists)
	if len(problems) != maxMismatches {
		t.Errorf("got %d problems", len(problems))
	}
}
