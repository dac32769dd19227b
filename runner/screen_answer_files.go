package runner

import (
	"bytes"
	"encoding/base64"
	"encoding/json"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/yamltree"
	"github.com/compose/compose/llm"
)

// screenFilesIn screens the text of the files in an answer, which hold it in base64. It
// returns the answer with the files that a screen has changed, or false if one is blocked.
func (s *answerScreening) screenFilesIn(id string, raw json.RawMessage, screens screens) (json.RawMessage, bool) {
	if !bytes.Contains(raw, []byte(`"data"`)) || yamltree.CheckValues(raw, yamltree.AllLevels) != nil {
		return raw, true
	}
	tree, _ := schema.Decode(raw) // the answers have been checked
	var asInput, asResult *block
	changed := changeObjects(tree, func(object map[string]any) bool {
		file, isFile := fileIn(object)
		if !isFile || asInput != nil || asResult != nil {
			return false
		}
		passed := file
		asInput = s.root.screenFile(s.ctx, screens.input, &passed)
		if asInput == nil {
			asResult = s.root.screenFile(s.ctx, screens.toolResult, &passed)
		}
		if bytes.Equal(passed.Data, file.Data) {
			return false
		}
		object["name"] = passed.Name
		object["media_type"] = passed.MediaType
		object["data"] = base64.StdEncoding.EncodeToString(passed.Data)
		return true
	})
	switch {
	case asInput != nil:
		s.blocked = asInput
		return nil, false
	case asResult != nil:
		s.withhold(id, asResult)
		return nil, false
	case changed:
		raw, _ = schema.Encode(tree) // a decoded value always encodes
		s.given.Calls[id] = raw
		s.changed = true
	}
	return raw, true
}

// fileIn returns the file that an object of an answer is, if it is one.
func fileIn(object map[string]any) (file llm.Attachment, isFile bool) {
	file.Name, _ = object["name"].(string)
	file.MediaType, _ = object["media_type"].(string)
	encoded, _ := object["data"].(string)
	data, err := base64.StdEncoding.DecodeString(encoded)
	file.Data = data
	return file, err == nil && file.Name != "" && file.MediaType != ""
}
