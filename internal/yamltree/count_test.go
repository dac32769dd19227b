package yamltree_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/internal/yamltree"
)

func TestLevelsThatAreKeptAsTextReadTheSame(t *testing.T) {
	for _, source := range []string{
		`{"a": [ 1.10 , true, null, {"b" : "\u00e9\/\"]", "c": [ ], "d": {}} ], "e": "\\"}`,
		"{\"a\": [{\"b\": 1, \"c\": 2,\n \"\\u0063\": 3, \"b\": 4}]}",
		`{"a": ` + strings.Repeat("[", 100) + strings.Repeat("]", 100) + "}",
	} {
		node, err := yamltree.ParseLevels("f", []byte(source), 2)
		if err != nil {
			rig.Equal(t, err.Error(), read(source))
			continue
		}
		rig.Equal(t, len(node.Field("a").Value.Items), 0)
		rig.Equal(t, string(node.JSON()), read(source))
	}
}

func TestTheEarliestRepeatedKeyIsReported(t *testing.T) {
	source := "[{\"c\": 0}, {\"b\": 1,\n\"c\": {\"b\": 2},\n \"\\u0063\": 3, \"b\": 4}]"
	rig.Equal(t, read(source), `f:3:2: the key "c" is given twice; the first is on line 2`)
}

func TestTooManyValuesAreRefused(t *testing.T) {
	const (
		most   = yamltree.MaxValues
		inJSON = "more than 100000 values are given"
		inYAML = "more than 100000 values or commas are given in YAML; use JSON"
	)
	list := func(items int) string { return "[" + strings.Repeat("7,", items-1) + "7]" }
	for name, test := range map[string]struct {
		source string
		levels int
		want   string
	}{
		"at the limit":          {`{"a":` + list(most-2) + "}", 3, "<nil>"},
		"past it":               {`{"a":` + list(most-1) + "}", 3, inJSON},
		"on a level not read":   {`{"a":` + list(2*most) + "}", 2, "<nil>"},
		"commas in a string":    {`"` + list(2*most) + `"`, 3, "<nil>"},
		"JSON cut short":        {`{"a":` + list(2*most), 2, "not JSON, at line 1, column 400006: unexpected end of JSON input"},
		"a list in YAML":        {"a: " + list(2*most), 1, inYAML},
		"lines of YAML":         {strings.Repeat("- 7\n", most+1), 1, inYAML},
		"a block of text":       {"a:\n  b: |\n" + strings.Repeat("    - 7, 7\n\n", most), 1, "<nil>"},
		"a list beside a block": {"- a: |\n  b: " + list(2*most), 1, inYAML},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Equal(t, fmt.Sprint(yamltree.CheckValues([]byte(test.source), test.levels)), test.want)
		})
	}
}

func TestAMistakeInALargeFileHasALineAndAdvice(t *testing.T) {
	source := "a: |\n" + strings.Repeat("  some text\n", 100_000) + "b: c: d\n"
	rig.Match(t, []string{read(source)}, "f:100002:1: mapping values are not allowed…check the indentation…")
}
