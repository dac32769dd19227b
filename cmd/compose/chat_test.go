//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/compose/compose/internal/testkit/need"
	"github.com/compose/compose/llm/llmtest"
)

// A pane is a shell in a tmux server of the test's own.
type pane struct {
	*site
	provider *llmtest.Server
}

func newPane(t *testing.T, columns int, replies ...llmtest.Reply) *pane {
	need.Program(t, "tmux")
	t.Parallel()
	p := &pane{&site{t, t.TempDir()}, llmtest.Serve(t, replies...)}
	p.check(os.WriteFile(p.path("shop.yaml"), fmt.Appendf(nil, `
layers:
  - type: history
  - type: ask-human
  - type: tools
    config:
      tools:
        - {name: look, description: Look., command: [printf, 'found\033]0;title\007 it, and much else that is far too long for a line']}
        - {name: ship, description: Ship., command: [touch, shipped], confirm: true}
  - type: model
    config: {provider: openai, model: big, base_url: %q, price: {input: 1, output: 2}}
`, p.provider.URL), 0o600))
	p.tmux("-f", os.DevNull, "-u", "new-session", "-d", "-x", fmt.Sprint(columns), "-y", "100", "sh")
	t.Cleanup(func() { p.tmux("kill-server") })
	return p
}

func (p *pane) tmux(args ...string) string {
	p.Helper()
	cmd := exec.CommandContext(context.Background(), "tmux", append([]string{"-S", "tmux"}, args...)...)
	cmd.Dir, cmd.Env = p.dir, append(os.Environ(), "XDG_STATE_HOME="+p.dir, "COMPOSE_STORE=", "COMPOSE_MODEL=", "NO_COLOR=", "TMUX=", "GORACE=atexit_sleep_ms=0")
	out, err := cmd.CombinedOutput()
	if err != nil {
		p.Fatalf("tmux %q: %v: %s", args, err, out)
	}
	return string(out)
}

// sees waits until the screen matches a pattern.
func (p *pane) sees(pattern string) {
	p.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(30 * time.Millisecond) {
		screen := strings.TrimSpace(p.tmux("capture-pane", "-p"))
		if regexp.MustCompile(pattern).MatchString(screen) {
			return
		} else if time.Now().After(deadline) {
			p.Fatalf("%s is not in\n%s", pattern, screen)
		}
	}
}

// after types keys once the screen matches a pattern.
func (p *pane) after(pattern string, keys ...string) {
	p.Helper()
	p.sees(pattern)
	p.tmux(append([]string{"send-keys"}, keys...)...)
}

func TestAChatInARealTerminal(t *testing.T) {
	p := newPane(t, 80,
		llmtest.Call("look", "{}"), llmtest.Say("Hello \x1b[2Jthere."),
		llmtest.Reply{Text: "Once upon a time", Hang: true},
		llmtest.Call("ask_human", `{"question":"Which version?"}`), llmtest.Call("ship", "{}"), llmtest.Say("Shipped."),
		llmtest.Say("Welcome back."))
	p.after("", "compose chat shop.yaml --session s; echo exit $?", "Enter")
	p.after(`\n>$`, "Hllo 日本", "Home", "Right", "e", "Enter")
	p.sees(`> Hello 日本\n→ look \{\}\n✓ look: found␛\]0;title␇ it.*\nHello ␛\[2Jthere\.\n\d+ tokens in, \d+ out, 0\.\d+ USD\n\n>$`)

	const pasted = "all:\n\tgo test\n"
	p.tmux("set-buffer", pasted, ";", "paste-buffer", "-p")
	p.after(`> \[paste 1: 2 lines\]$`, "M-Enter", "Explain.", "Enter")
	p.after(`Once upon a time`, "C-c")
	p.after(`Stopped\.\n(.*\n)?\n>$`, "Up", "Up", "Up")
	p.after(`\n> Hello 日本$`, "C-c", "Ship.", "Enter")
	p.after(`Which version\?(?s:.*)Your answer`, "2.4", "Enter")
	p.after(`Run it\?`, "yes", "Enter")
	p.after(`Shipped\.\n.* in all\)\n\n>$`, "C-d")
	p.after(`compose chat shop.yaml --session s\nexit 0`, "clear; compose chat shop.yaml --session s; echo exit $?", "Enter")
	p.after(`> Ship\.\nShipped\.\n\n>$`, "Again.", "Enter")
	p.after(`Welcome back\.\n.*\n\n>$`, "C-c", "C-c")
	p.sees(`exit 0`)

	requests := p.provider.Requests()
	if got := requests[2].Last().Text; got != pasted+"\nExplain." {
		t.Errorf("the paste arrived as %q", got)
	}
	if got := requests[6].Messages[0].Text; got != "Hello 日本" {
		t.Errorf("the session was picked up with %q first", got)
	}
	if _, err := os.Stat(p.path("shipped")); err != nil {
		t.Error(err)
	}
}

func TestAChatFitsANarrowTerminalWithNoColour(t *testing.T) {
	p := newPane(t, 32, llmtest.Call("look", "{}").And("ship", "{}"), llmtest.Fail(501, "bad", "No."), llmtest.Say("Fine."))
	p.after("", "NO_COLOR=1 compose chat shop.yaml", "Enter")
	p.after(`\n>$`, "Go on, and do all that there is to do.", "Enter")
	p.sees(`✓ look: .*…\n(?s:.*)Run it\?`)
	form := p.tmux("capture-pane", "-p", "-e")
	p.after("", "C-c")
	p.after(`/resume asks again(?s:.*)\n>$`, "Never mind.", "Enter")
	p.after(`model_error(?s:.*)\n>$`, "/resume", "Enter")
	p.sees(`Fine\.\n`)
	if screens := form + p.tmux("capture-pane", "-p", "-e"); regexp.MustCompile(`\x1b\[(\d+;)*([34][0-8]|9\d)[;m]`).MatchString(screens) {
		t.Errorf("there is colour in %q", screens)
	}
	if _, err := os.Stat(p.path("shipped")); err == nil {
		t.Error("the call ran with no approval")
	}
}

func TestAChatWithAFlowGoesOnOrStartsAnewAfterAFailure(t *testing.T) {
	p := newPane(t, 100)
	p.check(os.WriteFile(p.path("echo.yaml"), []byte(`
layers:
  - {type: tools, config: {tools: [{name: check, command: [test, -f, mended]}]}}
  - {type: flow, config: {steps: [{id: check, if: "${prompt == 'bad'}", call: check}, {value: "You said ${prompt}"}]}}
`), 0o600))
	const advice = `/resume goes on from there; a new message starts the flow anew, and repeats its steps\.\n\n>$`
	p.after("", "compose chat echo.yaml --session s", "Enter")
	p.after(`Ctrl-D to leave\n\n>$`, "bad", "Enter")
	p.after(`step_failed(?s:.*)`+advice, "good", "Enter")
	p.after(`You said good\n\n>$`, "bad", "Enter")
	p.after(advice, "C-d")
	p.after(`To pick this up`, "clear; touch mended; compose chat echo.yaml --session s", "Enter")
	p.after(`The flow has not finished\.\n`+advice, "/resume", "Enter")
	p.sees(`You said bad\n`)
}
