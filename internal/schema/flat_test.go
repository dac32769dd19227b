package schema

import (
	"fmt"
	"testing"
)

func TestTheShortCutAcceptsNothingThatTheLibraryRefuses(t *testing.T) {
	roots := []string{
		``, `,"required":["a"]`, `,"required":["a","b"]`, `,"additionalProperties":false`, `,"additionalProperties":{"type":"integer"}`,
		`,"minProperties":2`, `,"not":{"required":["a"]}`, `,"patternProperties":{"^a":false}`, `,"propertyNames":{"const":"b"}`,
		`,"patternProperties":{"^(?!b)":false}`, `,"dependencies":{"a":["b"]}`, `,"enum":[{}]`,
	}
	members := []string{
		`true`, `false`, `{}`, `{"type":"string"}`, `{"type":"integer"}`, `{"type":"number"}`, `{"type":"boolean"}`, `{"type":"null"}`,
		`{"type":"array"}`, `{"type":["string","null"]}`, `{"type":"string","description":"A name.","default":1}`,
		`{"type":"string","enum":["x",1,{},[]]}`, `{"type":"string","enum":[]}`, `{"type":"integer","enum":[2]}`, `{"type":"boolean","enum":[false]}`,
		`{"type":"string","pattern":"^y"}`, `{"type":"string","pattern":"^(?!x)"}`, `{"type":"string","format":"date"}`,
		`{"type":"integer","minimum":2}`, `{"type":"string","const":"y"}`, `{"type":"string","$ref":"#"}`,
	}
	values := []string{`null`, `"a"`, `[]`, `{}`, `{"b":"x"}`, `{"a":"x","b":"x"}`, `{"A":1}`}
	for _, a := range []string{`"x"`, `"y"`, `""`, `"1"`, `1`, `-0`, `2`, `1.5`, `1.0`, `1e-2`, `99999999999999999999`, `true`, `null`, `[]`, `{}`} {
		values = append(values, `{"a":`+a+`}`)
	}

	accepted := 0
	for _, root := range roots {
		for _, member := range members {
			source := fmt.Sprintf(`{"type":"object","properties":{"a":%s}%s}`, member, root)
			s, err := Compile([]byte(source))
			if err != nil {
				t.Fatalf("%s: %v", source, err)
			}
			for _, written := range values {
				value, err := Decode([]byte(written))
				if err != nil {
					t.Fatal(err)
				}
				if !s.flat.accepts(value) {
					continue
				}
				accepted++
				if err := s.validate(value); err != nil {
					t.Errorf("%s accepts %s, but the library says: %v", source, written, err)
				}
			}
		}
	}
	if accepted == 0 {
		t.Error("the short cut accepted nothing")
	}
}

func TestCheckingFlatArgumentsAllocatesNothing(t *testing.T) {
	s, err := Compile([]byte(`{"type":"object","additionalProperties":false,"required":["id"],"properties":{
		"id":{"type":"integer","description":"The order."},"speed":{"type":"string","enum":["fast","slow"]},"notes":{"type":"array"}}}`))
	if err != nil {
		t.Fatal(err)
	}
	value, err := Decode([]byte(`{"id":7,"speed":"slow"}`))
	if err != nil {
		t.Fatal(err)
	}
	allocations := testing.AllocsPerRun(10, func() { _, err = s.Repair(value) })
	if err != nil || allocations > 0 {
		t.Errorf("a check made %v allocations, and returned %v", allocations, err)
	}
}
