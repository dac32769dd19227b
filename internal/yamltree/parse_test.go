package yamltree_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/internal/yamltree"
)

// read returns a document as JSON, or its error.
func read(source string) string {
	node, err := yamltree.Parse("f", []byte(source))
	if err != nil {
		return err.Error()
	}
	return string(node.JSON())
}

var documents = map[string]string{
	"[2024-01-02, 1.10, 0755, 1.9, .5, 0x1F, no, True, ~, '3', !!str 4, 1e999]": `["2024-01-02",1.10,"0755",1.9,0.5,"0x1F","no",true,null,"3","4",1e999]`,
	"# nothing":                                  "null",
	"---\na: 1\n---\n":                           `{"a":1}`,
	"a: |\r\n  b\r\n  c\r\n":                     `{"a":"b\nc\n"}`,
	"\xff\xfea\x00:\x00 \x00\xe9\x00":            `{"a":"é"}`,
	"\ufeff{\n\t\"a\": \"\\ud83d\\ude00\\/\"\n}": `{"a":"😀/"}`,
	"- &a {x: 1, y: 1}\n- &b {y: 2, z: 2}\n- {<<: [*a, *b], x: 3}": `[{"x":1,"y":1},{"y":2,"z":2},{"x":3,"y":1,"z":2}]`,

	"a: 1\nb: 2\na: 3":                      `f:3:1: the key "a" is given twice; the first is on line 1`,
	"{\"é\": 1,\n \"é\": 2}":                `f:2:2: the key "é" is given twice; the first is on line 1`,
	"a: &a [*a]":                            "f:1:8: the alias *a is inside its own anchor",
	"a: !include b.yaml":                    "f:1:4: unknown tag !include; put text that starts with ! in quotes",
	"a: 1\n---\nb: 2":                       `f:3:1: a second document starts here; a file holds one, so remove the "---" above`,
	"a: {{name}}":                           "f:1:5: a key must be text; put a value that starts with { or [ in quotes",
	"```yaml\na: 1\n```":                    "f:1:1: this line is a Markdown fence; remove it",
	"// note\n{\"a\": 1}":                   "f:1:1: this line is a // comment; YAML's start with #, and JSON has none",
	"{\n  // note\n  \"a\": 1\n}":           "f:2:1: this line is a // comment; YAML's start with #, and JSON has none",
	"a:\u00a01\nb: 2":                       "f:1:1: a no-break space follows the key on this line; YAML needs an ordinary space",
	"<<: 1":                                 "f:1:1: << merges mappings, not a single value",
	"a:\n  b: 1\n\tc: 2":                    "f:3:1: this line is indented with a tab; YAML needs spaces",
	"a: 1\nb: caf\xe9":                      "f:2:7: the file is not UTF-8 (byte 0xE9 on line 2; Windows-1252 or Latin-1?); save it as UTF-8",
	"\xff\xfe\x00\x00a\x00\x00":             "f:1:1: the file is not UTF-8 (byte 0xFF on line 1; Windows-1252 or Latin-1?); save it as UTF-8",
	"a: 1\nb: Note: this\nc: 3":             `f:2:1: mapping values are not allowed in this context; check the indentation, and put text that contains ": " in quotes`,
	"a:\n  - b: 1\n    c: 2\n   d: 3\ne: 4": "f:4:4: did not find expected '-' indicator; check the indentation and the quotes",
	"a: 1\nb: \"open\nc: 3\nd: 4\n":         "f:2:1: found unexpected end of stream; a quote is not closed",
	"a: \"open\nc: 3\nd: 4\n":               "f:1:1: found unexpected end of stream; a quote is not closed",
	"a: 1\nb: \"C:\\dir\"\n":                "f:2:1: found unknown escape character; in double quotes a backslash starts an escape; use single quotes",
	"a: 1\nb: [x, ${args.y}]\nc: 3":         "f:2:8: YAML reads a part of this ${…} as its own syntax; put the whole value in quotes",
	"b: {é: '${a}', y: ${b}}":               "f:1:19: YAML reads a part of this ${…} as its own syntax; put the whole value in quotes",
	"b: ${a ? 1 : 2}":                       "f:1:4: YAML reads a part of this ${…} as its own syntax; put the whole value in quotes",
	"b: ${a} Note: this":                    `f:1:1: mapping values are not allowed in this context; check the indentation, and put text that contains ": " in quotes`,
	"b: [x, \"${a}\" # ${b}":                `f:1:1: did not find expected ',' or ']'; a bracket is not closed, or a comma is missing`,
	"a: 1\nb: *md\nc: 3":                    "f:2:1: unknown anchor 'md' referenced; put text that starts with * in quotes",
	"cron: */5 * * * *\n":                   "f:1:1: did not find expected alphabetic or numeric character; put text that starts with * or & in quotes",
	"a: 1\n---\nb: @c\nd: 4\n":              "f:3:1: found character that cannot start any token; put text that starts with @, ` or % in quotes",
	"{\n\t\"a\": 1,\n\t\"b\": [1, 2],\n\t\"c\": \"x\"\n\t\"d\": 4\n}": `f:5:2: invalid character '"' after object key:value pair`,
}

