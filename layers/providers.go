package layers

import (
	"fmt"
	"strings"

	"github.com/compose/compose/internal/document"
	"github.com/compose/compose/llm/anthropic"
	"github.com/compose/compose/llm/bedrock"
	"github.com/compose/compose/llm/openai"
	"github.com/compose/compose/llm/provider"
)

// providers returns every built-in provider. The reader of PDFs is handed to
// them here, so that a program with a registry of its own need not link it.
func providers() []provider.Provider {
	all := append(openai.Providers(), anthropic.Provider(), bedrock.Provider())
	for i, p := range all {
		all[i] = p.WithPDFText(pdfText)
	}
	return all
}

// pdfText returns the text of a PDF, page by page.
func pdfText(pdf []byte) (string, error) {
	chunks, err := document.Read("attachment.pdf", pdf)
	if len(chunks) == 0 {
		return "", err
	}
	var paragraphs []string
	page := 0
	for _, chunk := range chunks {
		if chunk.Page != page {
			page = chunk.Page
			paragraphs = append(paragraphs, fmt.Sprintf("[Page %d]", page))
		}
		paragraphs = append(paragraphs, chunk.Text)
	}
	if err != nil {
		paragraphs = append(paragraphs, fmt.Sprintf("[Part of the file could not be read: %v.]", err))
	}
	return strings.Join(paragraphs, "\n\n"), nil
}
