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

// writeSpec writes a.yaml, with some layers and the pane's model.
func (p *pane) writeSpec(layers string) {
	p.Helper()
	model := fmt.Sprintf("\n  - {type: model, config: {provider: openai, model: big, base_url: %q}}\n", p.provider.URL)
	p.check(os.WriteFile(p.path("a.yaml"), []byte("layers:\n  - type: history"+layers+model), 0o600))
}

// elsewhere runs a command line beside the pane's own, and waits for its end.
func (p *pane) elsewhere(line string) {
	p.Helper()
	p.tmux("run-shell", "cd '"+p.dir+"' && export USER=bob && { "+line+"; } >>elsewhere.log 2>&1")
}

func TestAShellJobLivesAcrossAnApproval(t *testing.T) {
	t.Parallel()
	if err := need.CheckSandbox(); err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	for name, flags := range map[string]string{"store": "", "no store": "--store none"} {
		t.Run(name, func(t *testing.T) {
			p := newPane(t, 100,
				llmtest.Call("shell_run", `{"script":"read line; echo got $line","timeout":0.1}`),
				llmtest.Call("shell_input", `{"job":1,"text":"this\n","timeout":20}`),
				llmtest.Say("Done."))
			p.writeSpec(`
  - type: workspace
  - type: shell
  - {type: policy, config: {rules: [{tools: [shell_input], action: confirm}]}}`)
			p.after("", "compose run a.yaml Go. "+flags+"; echo exit $?", "Enter")
			p.after(approvalPrompt, "yes", "Enter")
			p.sees(`Done\.\n(?s:.*)exit 0`)
			if told := p.provider.Requests()[2].Last().Text; !strings.Contains(told, "got this") {
				t.Errorf("the job did not live on; the model was told %q", told)
			}
		})
	}
}

func TestAFormClosesWhenItsCallIsAnsweredElsewhere(t *testing.T) {
	p := newPane(t, 120, llmtest.Call("ship", "{}"), llmtest.Call("ask_human", `{"question":"Why?"}`), llmtest.Say("Done."))
	p.after("", "compose run shop.yaml Go. --session s; echo exit $?", "Enter")
	p.after(approvalPrompt, "ye")
	p.elsewhere("compose resume --session s --deny all || compose send --session s --deny all")
	p.sees(`The form is closed: the call was denied by bob elsewhere\.`)
	p.after(`Your answer`, "Bec")
	p.elsewhere("compose send --session s --answer Because")
	p.sees(`The form is closed: the call was answered elsewhere\.\n(?s:.*)Done\.\n(?s:.*)exit 0`)
	p.notShipped()
	log, err := os.ReadFile(p.path("elsewhere.log"))
	p.check(err)
	for _, want := range []string{"\n  compose send --session s --deny all\n", "is under way, and takes it"} {
		if !strings.Contains(string(log), want) {
			t.Errorf("%q is not in\n%s", want, log)
		}
	}
}

func TestAFormClosesWhenItsCallExpires(t *testing.T) {
	p := newPane(t, 100, llmtest.Call("ship", "{}"), llmtest.Say("Too late."))
	p.writeSpec(`
  - {type: tools, config: {tools: [{name: ship, command: [touch, shipped]}]}}
  - {type: policy, config: {rules: [{tools: [ship], action: confirm, expires: 500ms}]}}`)
	p.after("", "TEST_CLOCK=still compose run a.yaml Go.; echo exit $?", "Enter")
	p.sees(approvalPrompt)
	p.put("tick", "")
	p.sees(`The form is closed: the call has expired\.\n(?s:.*)Too late\.\n(?s:.*)exit 0`)
	p.notShipped()
}

func TestCtrlCInAFormSuspendsAndKeepsTheAnswersSoFar(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string]string{"store": "--session s", "no store": "--store none --snapshot s.json"} {
		t.Run(name, func(t *testing.T) {
			p := newPane(t, 100, llmtest.Call("ship", `{"n":1}`).And("ship", `{"n":2}`))
			p.after("", "compose run shop.yaml Go. "+flags+"; echo exit $?", "Enter")
			p.after(approvalPrompt, "yes", "Enter")
			p.after(`\{"n":2\}(?s:.*)`+approvalPrompt, "C-c")
			p.sees(`Suspended\.\n\S+: ship waits for approval\n  \{"n":2\}\n.*\n\nTo continue(?s:.*)exit 3`)
			_, err := os.Stat(p.path("shipped"))
			p.check(err)
		})
	}
}

