package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/doctype"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
)

// A document is an attachment whose text takes the plan's reader to get at. Masking and
// screens look at that text, and put it in the file's place if they change it. Otherwise
// the file stays whole, for a workspace or for a provider that takes PDFs. No adapter reads
// any other kind of document, so a model sees one only through [run.showFiles].

// readDocument returns the text of a file, if that is a document and the plan has a reader.
func readDocument(ctx context.Context, plan *compositor.Plan, a llm.Attachment) (content string, isDocument bool, err error) {
	read := plan.DocumentReader()
	name := a.Name
	if a.IsPDF() {
		name = "attachment.pdf"
	}
	if read == nil || !a.IsPDF() && doctype.Of(name, a.Data) == doctype.Other {
		return "", false, nil
	}
	content, err = read(ctx, name, a.Data)
	return text.Clean(content), true, err
}

func isPDF(a llm.Attachment) bool { return a.IsPDF() || doctype.Of(a.Name, a.Data) == doctype.PDF }

// asTextFile returns a text that takes the place of a document, also in a workspace.
func asTextFile(a llm.Attachment, content string) llm.Attachment {
	return llm.Attachment{Name: a.Name + ".txt", MediaType: "text/plain", Data: []byte(content)}
}

func notShown(reason error) string { return fmt.Sprintf("[This file is not shown: %v.]", reason) }

// maskDocument replaces a document that holds a secret by its masked text. It returns
// the text that it has changed, or "".
func maskDocument(plan *compositor.Plan, secrets secret.Set, a *llm.Attachment) (original string) {
	// Masking has no context, and relies on the reader's own limit of time.
	content, _, err := readDocument(context.Background(), plan, *a)
	if errors.Is(err, doctype.ErrUnfinished) { // a later reading might get further
		*a = asTextFile(*a, notShown(err))
		return ""
	}
	masked := secrets.Redact(content)
	if masked == content {
		return ""
	}
	*a = asTextFile(*a, masked)
	return content
}

// documentToScreen returns the masked text of a file, or "" if it is no document. If
// a model might get more from the file than that text, mustReplace is set.
func (r *run) documentToScreen(ctx context.Context, a llm.Attachment) (content string, mustReplace bool) {
	ctx, cancel := withGrace(ctx)
	defer cancel()
	content, _, err := readDocument(ctx, r.root.plan, a)
	// A scan is a picture, and passes as one.
	mustReplace = errors.Is(err, doctype.ErrUnfinished) || isPDF(a) && err != nil && !errors.Is(err, doctype.ErrNoText)
	if mustReplace && content == "" {
		content = notShown(err)
	}
	return r.clean(content), mustReplace
}

// showFiles returns attachments as a model can read them: a document other than a PDF
// becomes its text, and text becomes UTF-8.
func (r *run) showFiles(ctx context.Context, files []llm.Attachment) (shown []llm.Attachment, warnings []string) {
	if len(files) == 0 {
		return files, nil
	}
	ctx, cancel := withGrace(ctx)
	defer cancel()
	shown = slices.Clone(files)
	room := MaxMessageSize
	for i, a := range files {
		content, warning, isReplaced := r.showFile(ctx, a)
		if len(content) > room {
			tooLong := fmt.Errorf("the text of the message's files is larger than %d MiB", MaxMessageSize>>20)
			content = notShown(tooLong)
			warning = "is replaced by a note: " + tooLong.Error()
		}
		room -= len(content)
		if isReplaced {
			shown[i] = llm.Attachment{Name: a.Name, MediaType: "text/plain", Data: []byte(r.clean(content))}
		}
		if warning != "" {
			warnings = append(warnings, r.clean(fmt.Sprintf("the file %q %s", a.Name, warning)))
		}
	}
	return shown, warnings
}

func (r *run) showFile(ctx context.Context, a llm.Attachment) (content, warning string, isReplaced bool) {
	if isPDF(a) || a.IsImage() {
		return "", "", false
	}
	content, isDocument, err := readDocument(ctx, r.root.plan, a)
	switch {
	case isDocument && content != "":
		return content, "", true
	case !isDocument && hasUnexplainedNUL(a):
		return "", "has NUL bytes; if it is text in UTF-16, save it as UTF-8, or name its charset in its media type", false
	case utf8.Valid(a.Data) && declaredEncoding(a) == nil: // it may be a notebook that is empty or damaged
		return "", "", false
	case err != nil:
		return notShown(err), "is replaced by a note: " + err.Error(), true
	case !strings.HasPrefix(a.MediaType, "text/") && text.UTF16(a.Data) == nil:
		return "", "", false
	}
	content, _ = readText(a)
	if text.UTF16(a.Data) == nil && declaredEncoding(a) == nil {
		warning = "is not all UTF-8, and its other bytes were read as Windows-1252; save it as UTF-8, or name its charset in its media type"
	}
	return content, warning, content != ""
}

// hasUnexplainedNUL reports whether a file has a NUL byte, which neither its type nor its encoding accounts for.
func hasUnexplainedNUL(a llm.Attachment) bool {
	mayBeText := a.MediaType == "application/octet-stream" || strings.HasPrefix(a.MediaType, "text/")
	return mayBeText && slices.Contains(a.Data, 0) && text.UTF16(a.Data) == nil && declaredEncoding(a) == nil
}

// showOpeningFiles does [run.showFiles] for the messages that a run opens with. The files
// that a workspace has taken are left to its tools, unless a flow may want them for a model.
func (r *run) showOpeningFiles(ctx context.Context, start *opening) {
	started, isNew := start.first.(*RunStarted)
	if !isNew {
		return
	}
	if started.Imported == nil || r.root.driver != nil {
		var warnings []string
		started.Attachments, warnings = r.showFiles(ctx, started.Attachments)
		start.warnings = append(start.warnings, warnings...)
	}
	if len(r.req.History) == 0 {
		return
	}
	for i, m := range started.History {
		shown := *m
		shown.Attachments, _ = r.showFiles(ctx, m.Attachments) // it was warned of when the message was new
		started.History[i] = &shown
	}
}

// showResultFiles does [run.showFiles] for a tool's result.
func (c *conversation) showResultFiles(ctx context.Context, result *ToolFinished) {
	var warnings []string
	result.Attachments, warnings = c.run.showFiles(ctx, result.Attachments)
	for _, warning := range warnings {
		c.warn(warning)
	}
}
