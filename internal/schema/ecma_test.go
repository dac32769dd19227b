package schema_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/testkit/rig"
)

func TestAPatternThatRE2RefusesIsECMA262(t *testing.T) {
	for _, test := range []struct{ pattern, fits, misfit string }{
		{`^[\u4e00-\u9fa5]+$`, "水壶", "kettle"},
		{`^(?!tmp)[a-z]+$`, "home", "tmpdir"},
		{`^(?!tmp)[a-z]+$`, "home", "home\n"},
		{`(?<!\.)com$`, "acom", "a.com"},
		{`^(.)\1$`, "aa", "ab"},
		{`^(?<q>['"])x\k<q>$`, "'x'", `'x"`},
		{`^(?<first>a)(b)\1\2\k<first>0$`, "ababa0", "abbaa0"},
		{`^a{1001}$`, strings.Repeat("a", 1001), "a"},
		{`^\u{1F600}$`, "😀", "u"},
		{`^[\uD83D\uDE00-\uD83D\uDE4F]$`, "😁", "🚀"},
		{`^\p{Script=Han}(?=\p{Letter})`, "水a", "aa"},
		{`^(?=.$)`, "😀", "\u2028"},
		{`^(?=a)a\b`, "aé", "ab"},
		{`^(?!x)\w\d$`, "a1", "é1"},
		{`^[^]\cJ$`, "\n\n", "\n"},
		{`^(?!x)[a-c-[b]$`, "[", "d"},
		// RE2 takes these, and reads them as it always has.
		{`^[[:digit:]]\z`, "1", "d]z"},
		{`^a.$`, "a\r", "a\n"},
	} {
		source := encode(map[string]any{"pattern": test.pattern})
		if got := verdict(source, encode(test.fits)); got != "valid" {
			t.Errorf("%s for %q: %s", test.pattern, test.fits, got)
		}
		if got := verdict(source, encode(test.misfit)); !strings.HasPrefix(got, "does not match pattern") {
			t.Errorf("%s for %q: %s", test.pattern, test.misfit, got)
		}
	}
}

func TestAnInvalidPatternIsRefusedWithItsCause(t *testing.T) {
	for pattern, cause := range map[string]string{
		`(?=a)(b`:           "missing closing )",
		`\u4e00[a`:          "unterminated [] set",
		`(?<a>.)\k<b>`:      `\k<b> must name one group`,
		`(?=a)\h`:           `\h is not an escape`,
		`(?=a)[[:digit:]]`:  "[:digit:] is only in RE2",
		`(?s)(?=a).`:        "the flag s is only in RE2",
		`(?=a)\p{Nonsense}`: "unknown unicode category, script, or property 'Nonsense'",
	} {
		want := fmt.Sprintf("'%s' cannot be read as RE2 or as ECMA-262: %s", pattern, cause)
		for _, draft := range []string{"", `"$schema":"http://json-schema.org/draft-04/schema#",`} {
			for form, place := range map[string]string{`{%s"items":{"pattern":%s}}`: "items.pattern", `{%s"patternProperties":{%s:{}}}`: "patternProperties." + pattern} {
				if got := verdict(fmt.Sprintf(form, draft, encode(pattern)), "1"); !strings.HasPrefix(got, "schema: "+place+": "+want) {
					t.Errorf("got %s, want %s", got, want)
				}
			}
		}
	}
}

