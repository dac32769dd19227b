//go:build linux

package main

import (
	"os"
	"strings"
	"testing"

	"github.com/compose/compose/llm/llmtest"
)

const approvalPrompt = `Run it\? Type yes or no:$`

// types sends keys a tenth of a second apart. Tmux keeps the time, so that a busy
// machine does not stretch the pauses by the start of a process for each key.
func (p *pane) types(keys ...string) {
	p.Helper()
	var commands []string
	for _, key := range keys {
		commands = append(commands, "send-keys", key, ";", "run-shell", "-d", "0.1", ";")
	}
	p.tmux(commands...)
}

func (p *pane) notShipped() {
	p.Helper()
	if _, err := os.Stat(p.path("shipped")); err == nil {
		p.Fatal("the call ran with no approval")
	}
}

func TestOnlyADeliberateYesApprovesInARealTerminal(t *testing.T) {
	t.Parallel()
	for name, start := range map[string][]string{
		"run":    {"compose run shop.yaml Go.", "Enter"},
		"resume": {"compose run shop.yaml Go. --session s --no-input 2>/dev/null; compose resume --session s --answer Yes", "Enter"},
		"chat":   {"compose chat shop.yaml", "Enter"},
		"dumb":   {"TERM=dumb compose run shop.yaml Go.", "Enter"},
	} {
		t.Run(name, func(t *testing.T) {
			replies := []llmtest.Reply{llmtest.Call("ship", "{\"to\":\"a\u200bb\"}"), llmtest.Say("Shipped.")}
			if name == "resume" {
				replies = append([]llmtest.Reply{llmtest.Call("ask_human", `{"question":"Now?"}`)}, replies...)
			}
			p := newPane(t, 100, replies...)
			if name == "chat" {
				p.after("", start...)
				p.sees(`\n>$`)
				start = []string{"Go.", "Enter"}
			}
			p.types(append(start, "yes", "Enter", "actually stop")...)
			p.sees(`\{"to":"a\\u200bb"\}`)
			p.after(approvalPrompt, "Enter")
			p.after(`no:\nType a whole word: .*\n`+approvalPrompt, "y", "Enter")
			p.sees(`no: y\nType a whole word: yes.* or no\.\n` + approvalPrompt)
			p.tmux("set-buffer", "yes\nyes\n", ";", "paste-buffer", "-p")
			if name != "dumb" { // there a paste is not marked, and its first line counts as typed
				p.sees(`is no answer\.\n(?s:.*)` + approvalPrompt)
				p.tmux("set-buffer", "yes", ";", "paste-buffer", "-p")
				p.after(`no: yes$`, "Enter")
				p.sees(`is no answer\.\n(?s:.*)is no answer\.\n(?s:.*)` + approvalPrompt)
				p.notShipped()
				p.after("", "yes", "Enter")
			}
			p.sees(`Shipped\.`)
		})
	}
}

func TestKeysForOneFormDoNotAnswerTheNext(t *testing.T) {
	calls := llmtest.Call("ship", `{"n":1}`).
		And("ship", `{"n":2}`).
		And("ask_human", `{"question":"Which version?"}`).
		And("ask_human", `{"question":"Announce it?","actions":[{"id":"now"},{"id":"never"}]}`)
	p := newPane(t, 100, calls, llmtest.Say("Done."))
	p.after("", "compose run shop.yaml Go.", "Enter")
	p.after(approvalPrompt, "yes", "Enter", "yes", "Enter", "yes", "Enter")
	p.after(`\{"n":2\}(?s:.*)`+approvalPrompt, "no", "Enter")
	p.sees(`Why not\?`)

	// Someone types on while the question comes up, and then holds Enter down.
	p.types("Once is enough.", "Enter", "", "", "", "s", "t", "o", "p", "Enter", "Enter", "Enter", "Enter")
	p.after(`Your answer`, "2.4", "Enter")
	p.after(`\(choose one\)`, "Enter")
	p.after(`this is required`, "Down", "Down", "Enter")
	p.sees(`Done\.`)

	var told string
	for _, message := range p.provider.Requests()[1].Messages[2:] {
		told += message.Text + "\n"
	}
	for _, want := range []string{"Once is enough.", `"2.4"`, `"never"`} {
		if !strings.Contains(told, want) {
			t.Errorf("%s is not in what the model was told:\n%s", want, told)
		}
	}
}
