package runner

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/compose/compose/llm"
)

// maxShownText is the size up to which a text file that tools can read is still
// put before the model whole.
const maxShownText = 16 << 10

// importFiles hands the files that a run opens with to its first [Importer].
func (r *run) importFiles(start opening) (err error) {
	importers := entered[Importer](r.root.layers)
	save := func(attachments []llm.Attachment) (paths []string) {
		for _, a := range attachments {
			if len(importers) == 0 || err != nil {
				return nil
			}
			path, failure := importers[0].Import(a)
			if paths = append(paths, path); failure != nil {
				err = r.redactError(Errorf(CodeLayerError, "the attachment %q cannot be imported: %w", a.Name, failure))
			}
		}
		return paths
	}
	if started, ok := start.first.(*RunStarted); ok {
		started.Imported = save(started.Attachments)
	}
	for _, c := range start.closures {
		if answer := c.result; len(c.path) == 0 {
			answer.Content, answer.Attachments = withImports(answer.Content, answer.Attachments, save(answer.Attachments))
		}
	}
	return err
}

// withImports adds to a message where its attachments were saved, and leaves to
// the tools those that a model cannot take or that would crowd its context.
func withImports(text string, attachments []llm.Attachment, paths []string) (string, []llm.Attachment) {
	if len(paths) == 0 || len(paths) != len(attachments) {
		return text, attachments
	}
	var shown []llm.Attachment
	lines := []string{text, "", "The attached files are in the workspace:"}
	for i, a := range attachments {
		lines = append(lines, fmt.Sprintf("- %q (%s, %d bytes)", paths[i], a.MediaType, len(a.Data)))
		if a.IsImage() || a.IsPDF() || len(a.Data) <= maxShownText && utf8.Valid(a.Data) && !strings.Contains(string(a.Data), "\x00") {
			shown = append(shown, a)
		}
	}
	return strings.Join(lines, "\n"), shown
}
