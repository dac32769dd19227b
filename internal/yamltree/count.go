package yamltree

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/internal/text"
)

// MaxValues is how many values data from outside may have where they are read
// one by one. Each then takes many times the bytes that it is written in.
const MaxValues = 100_000

// CheckValues refuses a document of more than [MaxValues] values, at little cost.
// Of JSON it counts only so many levels, as [ParseLevels] reads them. It leaves
// every other mistake to the parser.
func CheckValues(data []byte, levels int) error {
	signs := 0 // each value but the first follows one of these
	for _, sign := range []byte(",[-:?") {
		signs += bytes.Count(data, []byte{sign})
	}
	if signs < MaxValues {
		return nil
	}
	source, err := text.Decode(data)
	if err != nil {
		return nil //nolint:nilerr // the parser says where
	}
	if json.Valid([]byte(source)) {
		if countJSON(source, levels) > MaxValues {
			return fmt.Errorf("more than %d values are given", MaxValues)
		}
		return nil
	}
	if countYAML(source) <= MaxValues {
		return nil
	}
	if bad := jsonSyntaxError("", source); bad != nil {
		return fmt.Errorf("not JSON, at line %d, column %d: %s", bad.Pos.Line, bad.Pos.Column, bad.Message)
	}
	return fmt.Errorf("more than %d values or commas are given in YAML; use JSON", MaxValues)
}

// countJSON counts the values in the first levels, but stops soon after the limit.
func countJSON(source string, levels int) int {
	s := newJSONScanner("", source)
	count := 0
	level := 1
	for token := s.next(); token != "" && count <= MaxValues; token = s.next() {
		if isClosing(token[0]) {
			level--
			continue
		}
		if level <= levels && !strings.HasPrefix(strings.TrimLeft(source[s.end:], " \t\n"), ":") { // a key is no value
			count++
		}
		if isOpening(token[0]) {
			level++
		}
	}
	return count
}

// blockHeader matches a line that starts a block of text, such as `- key: |`.
// Its group is what precedes the key.
var blockHeader = lazy.Regexp(`^((?: |- )*)(?:[\w.-]+: +)?[|>][-+]?\s*$`)

// countYAML estimates the values of a document by the signs that start one, since
// yaml.v3 cannot be stopped while it builds its tree. Signs in a block of text
// do not count.
func countYAML(source string) int {
	count := 0
	blockIndent := -1 // in a block of text, the indentation that its lines exceed
	for line := range strings.Lines(source) {
		content := strings.TrimLeft(line, " ")
		if content == "\n" || blockIndent >= 0 && len(line)-len(content) > blockIndent {
			continue
		}
		count += countValueSigns(content)
		if count > MaxValues {
			break
		}
		blockIndent = -1
		if strings.ContainsAny(content, "|>") {
			if header := blockHeader().FindStringSubmatch(line); header != nil {
				blockIndent = len(header[1])
			}
		}
	}
	return count
}

func countValueSigns(line string) int {
	count := 0
	for i := range len(line) {
		switch line[i] {
		case ',', '[':
			count++
		case '-', ':', '?':
			if i+1 == len(line) || line[i+1] <= ' ' {
				count++
			}
		}
	}
	return count
}
