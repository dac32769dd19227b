package layers

import (
	"context"

	"github.com/compose/compose/layers/documents"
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
	return documents.Read(context.Background(), "attachment.pdf", pdf)
}
