// Package attach reads files that travel with a message.
package attach

import (
	"fmt"
	"io"
	"mime"
	"net/http"
	"path/filepath"
	"strings"

	"github.com/compose/compose/internal/bounded"
	"github.com/compose/compose/internal/doctype"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

// Read opens files with the given function, such as [os.Open], and returns them
// as attachments. Content decides the media type, and Unicode text becomes UTF-8. It
// reads no further than the first file that would not fit in one message.
func Read[F io.ReadCloser](open func(string) (F, error), paths ...string) (files []llm.Attachment, err error) {
	size := 0
	for _, path := range paths {
		file, err := readOne(open, path)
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

func readOne[F io.ReadCloser](open func(string) (F, error), path string) (llm.Attachment, error) {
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
	} else if _, err := text.DecodeAny(data); err == nil { // the run decodes it, and warns
		if a.MediaType != "text/html" {
			a.MediaType = "text/plain"
		}
	} else if named := mime.TypeByExtension(filepath.Ext(path)); strings.HasPrefix(named, "application/") {
		a.MediaType = named // tells apart the formats that are all ZIP inside
	}
	return a, nil
}
