package spectest

import (
	"strings"

	"github.com/tidwall/gjson"
	"gopkg.in/yaml.v3"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
)

// maxInline is the size of the longest JSON that is written on one line.
const maxInline = 80

// YAML returns a test file that has only this case.
func (c Case) YAML() (string, error) {
	data, err := schema.Encode(File{Cases: []Case{c}})
	if err != nil {
		return "", err
	}
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(nodeOf(gjson.ParseBytes(data), 0)); err != nil {
		return "", err
	}
	return out.String(), encoder.Close()
}

// nodeOf keeps the order of a value's keys and the spelling of its numbers.
func nodeOf(value gjson.Result, depth int) *yaml.Node {
	const depthOfCase = 2
	if value.Type == gjson.String {
		return textNode(value.Str)
	}
	if value.Type != gjson.JSON {
		return &yaml.Node{Kind: yaml.ScalarNode, Value: value.Raw}
	}
	node := &yaml.Node{Kind: yaml.SequenceNode}
	if value.IsObject() {
		node.Kind = yaml.MappingNode
	}
	if len(value.Raw) <= maxInline && depth > depthOfCase {
		node.Style = yaml.FlowStyle
	}
	for key, item := range value.ForEach {
		if value.IsObject() {
			node.Content = append(node.Content, textNode(key.Str))
		}
		node.Content = append(node.Content, nodeOf(item, depth+1))
	}
	return node
}

// textNode quotes a text unless it starts with a letter and is printable. The encoder's other
// styles do not give every text back as it was.
func textNode(s string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: s}
	startsWithLetter := strings.IndexFunc(s, isASCIILetter) == 0
	if !startsWithLetter || text.Printable(s) != s || strings.ContainsAny(s, "\t\u2028\u2029") {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

func isASCIILetter(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }
