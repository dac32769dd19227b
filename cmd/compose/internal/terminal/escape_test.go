package terminal

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"
	"unicode"

	"github.com/compose/compose/internal/testkit/need"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

const invisible = "\u00a0\u00ad\u034f\u061c\u115f\u17b4\u180e\u200b\u200c\u200d\u200e\u2028\u202e\u2060\u2066\u2800\u3164" +
	"\ue000\ufe00\ufe0f\ufeff\uffa0\ufff9\U0001d173\U000e0041\U000e0100\u007f\u009b"

func TestHiddenCharactersAreEscaped(t *testing.T) {
	for _, r := range invisible {
		word := "a" + string(r) + "b"
		for _, shown := range []string{text.Exact(word), text.ExactProse(word)} {
			if strings.ContainsFunc(shown, func(r rune) bool { return r > unicode.MaxASCII || unicode.IsControl(r) }) {
				t.Errorf("%U is shown as %+q", r, shown)
			}
			var decoded string
			rig.Must(t, json.Unmarshal([]byte(`"`+shown+`"`), &decoded))
			rig.Equal(t, decoded, word)
		}
	}
}

func TestOrdinaryTextStaysReadable(t *testing.T) {
	const plain = "Größe 日本語 हिन्दी שלום e\u0301 🚀 🇩🇪"
	rig.Equal(t, text.Exact(plain), plain)
	const prose = plain + "\n\tمی\u200cخواهم ❤\ufe0f 👩🏽\u200d💻 🏳\ufe0f\u200d🌈"
	rig.Equal(t, text.ExactProse(prose), prose)
	rig.Equal(t, text.ExactProse("❤\ufe0f\ufe0f ی\u200c\u200cخ"), "❤\ufe0f"+`\ufe0f ی\u200c\u200cخ`)
}

func TestNoViewOfAWaitingCallHidesACharacter(t *testing.T) {
	word, err := json.Marshal("a" + invisible + "b")
	rig.Must(t, err)
	withWord := func(args string) json.RawMessage { return []byte(strings.ReplaceAll(args, "WORD", string(word))) }
	calls := []runner.DeferredCall{
		{ID: "c\u200b1", Name: "pay\u200b", Kind: snapshot.KindApproval, Args: withWord(`{WORD: WORD}`), Target: "POST https://bank\u202e.test\nRun it?"},
		{ID: "c2", Name: "ask_human", Kind: snapshot.KindResult, Args: withWord(`{"title": WORD, "question": WORD, "markdown": WORD,
			"fields": [{"name": WORD, "options": [WORD]}], "actions": [{"id": WORD}]}`)},
	}
	var list, transcript strings.Builder
	Next(&list, &runner.Result{Deferred: calls}, Commands{Resume: []string{"compose", "resume"}})
	for _, call := range calls {
		view := Transcript{Out: &transcript}
		view.Show(runner.Event{Data: &runner.ToolDeferred{DeferredCall: call}})
	}
	for _, shown := range []string{list.String(), transcript.String()} {
		if strings.ContainsAny(shown, invisible) || !strings.Contains(shown, `Target: POST https://bank\u202e.test\u000aRun it?`) {
			t.Errorf("shown: %+q", shown)
		}
	}
}

func TestAShellReadsAPrintedCommandBack(t *testing.T) {
	const word = "it's $HOME\n\t" + invisible
	line := Command("printf", "%s", word)
	if strings.ContainsAny(line, invisible) {
		t.Errorf("printed: %+q", line)
	}
	got, err := exec.CommandContext(t.Context(), need.Program(t, "sh"), "-c", line).Output()
	rig.Must(t, err)
	rig.Equal(t, string(got), word)
}

func TestRetrievalIsShownOnlyIfThereWasAny(t *testing.T) {
	rig.Equal(t, Retrieval(llm.Usage{}), "")
	rig.Equal(t, Retrieval(llm.Usage{Requests: 1, InputTokens: 12}), "; retrieval: 12 tokens")
}
