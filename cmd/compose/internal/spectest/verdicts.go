package spectest

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/llm"
)

// verdictOn returns what a rubric's model says offline: the case's first verdict
// that fits the text, or the recorded one, or else that the text passes. Texts may
// be judged at the same time, so a verdict is found by its text and not by its order.
func (t *trial) verdictOn(req *llm.Request) model.Turn {
	t.mu.Lock()
	defer t.mu.Unlock()
	judged := judgedText(req)
	for i, v := range t.Verdicts {
		if strings.Contains(judged, v.Contains) {
			t.verdictsUsed[i] = true
			return verdictTurn(v.Pass, v.Reason)
		}
	}
	if t.played != nil {
		turn, recorded := t.played.Verdicts[screenDigest(req)]
		if recorded {
			return turn
		}
		t.verdictMissing = true
	}
	return verdictTurn(true, "A test asks no real model.")
}

func verdictTurn(pass bool, reason string) model.Turn {
	return model.Turn{Text: schema.Text(map[string]any{"pass": pass, "reason": reason})}
}

// judgedText returns the text that a request is about. A rubric quotes it as JSON.
func judgedText(req *llm.Request) string {
	if len(req.Messages) == 0 {
		return ""
	}
	message := req.Messages[len(req.Messages)-1].Text
	if quoted := gjson.Get(message, "text"); quoted.Exists() {
		return quoted.Str
	}
	return message
}

// screenDigest stands for a rubric and a text in a recording, which holds neither.
func screenDigest(req *llm.Request) string { return digest(req.System, judgedText(req)) }