func TestECMAPatternsAndEmptyEnumsApplyWhereverTheyStand(t *testing.T) {
	const (
		draft7   = `"$schema":"http://json-schema.org/draft-07/schema#",`
		keyed    = `{"properties":{"x1":{}},"patternProperties":{"^(?!x)":{"type":"integer"},"^xx":{}},"additionalProperties":false}`
		mismatch = "does not match pattern '^(?!x)'"
		empty    = "no value is allowed, since the enum is empty"
	)
	for _, test := range []struct{ schema, value, want string }{
		{keyed, `{"a":1,"":2,"x1":"a","xx":"a"}`, "valid"},
		{keyed, `{"a":"b","x3":1,"x2":1}`, "unknown properties: 'x2', 'x3'; a: expected integer, but got string"},
		{keyed, `{"":"b"}`, `"": expected integer, but got string`},
		{`{"patternProperties":{"^(?!x)":{"pattern":"^(?!x)"}}}`, `{"a":"x"}`, "a: " + mismatch},
		{`{"patternProperties":{"^(?!x)":{}},"additionalProperties":{"type":"null"}}`, `{"a":1,"x":1}`, "x: expected null, but got number"},
		{`{"allOf":[{"patternProperties":{"^(?!x)":{}}}],"unevaluatedProperties":false}`, `{"a":1,"x":1}`, "x: not allowed"},
		{`{"$id":"https://example.com/s","properties":{"a/b ~%":{"pattern":"^(?!x)"}}}`, `{"a/b ~%":"x"}`, "a/b%20~%25: " + mismatch},
		{`{"items":{"$id":"https://example.com/s","items":{"pattern":"^(?!x)"}}}`, `[["x"]]`, "0.0: " + mismatch},
		{`{"$ref":"#/components/name","components":{"name":{"pattern":"^(?!x)"}}}`, `"x"`, mismatch},
		{`{"properties":{"enum":{"pattern":"^(?!x)"}}}`, `{"enum":"x"}`, "enum: " + mismatch},
		{`{` + draft7 + `"dependencies":{"a":{"propertyNames":{"pattern":"^(?!x)"}}}}`, `{"a":1,"x":1}`, "x: " + mismatch},
		{`{` + draft7 + `"items":{"$ref":"#/definitions/a","pattern":"^(?!x)","enum":[]},"definitions":{"a":{}}}`, `["x"]`, "valid"},
		{`{"const":{"pattern":"(?=a)","enum":[]},"x-note":{"pattern":"("}}`, `{"pattern":"(?=a)","enum":[]}`, "valid"},
		{`{"format":"regex"}`, `"(?=a)"`, "valid"},
		{`{"format":"regex"}`, `"(a"`, "'(a' is not valid 'regex'"},
		{`{"enum":[]}`, `null`, empty},
		{`{` + draft7 + `"items":{"enum":[]}}`, `[1]`, "0: " + empty},
		{`{"not":{"enum":[]}}`, `1`, "valid"},
	} {
		rig.Equal(t, verdict(test.schema, test.value), test.want)
	}
}

func TestRepairFollowsECMAPatterns(t *testing.T) {
	compiled := mustCompile(t, `{"patternProperties":{"^(?!x)":{"type":"integer"}},"additionalProperties":{"type":"boolean"}}`)
	repaired, err := compiled.Repair(mustDecode(t, `{"a":"5","x":"true"}`))
	rig.Must(t, err)
	rig.Equal(t, encode(repaired), `{"a":5,"x":true}`)
}

// With a budget for each value, the lists here would outlast any limit on a test's time.
func TestAPatternThatTakesTooLongIsUndecided(t *testing.T) {
	const slow = `"^(?=a)(a+)+$"`
	hard := strings.Repeat("a", 60) + "!"
	var checks sync.WaitGroup
	for source, value := range map[string]any{
		`{"not":{"pattern":` + slow + `}}`:                             hard,
		`{"if":{"pattern":` + slow + `},"then":false}`:                 hard,
		`{"oneOf":[{"pattern":` + slow + `},{"type":"string"}]}`:       hard,
		`{"patternProperties":{` + slow + `:false}}`:                   map[string]any{hard: true},
		`{"type":"array","items":{"not":{"pattern":` + slow + `}}}`:    slices.Repeat([]any{hard}, 5000),
		`{"type":"array","not":{"contains":{"pattern":` + slow + `}}}`: slices.Repeat([]any{hard[44:]}, 5000),
	} {
		compiled := mustCompile(t, source)
		checks.Go(func() {
			if got := match(compiled, value); got != schema.Undecided {
				t.Errorf("%s %v", source, got)
			}
			if _, err := compiled.Repair(value); !strings.Contains(fmt.Sprint(err), "it is undecided whether the pattern '^(?=a)(a+)+$' matches") {
				t.Errorf("%s: %v", source, err)
			}
		})
	}
	checks.Wait()
}

func TestEachCheckHasItsOwnTime(t *testing.T) {
	compiled := mustCompile(t, `{"pattern":"^(?=a)(a+)+$"}`)
	var checks sync.WaitGroup
	checks.Go(func() {
		if compiled.Validate(strings.Repeat("a", 60)+"!") == nil {
			t.Error("an undecided value is valid")
		}
	})
	rig.Equal(t, compiled.Validate("aa"), nil)
	checks.Wait()
	for range 2 { // both copies
		rig.Equal(t, compiled.Validate("aa"), nil)
	}
}
