package files

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/compose/compose/internal/doctype"
)

// maxDocument is the size of the largest document that is read.
const maxDocument = 256 << 20

// kindOf tells whether an open file is a document, without moving in it.
func kindOf(name string, file io.ReaderAt) doctype.Kind {
	head := make([]byte, 1024)
	n, _ := file.ReadAt(head, 0) // an error comes again when the file is read
	return doctype.Of(name, head[:n])
}

// isBinaryDocument reports whether a file is a PDF or an Office file, and the program has a reader for those.
func (f *instance) isBinaryDocument(name string, file io.ReaderAt) bool {
	kind := kindOf(name, file)
	return f.layer.documents != nil && (kind == doctype.PDF || kind == doctype.Office)
}

// textOfFile is [instance.textOf] for a file whose size is not known yet.
func (f *instance) textOfFile(ctx context.Context, name string, file *os.File) (io.Reader, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return f.textOf(ctx, name, io.NewSectionReader(file, 0, info.Size()))
}

// textOf returns the text of a file that is a document, and any other file as it is.
func (f *instance) textOf(ctx context.Context, name string, file *io.SectionReader) (io.Reader, error) {
	kind := kindOf(name, file)
	if kind == doctype.Other || f.layer.documents == nil {
		return file, nil
	}
	if file.Size() > maxDocument {
		return nil, fmt.Errorf("%s cannot be read: it is larger than the limit of %d MiB", name, maxDocument>>20)
	}
	data, err := io.ReadAll(io.NewSectionReader(file, 0, file.Size()))
	if err != nil {
		return nil, err
	}
	content, err := f.layer.documents(ctx, name, data)
	switch {
	case content != "":
		return strings.NewReader(content), nil
	case kind == doctype.Notebook: // whoever is to mend it needs its JSON
		return file, nil
	case err != nil:
		return nil, fmt.Errorf("%s cannot be read: %w", name, err)
	}
	return strings.NewReader(""), nil
}
