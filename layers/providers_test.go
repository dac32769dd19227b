package layers_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

// onePage returns a PDF that shows a line of text.
func onePage(line string) []byte {
	content := "BT /F1 12 Tf 50 700 Td (" + line + ") Tj ET"
	objects := []string{
		"<</Type/Catalog/Pages 2 0 R>>",
		"<</Type/Pages/Kids[3 0 R]/Count 1>>",
		"<</Type/Page/Parent 2 0 R/Contents 4 0 R/Resources<</Font<</F1 <</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>",
		fmt.Sprintf("<</Length %d>>\nstream\n%s\nendstream", len(content), content),
	}
	file := []byte("%PDF-1.7\n")
	table := []byte("xref\n0 5\n0000000000 65535 f \n")
	for i, object := range objects {
		table = fmt.Appendf(table, "%010d 00000 n \n", len(file))
		file = fmt.Appendf(file, "%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	return fmt.Appendf(file, "%strailer\n<</Size 5/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n", table, len(file))
}

func TestAHostThatTakesNoPDFGetsItsText(t *testing.T) {
	s := llmtest.Serve(t, llmtest.Say("ok"))
	plan := rig.Plan(t, fmt.Sprintf("layers: [{type: model, config: {provider: lmstudio, model: m, base_url: %q}}]", s.Host))
	pdf := llm.Attachment{Name: "a.pdf", MediaType: "application/pdf", Data: onePage("Herons eat fish")}
	_, err := runner.Run(t.Context(), plan, runner.Request{Prompt: "hi", Attachments: []llm.Attachment{pdf}})
	rig.Must(t, err)
	if got := s.Requests()[0].Last().Text; !strings.Contains(got, "[Page 1]\n\nHerons eat fish") {
		t.Errorf("the model got %q", got)
	}
}
