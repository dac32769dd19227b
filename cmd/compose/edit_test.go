//go:build linux

package main

import (
	"strings"
	"testing"

	"github.com/compose/compose/llm/llmtest"
)

const refundLayers = `
  - {type: policy, config: {rules: [{tools: refund, action: confirm, approvers: [finance, kim]}]}}
  - type: tools
    config:
      tools:
        - name: refund
          parameters: {type: object, properties: {amount: {type: number}, shop: {type: string}}}
          fixed: {shop: ours}
          command: [sh, -c, 'touch shipped; echo "refunded $0 by $1"', "${args.amount}", "${args.shop}"]`

func TestAnApproverEditsTheArgumentsInARealTerminal(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string]string{"store": "", "tenant": "--tenant acme", "no store": "--store none"} {
		t.Run(name, func(t *testing.T) {
			p := newPane(t, 100, llmtest.Call("refund", `{"amount":70}`), llmtest.Say("Done."))
			p.writeSpec(refundLayers)
			p.after("", "compose run a.yaml Go. "+flags, "Enter")
			p.sees(`Approvers: finance or kim\n(?s:.*)type edit\.`)
			p.after(approvalPrompt, "edit", "Enter", "typed ahead", "Enter")

			// The cursor starts after the closing brace. What is refused stays, to be corrected.
			p.after(`left out: shop(?s:.*)"amount": 70\s`, "Up", "End", "x", "Enter")
			p.after(`"amount": 70x(?s:.*)not valid JSON`, "BSpace", `5, "shop": "mine"`, "Enter")
			p.after(`"amount": 705, "shop": "mine"(?s:.*)has fixed`, "-N", "16", "BSpace")

			// A yes that follows the editor's Enter at once is for arguments that were not shown yet.
			p.types("Enter", "yes", "Enter")
			p.sees(`would run with your arguments\n\{"amount":705,"shop":"ours"\}\n(?s:.*)` + approvalPrompt)
			p.notShipped()

			p.after("", "edit", "Enter")
			p.after(`"amount": 705\s`, "Up", "End", "BSpace", "BSpace", "Enter")
			p.after(`\{"amount":7,"shop":"ours"\}\n(?s:.*)`+approvalPrompt, "yes", "Enter")
			p.sees(`Done\.`)
			told := p.provider.Requests()[1].Last().Text
			if !strings.Contains(told, `changed its arguments to {"amount":7}`) || !strings.Contains(told, "refunded 7 by ours") {
				t.Errorf("the model was told %q", told)
			}
		})
	}
}

func TestACallCanBeDeniedAfterAnEdit(t *testing.T) {
	p := newPane(t, 100, llmtest.Call("refund", `{"amount":70}`), llmtest.Say("Sorry."))
	p.writeSpec(refundLayers)
	p.after("", "compose run a.yaml Go.", "Enter")
	p.after(approvalPrompt, "edit", "Enter")
	p.after(`"amount": 70\s`, "Enter")
	p.after(`its arguments unchanged\n(?s:.*)`+approvalPrompt, "edit", "Enter")
	p.after(`"amount": 70\s`, "Up", "End", "0", "Enter")
	p.after(`"amount":700(?s:.*)`+approvalPrompt, "no", "Enter")
	p.after(`Why not\?`, "Enter")
	p.sees(`Sorry\.`)
	p.notShipped()
}
