//go:build linux

package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/need"
	"github.com/compose/compose/llm/llmtest"
)

func TestAFixFromInitCoderToTheCommit(t *testing.T) {
	need.Program(t, "git")
	if err := need.CheckSandbox(); err != nil {
		need.Missing(t, err.Error())
	}
	p := newPane(t, 100,
		llmtest.Call("shell_run", `{"script":"sh sum.sh 2 3\ntest $(sh sum.sh 2 3) = 5"}`),
		llmtest.Call("file_edit", `{"path":"sum.sh","old_text":"# Adds.\necho $(($1 - $2))","new_text":"# Adds.\necho $(($1 + $2))"}`),
		llmtest.Call("shell_run", `{"script":"test $(sh sum.sh 2 3) = 5 && git commit -qam Add"}`),
		llmtest.Say("## Fixed\n- The **sign** in `sum.sh`."))
	p.check(os.Mkdir(p.path("repo"), 0o700))
	p.check(os.WriteFile(p.path("repo/sum.sh"), []byte("# Adds.\necho $(($1 - $2))\n"), 0o600))
	p.check(os.WriteFile(p.path("repo/AGENTS.md"), []byte("Use POSIX sh."), 0o600))
	p.check(os.WriteFile(p.path(".gitconfig"), []byte("[user]\nname = Test\nemail = test@example.com\n"), 0o600))
	setUp := fmt.Sprintf("export HOME=$PWD OPENAI_API_KEY=sk-test-0123456789 OPENAI_BASE_URL=%s; unset GIT_AUTHOR_EMAIL GIT_CONFIG_GLOBAL", p.provider.URL)
	p.after("", setUp+"; cd repo; git init -q; git add .; git commit -qm Begin", "Enter")
	p.after("", "compose init coder --model openai/big; compose chat coder.yaml --session s", "Enter")

	p.after(`\n>$`, "Fix the sum.", "Enter")
	p.after(`script:\n  │ sh sum.sh 2 3\n  │ test (?s:.*)yes or no:$`, "a", "Enter")
	p.after(`yes or no: a\nType a whole word: yes, always, edit or no\.\n.*yes or no:$`, "always", "Enter")
	p.after(`✗ shell_run: exit code 1\n│ -1\n(?s:.*)  │ # Adds.\n- │ echo \$\(\(\$1 - \$2\)\)\n\+ │ echo (?s:.*)yes or no:$`, "yes", "Enter")
	p.sees(`git commit -qam Add\nTarget: .*\nApproved, as you said always.\n· shell_run was approved by .*\n.*\n✓ shell_run: exit code 0\n`)
	p.after(`\nFixed\n• The sign in sum.sh.\n.*\n\n>$`, "/clear", "Enter")
	p.after(`"always", that still holds until you leave\.\n\n>$`, "/model openai/small", "Enter")
	p.after(`"always" no longer holds.*\n.*\n\n>$`, "/quit", "Enter")
	p.after(`> /quit\n`, "git --no-pager log -1 --format='%s by %ae' sum.sh", "Enter")
	p.sees(`\nAdd by test@example.com\n`)
	p.after("", "git status --short | sed 's/^/left /'; echo end$?", "Enter")
	p.sees(`\$\?\nleft \?\? coder.test.yaml\nleft \?\? coder.yaml\nend0`)
	if system := p.provider.Requests()[0].System; !strings.Contains(system, "Use POSIX sh.") || !strings.Contains(system, p.path("repo")) {
		t.Errorf("the system prompt lacks AGENTS.md or the folder: %s", system)
	}
}

func TestTheChatsCommands(t *testing.T) {
	p := newPane(t, 100, llmtest.Say(strings.Repeat("Once upon a time. ", 100)), llmtest.Say("A path."),
		llmtest.Say("A story was told."), llmtest.Say("Shorter."), llmtest.Say("Anew."))
	p.after("", "compose chat shop.yaml --session s", "Enter")
	p.after(`\n>$`, "/compact", "Enter")
	p.after(`There is no conversation to compact yet\.\n\n>$`, "Tell a story.", "Enter")
	p.after(`USD\n\n>$`, "/etc/hosts is what?", "Enter")
	p.after(`There is no command /etc/hosts\.\n.*\n\n>$`, "//etc/hosts is what?", "Enter")
	p.after(`A path\.\n.*\n\n>$`, "/cost", "Enter")
	p.after(`This session: 2 model calls, .* USD\.\n\n>$`, "/compact", "Enter")
	p.after(`compacted \(summarize\) from .*\n.*\n\n>$`, "/model nonesuch", "Enter")
	p.after(`The model is openai/big\.\n\n>$`, "/model openai/small", "Enter")
	p.after(`The model is openai/small\.\n\n>$`, "Again.", "Enter")
	p.after(`> Again\.\n+Shorter\.\n.*\n\n>$`, "/clear", "Enter")
	p.after(`--session s --model openai/small\n.*new session\.\n\n>$`, "Hello.", "Enter")
	p.sees(`Anew\.`)

	requests := p.provider.Requests()
	if got := requests[1].Last().Text; got != "/etc/hosts is what?" {
		t.Errorf("the path arrived as %q", got)
	}
	if after := requests[3]; after.Model != "small" || !strings.Contains(after.Messages[0].Text, "A story was told.") {
		t.Errorf("after /compact and /model, %s was sent %q first", after.Model, after.Messages[0].Text)
	}
	if n := len(requests[4].Messages); n != 1 {
		t.Errorf("after /clear the model got %d messages", n)
	}
}
