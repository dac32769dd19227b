package document

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/internal/document/office"
)

func readOffice(ctx context.Context, data []byte) (parted, error) {
	read, err := office.Read(ctx, data)
	if err != nil {
		return parted{}, err
	}
	file := parted{parts: wordParts(read.Sections)}
	for i, slide := range read.Slides {
		if slide.Text != "" {
			where := Chunk{Place: fmt.Sprintf("slide %d", i+1), Heading: text.Line(slide.Title, maxHeadingChars)}
			file.parts = append(file.parts, part{label: fmt.Sprintf("[Slide %d]", i+1), content: slide.Text, where: where})
		}
	}
	for _, sheet := range read.Sheets {
		if sheet.Rows != nil {
			file.parts = append(file.parts, sheetPart(sheet))
		}
	}
	if file.parts == nil {
		return file, errors.New("it holds no text")
	}
	return file, nil
}

// wordParts makes one part of a Word file, with its headings marked as in Markdown.
// It is cut at those, and cited by them.
func wordParts(read []office.Section) []part {
	var sections []section
	var contents []string
	for _, s := range read {
		blocks := s.Blocks
		if s.Heading != "" {
			blocks = append([]string{strings.Repeat("#", max(s.Level, 1)) + " " + s.Heading}, blocks...)
		}
		if len(blocks) > 0 {
			content := strings.Join(blocks, "\n\n")
			contents = append(contents, content)
			sections = append(sections, section{level: s.Level, heading: s.Heading, content: content, bare: len(s.Blocks) == 0})
		}
	}
	if sections == nil {
		return nil
	}
	byHeading := func() []Chunk {
		chunks := splitSections(sections)
		for i := range chunks {
			chunks[i].Place = chunks[i].Heading
		}
		return chunks
	}
	return []part{{content: strings.Join(contents, "\n\n"), chunks: byHeading}}
}

// refuseOldOffice says what a file in Office's old container is. A file with a password
// has that container too, and names its content in UTF-16.
func refuseOldOffice(data []byte) error {
	encrypted, _ := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().Bytes([]byte("EncryptedPackage"))
	if bytes.Contains(data, encrypted) {
		return errors.New("it needs a password; save a copy without one")
	}
	return errors.New("it is in an old Office format (.doc, .xls or .ppt), which is not supported; save it as .docx, .xlsx, .pptx or PDF")
}
