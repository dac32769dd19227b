package document

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/ledongthuc/pdf"

	"github.com/compose/compose/internal/text"
)

const maxPages = 20_000

// readPDF chunks each page by itself, so that a chunk has one page to cite.
func readPDF(data []byte) (chunks []Chunk, err error) {
	defer func() {
		if cause := recover(); cause != nil { // how the library reports most damage
			err = fmt.Errorf("it is a damaged PDF: %v", cause)
		}
	}()
	file, err := pdf.NewReader(bytes.NewReader(data), int64(len(data)))
	if errors.Is(err, pdf.ErrInvalidPassword) {
		return nil, errors.New("it needs a password")
	}
	if err != nil {
		return nil, err
	}
	pages := file.NumPage()
	if pages > maxPages {
		return nil, fmt.Errorf("it has %d pages; the limit is %d", pages, maxPages)
	}
	for number := 1; number <= pages; number++ {
		content, pageErr := readPage(file, number)
		if err == nil {
			err = pageErr
		}
		chunks = append(chunks, split(content, Chunk{Page: number}, nil)...)
	}
	if chunks == nil && err == nil {
		err = errors.New("it holds no text; a scan needs OCR first")
	}
	return chunks, err
}

// readPage infers spaces, lines and paragraphs from where the glyphs stand: a
// PDF need not record any of them.
func readPage(file *pdf.Reader, number int) (_ string, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("page %d is damaged: %v", number, cause)
		}
	}()
	var out strings.Builder
	var last pdf.Text
	for _, glyph := range file.Page(number).Content().Text {
		if glyph.S == "\n" || glyph.S == "\uFFFD" {
			continue // the library's mark for the end of a run of glyphs
		}
		size := max(math.Abs(glyph.FontSize), 1)
		switch drop := math.Abs(glyph.Y - last.Y); {
		case drop > 1.8*size:
			out.WriteString("\n\n")
		case drop > 0.6*size:
			out.WriteString("\n")
		case last.W > 0 && glyph.X-last.X-last.W > 0.15*size && last.S != " " && glyph.S != " ":
			out.WriteString(" ")
		}
		out.WriteString(glyph.S)
		last = glyph
	}
	return text.Clean(out.String()), nil
}
