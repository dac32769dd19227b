// Package document reads files of many formats and cuts them into chunks that
// follow their headings and paragraphs and remember where they came from.
package document

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/compose/compose/internal/text"
)

// Version rises whenever a file would be chunked differently.
const Version = 1

// MaxFileBytes is the size of the largest file worth reading.
const MaxFileBytes = 256 << 20

// A Chunk is a piece of a file, small enough to embed and to quote.
type Chunk struct {
	Text    string
	Heading string // the headings above it, outermost first
	Record  string // the id of its JSON Lines document
	Page    int    // its page in a PDF, which has no lines
	Lines   [2]int // its first and last line, from 1
}

// Read chunks a file, in the format that its name implies. When only a part
// cannot be read, it returns the rest beside the error.
func Read(name string, data []byte) ([]Chunk, error) {
	format := extension(name)
	if format == "pdf" {
		return readPDF(data)
	}
	if slices.Contains(officeFormats, format) {
		return nil, fmt.Errorf("the .%s format is not supported; save it as PDF, CSV or text", format)
	}
	content, err := text.DecodeAny(data)
	if err != nil {
		return nil, fmt.Errorf("it %w", err)
	}
	switch format {
	case "md", "markdown", "mdx":
		return readMarkdown(content), nil
	case "html", "htm", "xhtml":
		return readHTML(content), nil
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
	return slices.Contains(ignoredFormats, extension(name)) || slices.Contains(ignoredNames, base) ||
		strings.HasSuffix(base, "~") || strings.HasPrefix(base, "~$") || strings.HasSuffix(base, ".min.js")
}

var (
	officeFormats  = strings.Fields("doc docx odt rtf epub xls xlsx ods ppt pptx odp")
	ignoredNames   = strings.Fields("package-lock.json id_rsa id_ecdsa id_ed25519")
	ignoredFormats = strings.Fields(`
		png jpg jpeg gif webp avif bmp ico svg tif tiff mp3 mp4 mov wav ogg webm ttf otf woff woff2 eot
		zip gz tgz bz2 xz zst tar 7z jar exe dll so dylib a o class pyc wasm bin db db-wal db-shm sqlite
		lock sum map bak swp tmp
		env pem key p12 pfx`)
)

func extension(name string) string {
	return strings.ToLower(strings.TrimPrefix(path.Ext(name), "."))
}
