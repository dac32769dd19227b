package files

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/compose/compose/internal/doctype"
)

// file_read shows a notebook's cells, while the other tools work on its JSON.
const (
	notebookNote = "[These are a notebook's cells. The file itself is JSON, which is what file_grep shows and an edit must match.]"

	notebookAdvice = "it is a notebook, which file_read shows as cells but file_edit changes as JSON. " +
		"Find the line with file_grep, and copy it with its quotes and escapes"
)

func isJSON(data []byte) bool { return json.Valid(bytes.TrimPrefix(data, []byte("\ufeff"))) }

// checkNotebookEdit refuses an edit that breaks a notebook's JSON. One that is broken
// already may be mended in several steps.
func checkNotebookEdit(name string, before, after []byte) error {
	if doctype.Of(name, before) == doctype.Notebook && isJSON(before) && !isJSON(after) {
		return errors.New("it is a notebook, and would no longer be JSON; escape the quotes and line breaks in new_text")
	}
	return nil
}

// checkNotebookRewrite refuses to replace a notebook by a text that is not JSON, such as its cells.
func (f *instance) checkNotebookRewrite(name, content string) error {
	file, _, err := f.openFile(name)
	if err != nil {
		return nil // there is nothing to lose, or the write fails too and says why
	}
	defer file.Close()
	if kindOf(name, file) == doctype.Notebook && !isJSON([]byte(content)) {
		return fmt.Errorf("%s was not changed: it is a notebook, and the content is not JSON; write a whole notebook as JSON, or use file_edit", name)
	}
	return nil
}
