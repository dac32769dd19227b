package llm_test

import (
	"errors"
	"testing"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/llm/provider"
)

func TestWhatIsChangedBeforeSendingIsToldOnce(t *testing.T) {
	cut := llm.Attachment{Name: "a.pdf", MediaType: "application/pdf", Data: []byte("%PDF-1.7")}
	for _, tt := range []struct {
		reasoning string
		files     []llm.Attachment
		want      []string
	}{
		{"low", []llm.Attachment{blankPNG(8, 8, "image/png")}, nil},
		{"minimal", nil, []string{"reasoning is low, because the model does not take minimal"}},
		{"", []llm.Attachment{blankPNG(9000, 9, "image/png"), blankPNG(9, 9000, "image/png")},
			[]string{`the image "a.png" is scaled down or encoded anew to fit the model, as are any others that need it`}},
		{"", []llm.Attachment{cut},
			[]string{`the file "a.pdf" is replaced by a note: the model does not take this PDF, and the file is damaged or cut short`}},
	} {
		s := llmtest.Serve(t, llmtest.Say("ok"), llmtest.Say("ok"))
		p := named(t, "anthropic")
		config := provider.Config{Model: "claude-sonnet-4-6", BaseURL: s.Host, Accepts: []string{"image"}}
		config.PDFText = func([]byte) (string, error) { return "", errors.New("no marker") }
		config.Settings.Reasoning = tt.reasoning
		m := newModel(t, p, config)
		req := showing(tt.files...)
		var got []string
		for range 2 {
			for _, a := range generate(t, m, req).Adaptations {
				got = append(got, a.Message)
				req.Adaptations = append(req.Adaptations, a.Key)
			}
		}
		equal(t, tt.want, got)
	}
}