func TestParse(t *testing.T) {
	for source, want := range documents {
		rig.Equal(t, read(source), want)
	}
}

func TestPositionsCountCharacters(t *testing.T) {
	for _, source := range []string{"{\n \"é\": [1, 2]}", "{\n 'é': [1, 2]}"} {
		node, _ := yamltree.Parse("f", []byte(source))
		field := node.Field("é")
		rig.Equal(t, fmt.Sprint(field.Pos, field.Value.Field("1").Pos), "{f 2 2} {f 2 11}")
	}
}

func TestAWideMappingFindsItsKeys(t *testing.T) {
	wide := map[string]int{}
	for i := range 100 {
		wide[fmt.Sprint("k", i)] = i
	}
	node, _ := yamltree.FromGo(wide)
	rig.Equal(t, node.Field("k77").Value.Text, "77")
	rig.Equal(t, node.Field("k100").Value == nil, true)
}

func TestDepthIsBounded(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + "1" + strings.Repeat("]", depth) }
	for _, comment := range []string{"", " # YAML"} {
		rig.Equal(t, read(nested(100)+comment), nested(100))
		rig.Equal(t, read(nested(101)+comment), "f:1:101: nested more than 100 levels deep")
	}
	rig.Equal(t, read("- &a "+nested(99)+"\n- *a"), "["+nested(99)+","+nested(99)+"]")
	rig.Equal(t, read("- &a "+nested(99)+"\n- [*a]"), "f:2:4: nested more than 100 levels deep")
	rig.Equal(t, read(nested(20000)), "f:1:1: exceeded max depth of 10000")
}

func TestAliasExpansionIsBounded(t *testing.T) {
	copies := func(n int) string { return "- &a " + strings.Repeat("x", 1<<16-16) + strings.Repeat("\n- *a", n) }
	rig.Equal(t, read(copies(64))[0], '[')
	rig.Equal(t, read(copies(65)), "f:66:3: aliases expand to more than 4 MiB")

	bomb := "- &a0 []"
	for i := range 40 {
		bomb += fmt.Sprintf("\n- &a%d [*a%d, *a%[2]d]", i+1, i)
	}
	rig.Equal(t, read(bomb), "f:18:9: aliases expand to more than 4 MiB")
}

func FuzzParse(f *testing.F) {
	for source := range documents {
		f.Add([]byte(source))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		node, err := yamltree.Parse("f", data)
		if err != nil {
			if bad, ok := errors.AsType[*yamltree.Error](err); !ok || bad.Pos.Line < 1 || bad.Pos.Column < 1 {
				t.Errorf("an error with no place: %v", err)
			}
			return
		}
		written := node.JSON()
		rig.Equal(t, json.Valid(written), true)
		rig.Equal(t, read(string(written)), string(written))
		shallow, err := yamltree.ParseLevels("f", data, 1)
		rig.Must(t, err)
		rig.Equal(t, read(string(shallow.JSON())), string(written))
	})
}
