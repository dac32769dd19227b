// Package document reads files of many formats and cuts them into chunks that
// follow their headings and paragraphs and remember where they came from.
package document

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/encoding"

	"github.com/compose/compose/internal/doctype"
)

// Version rises whenever a file would be chunked differently.
const Version = 2

// MaxFileBytes is the size of the largest file worth reading.
const MaxFileBytes = 256 << 20

// A Chunk is a piece of a file, small enough to embed and to quote.
type Chunk struct {
	Text    string
	Heading string // the headings above it, outermost first
	Record  string // the id of its JSON Lines document
	Page    int    // its page in a PDF, which has no lines
	Place   string // its heading, slide, cells or cell in another file that has none
	Lines   [2]int // its first and last line, from 1
}

// A Reading is a file as chunks.
type Reading struct {
	Chunks []Chunk
	// Doubt, unless empty, says why the chunks may not be what the file means.
	Doubt string
}

// Read chunks a file, in the format that its content or its name implies. When only
// a part cannot be read, it returns the rest beside the error. The encoding, which
// may be nil, is for a text that is not UTF-8 and declares no other.
func Read(ctx context.Context, name string, data []byte, saved encoding.Encoding) (Reading, error) {
	format := doctype.Extension(name)
	kind := doctype.Of(name, data)
	if kind == doctype.Other && format == "ipynb" { // it may be in UTF-16
		kind = doctype.Notebook
	}
	switch {
	case kind != doctype.Other:
		file, err := readParts(ctx, kind, data)
		return Reading{Chunks: file.chunks(), Doubt: file.doubt}, err
	case format == "pdf":
		return Reading{}, errors.New("it is not a PDF, though its name says so")
	case doctype.NamesOffice(name):
		return Reading{}, fmt.Errorf("it is not a .%s file, though its name says so", format)
	case slices.Contains(unsupportedFormats, format):
		return Reading{}, fmt.Errorf("the .%s format is not supported; save it as .docx, .xlsx, .pptx or PDF", format)
	}
	content, doubt, err := decode(data, slices.Contains(htmlFormats, format), saved)
	if err != nil {
		return Reading{}, err
	}
	chunks, err := readText(format, content)
	return Reading{Chunks: chunks, Doubt: doubt}, err
}

func readText(format, content string) ([]Chunk, error) {
	if slices.Contains(htmlFormats, format) {
		return readHTML(content), nil
	}
	switch format {
	case "md", "markdown", "mdx":
		return readMarkdown(content), nil
	case "csv", "tsv":
		return readCSV(content)
	case "jsonl", "ndjson":
		return readJSONLines(content)
	}
	return split(content, Chunk{}, countFrom(1)), nil
}

// Ignored reports whether a file found in a folder is, by its name, nothing
// that anyone would search: media, build products, backups and keys.
func Ignored(name string) bool {
	base := path.Base(name)
	return slices.Contains(ignoredFormats, doctype.Extension(name)) || slices.Contains(ignoredNames, base) ||
		strings.HasSuffix(base, "~") || strings.HasPrefix(base, "~$") || strings.HasSuffix(base, ".min.js")
}

var (
	htmlFormats        = []string{"html", "htm", "xhtml"}
	unsupportedFormats = strings.Fields("doc odt rtf epub xls xlsb ods ppt odp")
	ignoredNames       = strings.Fields("package-lock.json id_rsa id_ecdsa id_ed25519")
	ignoredFormats     = strings.Fields(`
		png jpg jpeg gif webp avif bmp ico svg tif tiff mp3 mp4 mov wav ogg webm ttf otf woff woff2 eot
		zip gz tgz bz2 xz zst tar 7z jar exe dll so dylib a o class pyc wasm bin db db-wal db-shm sqlite
		lock sum map bak swp tmp
		env pem key p12 pfx`)
)
