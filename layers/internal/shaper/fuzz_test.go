package shaper

import (
	"bytes"
	"testing"
	"unicode/utf8"

	"github.com/compose/compose/internal/schema"
)

func FuzzAnOutputIsValidAndAFenceChangesNothing(f *testing.F) {
	const shape = `{"type":"object","properties":{
		"n":{"type":"integer"},"list":{"type":"array","items":{"$ref":"#"}},"inner":{"$ref":"#"},"text":{"type":"string"}}}`
	s, err := New([]byte(shape), Options{})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(`{"text":"a ` + "```json {} ```" + ` b","n":"1","n":2.0,"inner":null}`)
	f.Add(`{"list":"[{\"n\":\"5\"}]","inner":" {\"\u00e9\":[1]}"}`)
	f.Add("Here it is:\n~~~json\n{\"n\": 1}\n~~~\nDone.")
	f.Add("\ufeff```JSON{}")
	f.Fuzz(func(t *testing.T, answer string) {
		output, err := s.OutputOfText(answer)
		if err != nil || !utf8.ValidString(answer) {
			return
		}
		value, err := schema.Decode(output)
		if err != nil || s.schema.Validate(value) != nil {
			t.Fatalf("the output %s is not valid: %v", output, err)
		}
		fenced, err := s.OutputOfText("Here it is:\n```json\n" + string(output) + "\n```\nDone.")
		if err != nil || !bytes.Equal(fenced, output) {
			t.Errorf("in a fence %s gives %s, %v", output, fenced, err)
		}
	})
}
