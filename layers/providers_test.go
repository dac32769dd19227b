package layers_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/paper"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

func TestAHostThatTakesNoPDFGetsItsText(t *testing.T) {
	s := llmtest.Serve(t, llmtest.Say("ok"))
	plan := rig.Plan(t, fmt.Sprintf("layers: [{type: model, config: {provider: lmstudio, model: m, base_url: %q}}]", s.Host))
	pdf := llm.Attachment{Name: "a.pdf", MediaType: "application/pdf", Data: paper.PDF("Herons eat fish")}
	_, err := runner.Run(t.Context(), plan, runner.Request{Prompt: "hi", Attachments: []llm.Attachment{pdf}})
	rig.Must(t, err)
	if got := s.Requests()[0].Last().Text; !strings.Contains(got, "[Page 1]\n\nHerons eat fish") {
		t.Errorf("the model got %q", got)
	}
}
