package flow_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/internal/yamltree"
	"github.com/compose/compose/schemas"
	"github.com/compose/compose/spec"
)

// correctSteps go on from the first step of [setting].
var correctSteps = map[string]string{
	"an enum's values": `
- if: ${steps.triage.team == 'spam' || steps.triage.team in ['tech', 'billing']}
  return: {sent: false}`,
	"waits with made names and durations": `
- sleep: 90
- sleep: "${inputs.amount}"
- sleep: "${inputs.amount}h${inputs.amount}m"
- sleep: "${inputs.amount}h${prompt}"
- sleep: "${date(prompt) - date('2030-01-01')}"
- {id: paid, wait_for: "paid:${prompt}", timeout: "${inputs.amount}d", schema: {properties: {sum: {type: number}}}}
- {if: "${steps.paid != nil && steps.paid.sum > 1}", wait_for: "${inputs.amount}"}`,
	"any value inside text": `
- call: send
  with: {text: "${inputs.amount} for ${steps.triage} and ${inputs.files}", by: mail}`,
	"arguments that are one expression": `
- {id: args, value: {text: "${prompt}"}}
- {call: send, with: "${steps.args}"}`,
	"a skipped step": `
- {id: maybe, if: "${inputs.amount > 5000}", generate: Explain., model: small}
- {call: send, with: {text: "${steps.maybe ?? 'none'}"}}
- {if: "${steps.maybe != null}", call: send, with: {text: "${steps.maybe}"}}`,
	"an error that is handled": `
- {id: try, call: ping, on_error: continue, retry: {max: 2, wait: 1m}}
- {if: "${errors.try != nil}", fail: "It failed: ${errors.try}"}`,
	"steps after a failure that is handled": `
- {id: guarded, on_error: continue, steps: [{fail: No}]}
- value: ${errors.guarded contains 'No'}`,
	"a switch's steps after it, with a type for each case": `
- id: routed
  switch:
    - {when: "${steps.triage.team == 'tech'}", steps: [{id: tech, value: {ticket: 7}}]}
    - {when: "${steps.triage.team == 'billing'}", steps: [{id: billing, value: paid}]}
    - steps: [{return: {sent: false}}]
- value: ${steps.tech?.ticket ?? steps.billing ?? steps.routed.ticket}`,
	"a parallel's branches after it": `
- id: both
  parallel:
    - {id: left, value: "${steps.triage.team}"}
    - {id: right, steps: [{id: inner, value: 1}, {value: "${steps.inner + 1}"}]}
- value: ${steps.both.right + steps.right + steps.inner + len(steps.left)}`,
	"a for_each's list": `
- id: sizes
  for_each: ${filter(inputs.files, .name endsWith '.md')}
  as: file
  concurrency: 2
  steps:
    - {id: size, value: "${len(file.name) + index}"}
    - value: {name: "${file.name}", size: "${steps.size}"}
- if: ${sum(map(steps.sizes, .size)) > 3 && steps.sizes[0].name != ''}
  call: ping`,
	"an item that hides an outer one": `
- for_each: [{lines: [{price: 1}]}]
  steps:
    - {for_each: "${item.lines}", steps: [{value: "${item.price * 2}"}]}
    - value: ${len(item.lines)}`,
	"the previous round, and the last one after the loop": `
- repeat:
    - {id: count, value: "${(steps.count ?? 0) + 1}"}
    - {id: seen, value: "${concat(steps.seen ?? [], [index])}"}
    - switch:
        - {when: "${steps.odd == nil}", steps: [{id: even, value: "${steps.odd}"}]}
        - steps: [{id: odd, value: "${steps.even}"}]
  until: ${steps.count >= 3 || index > 5}
  max: 9
- value: ${steps.count + len(steps.seen)}`,
	"a return inside a repeat": `
- repeat: [{id: poll, call: ping}, {if: "${steps.poll == 'gone'}", return: {sent: false}}]
  until: ${steps.poll == 'ready'}
  max: 3`,
	"JSON that has no schema": `
- {id: raw, call: ping}
- {for_each: "${fromJSON(steps.raw).rows}", steps: [{if: "${item.due}", call: send, with: {text: "${item.to}"}}]}`,
	"files of the prompt and of a call": `
- {id: scan, call: ping}
- {generate: Compare., attachments: [prompt, scan]}`,
	"text that only looks like an expression": `
- generate: "Explain $${HOME}, {braces} and ${ {a: 1}.a } for ${context.user} in ${env.COMPOSE_TEST_UNSET:-dev}."`,
	"templates that are meant as text": `
- generate: "Fill in {{ name }}, $${{ steps.build }} and ${'{{ prompt }}'}."`,
	"a condition in a block": `
- value: 1
  if: >-
    ${inputs.amount > 1 &&
      inputs.amount < 9}`,
	"values that are empty": `
- value: 0
- value: ""
- {for_each: [], steps: [{value: "${item.any}"}]}
- {if: false, call: ping, with: {}}`,
}

const ticketPipeline = `
layers:
  - {type: model, config: {provider: ollama, model: qwen3}}
  - {name: writer, type: agent, config: {spec: writer.yaml}}
  - type: tools
    config:
      tools:
        - name: send
          parameters: {type: object, properties: {text: {type: string}}, required: [text]}
          command: [cat]
          confirm: true
  - type: flow
    config:
      steps:
        - id: triage
          generate: "Which team should take this? ${prompt}"
          schema: {type: object, properties: {team: {enum: [billing, tech, spam]}}, required: [team]}
        - if: "${steps.triage.team == 'spam'}"
          return: {sent: false}
        - repeat:
            - id: draft
              call: writer
              with: {task: "Answer this: ${prompt} ${steps.review?.notes ?? ''}"}
            - id: review
              generate: "Is this fit to send? ${steps.draft}"
              schema: {type: object, properties: {ok: {type: boolean}, notes: {type: string}}, required: [ok, notes]}
          until: "${steps.review.ok}"
          max: 3
        - {id: sent, call: send, with: {text: "${steps.draft}"}}
      output: {sent: true, replied: "${steps.sent != nil}"}
-- writer.yaml --
layers: [{type: model, config: {provider: ollama, model: qwen3}}]
`

