package schema

import (
	"reflect"
	"testing"
	"unicode/utf8"
)

func FuzzChecksAgreeWithTheLibrary(f *testing.F) {
	f.Add(`{"type":"object","properties":{"a":{"type":"integer"},"b":{"type":"string","enum":["x"]}},"required":["a"]}`, `{"a":1,"b":"x"}`)
	f.Add(`{"type":"object","properties":{"a":{"type":"number"},"b":{"type":"boolean"}},"additionalProperties":false}`, `{"a":"2.5","b":null}`)
	f.Add(`{"prefixItems":[{"type":"string"}],"items":{"$ref":"#/$defs/n"},"$defs":{"n":{"type":"integer","minimum":2}}}`, `["1","5.0"]`)
	f.Add(`{"oneOf":[{"properties":{"k":{"const":1},"v":{"type":"array"}}},{"not":{"required":["k"]}}]}`, `{"k":"1","v":"[\"\u00e9\"]"}`)
	f.Add(`{"if":{"maxLength":3},"then":{"pattern":"^(?!x)"},"else":{"multipleOf":0.5},"unevaluatedProperties":false}`, `"1,000e1"`)
	f.Fuzz(func(t *testing.T, source, written string) {
		s, err := Compile([]byte(source))
		if err != nil {
			return
		}
		value, err := Decode([]byte(written))
		if err != nil {
			return
		}
		isValid := func(v any) bool {
			own := s.borrow()
			defer s.release(own)
			return own.validate(v) == nil
		}
		valid := isValid(value)
		if s.flat.accepts(value) && !valid {
			t.Error("the short cut accepts what the library refuses")
		}
		outcome := s.Match(map[string]any{"v": value}, "v", func(_, _ string) bool { return false })
		if outcome != Undecided && (outcome == Holds) != valid {
			t.Errorf("the match %v, and the value is valid: %t", outcome, valid)
		}

		before := Text(value)
		repaired, err := s.Repair(value)
		switch {
		case Text(value) != before:
			t.Errorf("the repair wrote to its argument, which is now %s", Text(value))
		case valid && !reflect.DeepEqual(repaired, value):
			t.Errorf("a valid value became %s, %v", Text(repaired), err)
		case err == nil && !isValid(repaired):
			t.Errorf("the repair gave %s, which is not valid", Text(repaired))
		}
	})
}

func FuzzDecodeAgreesWithEncodingJSON(f *testing.F) {
	f.Add([]byte(`{"a":[1.10,-0,1e3,true,null],"a\u0000":"\ud83d\ude00\n\/é","":{}}`))
	f.Add([]byte(` [ "\u00e9\\" , {"a":1,"a":2} ] `))
	f.Fuzz(func(t *testing.T, raw []byte) {
		got, err := Decode(raw)
		if err != nil || !utf8.Valid(raw) {
			return
		}
		var want any
		if err := Unmarshal(raw, &want); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %#v, want %#v, %v", got, want, err)
		}
	})
}