func TestAFormStaysOpenWhileAnotherBranchGoesOn(t *testing.T) {
	p := newPane(t, 100)
	p.check(os.WriteFile(p.path("a.yaml"), []byte(`
layers:
  - type: tools
    config: {tools: [{name: ship, command: [touch, shipped], confirm: true}, {name: mark, command: [touch, marked]}]}
  - type: flow
    config:
      steps:
        - parallel:
            - {id: ship, call: ship}
            - {id: other, steps: [{id: go, wait_for: go}, {id: mark, call: mark}]}
        - value: Both done.
`), 0o600))
	p.after("", "compose run a.yaml --session s; echo exit $?", "Enter")
	p.after(approvalPrompt, "ye")
	p.elsewhere("compose send --session s --signal go && until test -f marked; do sleep 0.1; done")
	p.after(`no: ye$`, "s", "Enter")
	p.sees(`no: yes\n· the signal go has come\n(?s:.*)Both done\.\nexit 0`)
}

func TestWaitFollowsAWorkerThatWasFirst(t *testing.T) {
	p := newPane(t, 100, llmtest.Call("timer_set", `{"after":"1s","note":"Tea."}`), llmtest.Say("Set."), llmtest.Say("Tea is ready."), llmtest.Say("Enjoy."))
	p.writeSpec("\n  - type: timer")
	p.after("", "TEST_CLOCK=still compose run a.yaml Go. --snapshot s.json --wait 1m", "Enter")
	p.after(`Waiting for a timer`, "C-z") // so that the worker is first
	p.sees(`Stopped`)
	p.elsewhere("until compose runs | grep -q r-wake.*succeeded; do compose work a.yaml --once 2>/dev/null; sleep 0.2; done")
	p.after("", "fg && compose run a.yaml Thanks. --snapshot s.json; echo exit $?", "Enter")
	p.sees(`Tea is ready\.\n(?s:.*)Enjoy\.\n(?s:.*)exit 0`)
}

const backgroundRefund = `
  - type: timer
  - {type: tools, config: {tools: [{name: refund, command: [touch, refunded], confirm: true, background: true}]}}`

func TestAChatShowsNewsAndKeepsWhatIsBeingTyped(t *testing.T) {
	p := newPane(t, 100,
		llmtest.Call("refund", "{}").And("timer_set", `{"after":"3s","note":"Ask."}`), llmtest.Say("It waits."),
		llmtest.Say("Still there?"), llmtest.Say("Refunded."), llmtest.Say("Hello, Bob."), llmtest.Say("Welcome."))
	p.writeSpec(backgroundRefund)
	p.after("", "TEST_CLOCK=still-in-each-run compose chat a.yaml --session s", "Enter")
	p.after(`\n>$`, "Refund it.", "Enter")
	p.after(`It waits\.\n(?s:.*)\n>$`, "Thank")
	p.sees(`Still there\?\n(?s:.*)\n> Thank$`)
	p.elsewhere("compose send --session s --approve all")
	p.sees(`refund was approved by bob\n(?s:.*)Refunded\.\n.*\n\n> Thank$`)
	p.elsewhere("compose run a.yaml 'Bob here.' --session s")
	p.after(`» Bob here\.\nHello, Bob\.\n.*\n\n> Thank$`, " you.", "Enter")
	p.sees(`Welcome\.\n`)
	if said := p.provider.Requests()[5].Last().Text; said != "Thank you." {
		t.Errorf("the message arrived as %q", said)
	}
}

func TestAChatAnswersABackgroundCallThatANewMessageHasLeft(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string]string{"store": "", "no store": "--store none"} {
		t.Run(name, func(t *testing.T) {
			p := newPane(t, 100, llmtest.Call("refund", "{}"), llmtest.Say("It waits."), llmtest.Say("Not yet."), llmtest.Say("Refunded."))
			p.writeSpec(backgroundRefund)
			p.after("", "compose chat a.yaml "+flags, "Enter")
			p.after(`\n>$`, "Refund it.", "Enter")
			p.after(`It waits\.\n/resume answers(?s:.*)\n>$`, "Any news?", "Enter")
			p.after(`Not yet\.\n/resume answers(?s:.*)\n>$`, "/resume", "Enter")
			p.after(approvalPrompt, "yes", "Enter")
			p.sees(`Refunded\.\n`)
			_, err := os.Stat(p.path("refunded"))
			p.check(err)
		})
	}
}

func TestAChatHoldsAMessageWhileItsFlowWaits(t *testing.T) {
	p := newPane(t, 100)
	p.check(os.WriteFile(p.path("a.yaml"), []byte(`
layers:
  - {type: flow, config: {steps: [{id: nap, sleep: 200ms}, {id: go, wait_for: go}, {value: "You said ${prompt}"}]}}
`), 0o600))
	const paused = `waits for the signal go\.\n.*\n\n>$`
	p.after("", "compose chat a.yaml --session s", "Enter")
	p.after(`\n>$`, "one", "Enter")
	p.after(paused, "two", "Enter")
	p.sees(`held until the flow has finished`)
	p.elsewhere("compose send --session s --signal go")
	p.sees(`You said one\n» two\n(?s:.*)` + paused)
	p.elsewhere("compose send --session s --signal go")
	p.sees(`You said two\n`)
}
