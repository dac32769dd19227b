package document

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/text"
)

const maxRecordIDChars = 200

// readJSONLines reads a document a line: {"id", "text"}, and "title" if any.
func readJSONLines(content string) ([]Chunk, error) {
	var chunks []Chunk
	var bad []int
	number := 0
	for line := range strings.Lines(content) {
		number++
		if strings.TrimSpace(line) == "" {
			continue
		}
		fields := gjson.GetMany(line, "id", "title", "text")
		id := fields[0]
		title := fields[1]
		body := fields[2]
		if body.Type != gjson.String || !json.Valid([]byte(line)) {
			bad = append(bad, number)
			continue
		}
		chunks = append(chunks, split(text.Clean(body.Str), Chunk{
			Record:  text.Line(id.String(), maxRecordIDChars),
			Heading: text.Line(title.Str, maxHeadingChars),
			Lines:   [2]int{number, number},
		}, nil)...)
	}
	if bad != nil {
		return chunks, fmt.Errorf(`line %d is not a JSON object with a "text" string (%d such in all)`, bad[0], len(bad))
	}
	return chunks, nil
}
