// Package attach reads files that travel with a message.
package attach

import (
	"fmt"
	"io"
	"mime"
	"net/http"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"

	"github.com/compose/compose/internal/bounded"
	"github.com/compose/compose/internal/doctype"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

// Read opens files with the given function, such as [os.Open], and returns them
// as attachments. Content decides the media type, and Unicode text becomes UTF-8. It
// reads no further than the first file that would not fit in one message.
func Read[F io.ReadCloser](open func(string) (F, error), paths ...string) ([]llm.Attachment, error) {
	return ReadAs(nil, open, paths...)
}

// ReadAs is [Read] with the encoding of the texts that are not Unicode, which then become
// UTF-8 too. The encoding may be nil.
func ReadAs[F io.ReadCloser](saved encoding.Encoding, open func(string) (F, error), paths ...string) (files []llm.Attachment, err error) {
	size := 0
	for _, path := range paths {
		file, err := readOne(saved, open, path)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
		size += len(file.Data)
		if size > runner.MaxMessageSize {
			return nil, fmt.Errorf("with %s, the attachments are larger than %d MiB", path, runner.MaxMessageSize>>20)
		}
	}
	return files, nil
}

func readOne[F io.ReadCloser](saved encoding.Encoding, open func(string) (F, error), path string) (llm.Attachment, error) {
	f, err := open(path)
	if err != nil {
		return llm.Attachment{}, err
	}
	defer f.Close()
	data, err := bounded.ReadAll(f, path, runner.MaxMessageSize)
	if err != nil {
		return llm.Attachment{}, err
	}
	a := llm.Attachment{Name: filepath.Base(path), Data: data}
	a.MediaType, _, _ = strings.Cut(http.DetectContentType(data), ";")
	if doctype.Of(path, data) == doctype.PDF {
		a.MediaType = "application/pdf"
	}
	if a.IsImage() || a.IsPDF() {
		return a, nil
	}
	if content, err := text.Decode(data); err == nil {
		a.MediaType = "text/plain"
		a.Data = []byte(content)
	} else if content, err := text.DecodeAs(data, saved); err == nil && saved != nil && doctype.Of(path, data) == doctype.Other {
		if strings.ContainsRune(content, utf8.RuneError) {
			return llm.Attachment{}, fmt.Errorf("%s is not in the encoding that was given for it; check --encoding", path)
		}
		a.MediaType = "text/plain"
		a.Data = []byte(content)
	} else if _, err := text.DecodeAny(data); err == nil { // the run decodes it, and warns
		if a.MediaType != "text/html" {
			a.MediaType = "text/plain"
		}
	} else if named := mime.TypeByExtension(filepath.Ext(path)); strings.HasPrefix(named, "application/") {
		a.MediaType = named // tells apart the formats that are all ZIP inside
	}
	return a, nil
}
