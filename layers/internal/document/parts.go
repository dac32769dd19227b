package document

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/compose/compose/internal/doctype"
)

// A parted file is one that has pages, slides, sheets, cells or sections in place of lines.
type parted struct {
	parts []part
	doubt string // as in [Reading]
}

// A part is a stretch of a file that is cited as one.
type part struct {
	label   string // the line that introduces it in the file's whole text, if any
	content string
	where   Chunk // the template for its chunks
	// chunks, if set, cuts it in a way of its own.
	chunks func() []Chunk
}

// readParts returns what it could read, also beside an error.
func readParts(ctx context.Context, kind doctype.Kind, data []byte) (parted, error) {
	if len(data) > MaxFileBytes {
		return parted{}, fmt.Errorf("it is larger than the limit of %d MiB", MaxFileBytes>>20)
	}
	switch kind {
	case doctype.PDF:
		return readPDF(ctx, data)
	case doctype.Office:
		return readOffice(ctx, data)
	case doctype.OldOffice:
		return parted{}, refuseOldOffice(data)
	case doctype.Notebook:
		return readNotebook(data)
	}
	return parted{}, errors.New("it is not a PDF, a notebook, or a Word, PowerPoint or Excel file")
}

func (f parted) chunks() []Chunk {
	var chunks []Chunk
	for _, p := range f.parts {
		if p.chunks != nil {
			chunks = append(chunks, p.chunks()...)
		} else {
			chunks = append(chunks, split(p.content, p.where, nil)...)
		}
	}
	return chunks
}

// Text returns the whole text of a file that [doctype.Of] knows, for a model to read.
// A line in brackets starts each page, slide, sheet or cell. When only a part
// cannot be read, the text ends with a note of that, and the error is returned too.
func Text(ctx context.Context, name string, data []byte) (string, error) {
	file, err := readParts(ctx, doctype.Of(name, data), data)
	if len(file.parts) == 0 {
		return "", err
	}
	var paragraphs []string
	for _, p := range file.parts {
		if p.label != "" {
			paragraphs = append(paragraphs, p.label)
		}
		paragraphs = append(paragraphs, p.content)
	}
	if file.doubt != "" {
		paragraphs = append(paragraphs, "[Note: "+file.doubt+".]")
	}
	if err != nil {
		paragraphs = append(paragraphs, fmt.Sprintf("[Part of the file could not be read: %v.]", err))
	}
	return strings.Join(paragraphs, "\n\n"), err
}