// correctSpecs returns specs whose last layer is a flow with no mistake, by name.
func correctSpecs() map[string]string {
	const pay = `{type: tools, config: {tools: [{name: pay, command: [cat], confirm: true}]}}`
	specs := map[string]string{
		"the ticket pipeline":      ticketPipeline,
		"no model":                 flowOf(`{steps: [{value: 1}]}`),
		"an approval, no history":  flowOf(`{steps: [{call: pay}]}`, pay),
		"a policy, no history":     flowOf(`{steps: [{call: pay}]}`, pay, `{type: policy, config: {default: confirm}}`),
		"history with no model":    flowOf(`{steps: [{call: pay}]}`, pay, `{type: history}`),
		"a prompt layer's message": flowOf(`{steps: [{value: "${prompt}"}]}`, `{type: prompt, config: {user: Go.}}`),
		"a model with a name":      flowOf(`{steps: [{generate: Hi, model: small}]}`, `{name: small, `+model[1:]),
		"an output that fits":      flowOf(`{steps: [{if: "${prompt == ''}", return: {n: 0}}, {value: {n: "${len(prompt)}"}}]}`, output),
		"a last step that returns": flowOf(`{steps: [{value: a}, {return: {n: 1}}]}`, output),
		"a context value that is an input": "inputs: {who: {type: object, properties: {age: {type: number}}}}\n" +
			flowOf(`{steps: [{value: "${context.who.age + 1}"}]}`, `{type: context, config: {values: {who: "${inputs.who}"}}}`),
		"a person's answer": flowOf(`{steps: [{id: a, call: ask_human, with: {question: "Why?", fields: [{name: why}]}}, {value: "${steps.a.values.why}"}]}`,
			`{type: ask-human}`),
		"a form that is computed": flowOf(`{steps: [{id: a, call: ask_human, with: {question: "${prompt}", actions: [{id: "${prompt}"}], `+
			`fields: [{name: b, type: select, options: "${[prompt]}"}]}}, {value: "${steps.a.action == 'go' && steps.a.values.b == 'c'}"}]}`,
			`{type: ask-human}`),
		"a secret that is only tested": flowOf(`{steps: [{value: "${env.PATH != '' ? 'set' : 'unset'}"}]}`,
			`{type: tools, config: {tools: [{name: t, command: [cat], env: {T: "${env.PATH}"}}]}}`),
		"a sub-agent's arguments and output": flowOf(`{steps: [{id: a, call: sub, with: {size: 2}}, {value: "${steps.a.n + 1}"}]}`,
			typedAgent) + typedAgentSpec,
		"a workspace's tools": flowOf(`{steps: [{id: ls, call: shell_run, with: {script: ls}}, {call: file_write, with: {path: a, content: "${steps.ls}"}}]}`,
			`{type: workspace, config: {sandbox: "off"}}`, `{type: shell}`, `{type: files}`),
		"a tool of a server that has not started": flowOf(`{steps: [{id: a, call: any, with: {b: 1}}, {value: "${steps.a.c}"}]}`,
			`{type: mcp, config: {command: [cat]}}`),
		"a sub-agent that is a flow with no output layer": flowOf(`{steps: [{id: a, call: sub}, {value: "${steps.a.n + 1}"}]}`,
			`{name: sub, type: agent, config: {spec: sub.yaml}}`) + "-- sub.yaml --\n" + flowOf(`{steps: [{value: {n: 1}}]}`),
	}
	for name, steps := range correctSteps {
		specs[name] = fmt.Sprintf(setting, "http://127.0.0.1:1") + strings.ReplaceAll(steps, "\n", "\n        ")
	}
	return specs
}

func TestACorrectFlowHasNoProblem(t *testing.T) {
	for name, source := range correctSpecs() {
		t.Run(name, func(t *testing.T) {
			rig.Equal(t, rig.Problems(source), "")

			s, err := spec.LoadFS(rig.FS(source), "s.yaml")
			rig.Must(t, err)
			plan, err := compositor.Resolve(withFlowFromGo(t, s), rig.Registry())
			rig.Must(t, err)
			defer plan.Close()
			rig.Equal(t, plan.Warnings.Error(), "")
		})
	}
}

func TestTheEditorsSchemaKnowsAStepsKeysAtAnyDepth(t *testing.T) {
	editor, err := schema.Compile(schemas.Get("spec"))
	rig.Must(t, err)
	validate := func(source string) error {
		node, err := yamltree.Parse("s.yaml", rig.FS(source)["s.yaml"].Data)
		rig.Must(t, err)
		value, err := schema.Decode(node.JSON())
		rig.Must(t, err)
		return editor.Validate(value)
	}
	for name, source := range correctSpecs() {
		if err := validate(source); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}

	const nested = `{steps: [{steps: [{parallel: [{repeat: [{switch: [{steps: [{call: a, %s: {max: 1}}]}]}]}]}]}]}`
	rig.Must(t, validate(flowOf(fmt.Sprintf(nested, "retry"))))
	if validate(flowOf(fmt.Sprintf(nested, "retries"))) == nil {
		t.Error("the schema allows an unknown key in a nested step")
	}
}
