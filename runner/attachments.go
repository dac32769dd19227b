package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/compose/compose/llm"
)

// maxShownText is the size up to which a text file that tools can read is still
// put before the model whole.
const maxShownText = 16 << 10

// importFiles hands the files that a run opens with to its first [Importer].
func (r *run) importFiles(ctx context.Context, start *opening) (err error) {
	if started, ok := start.first.(*RunStarted); ok {
		started.Imported, err = r.importAll(started.Attachments)
	}
	if err != nil && r.opensWith != nil { // a refusal would leave the message in the way of all others
		start.warnings = append(start.warnings, err.Error())
		err = nil
	}
	for _, wait := range start.ended {
		if err == nil {
			err = r.importAnswer(ctx, wait.path, wait.end)
		}
	}
	return err
}

// importAnswer imports the files of the event with which an answer ends a wait, which may be nil.
// Where no tool can read them, it makes them fit for the model.
func (r *run) importAnswer(ctx context.Context, path []string, end EventData) (err error) {
	answer, isResult := end.(*ToolFinished)
	if !isResult {
		return nil
	}
	var paths []string
	if len(path) == 0 { // a sub-agent has layers of its own
		paths, err = r.importAll(answer.Attachments)
	}
	if paths == nil || r.root.driver != nil {
		answer.Attachments, _ = r.showFiles(ctx, answer.Attachments) // a note tells the model of any that it cannot read
	}
	if r.root.driver == nil { // a flow reads the answer as it is
		answer.Content, answer.Attachments = withImports(answer.Content, answer.Attachments, paths)
	}
	return err
}

// importAll returns the path at which tools find each attachment, or nil if no layer takes them.
func (r *run) importAll(attachments []llm.Attachment) ([]string, error) {
	if len(attachments) == 0 || r.root.layers == nil {
		return nil, nil
	}
	importers := entered[Importer](r.root.layers)
	if len(importers) == 0 {
		return nil, nil
	}
	var paths []string
	for _, a := range attachments {
		path, err := importers[0].Import(a)
		if err != nil {
			return nil, Errorf(CodeLayerError, "the attachment %q cannot be imported: %w", a.Name, err)
		}
		paths = append(paths, path)
	}
	return paths, nil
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
		isShortText := len(a.Data) <= maxShownText && utf8.Valid(a.Data) && !slices.Contains(a.Data, 0)
		if a.IsImage() || a.IsPDF() || isShortText {
			shown = append(shown, a)
		}
	}
	return strings.Join(lines, "\n"), shown
}
