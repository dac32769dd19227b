package document

import (
	"context"
	"fmt"
	"strings"

	"github.com/compose/compose/internal/doctype"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/internal/document/pdfium"
)

// readPDF makes a part of each page, so that a chunk has one page to cite.
func readPDF(ctx context.Context, data []byte) (parted, error) {
	pages, err := pdfium.Pages(ctx, data)
	var file parted
	var unmapped []int
	for i, page := range pages {
		content := strings.TrimSpace(text.Clean(page.Text))
		if content == "" {
			continue
		}
		if page.Unmapped {
			unmapped = append(unmapped, i+1)
		}
		label := fmt.Sprintf("[Page %d]", i+1)
		file.parts = append(file.parts, part{label: label, content: content, where: Chunk{Page: i + 1}})
	}
	empty := len(pages) - len(file.parts)
	switch {
	case err == nil && file.parts == nil:
		err = doctype.ErrNoText
	case unmapped != nil:
		file.doubt = fmt.Sprintf("the text of page %d may be garbled, since its fonts do not say which letters they draw (%d such in all); OCR would mend that",
			unmapped[0], len(unmapped))
	case err == nil && 2*empty >= len(pages):
		file.doubt = fmt.Sprintf("there is no text on %d of its %d pages; a scan needs OCR first", empty, len(pages))
	}
	return file, err
}
