package flow_test

// A mistake is some steps in YAML with one thing wrong. The mark ‸ stands before
// the character at which it is reported. In a message, … stands for any text.
type mistake struct{ steps, message string }

// mistakes can be made in YAML and in Go. They are all put in one flow, among the
// layers of [setting].
var mistakes = []mistake{
	// Names that do not exist.
	{`- generate: "Answer ${‸promt}"`, `unknown variable "promt"; did you mean "prompt"?`},
	{`- value: ${steps.‸triag}`, `unknown step "triag"; did you mean "triage"?`},
	{`- value: ${steps.triage.‸teem}`, `unknown field "teem" in steps.triage; did you mean "team"?`},
	{`- value: ${steps.triage?.‸teem}`, `unknown field "teem" in steps…triage; did you mean "team"?`},
	{`- value: ${inputs.‸amont}`, `unknown input "amont"; did you mean "amount"?`},
	{`- value: ${context.‸usr}`, `unknown context value "usr"; did you mean "user"?`},
	{`- ‸call: sned`, `unknown tool "sned"; did you mean "send"?`},
	{`- {generate: Hi, ‸model: smal}`, `unknown model layer "smal"; did you mean "small"?`},
	{`- {generate: Hi, ‸model: tools}`, `the layer "tools" is of type tools, and not a model; expected one of: llm, small`},
	{`- {generate: Hi, system: "Be ${inputs.‸tone}"}`, `unknown input "tone"…`},
	{`- {generate: Hi, attachments: [‸promt]}`, `"promt" is neither prompt nor the id of a step; did you mean "prompt"?`},
	{`
- {id: scanned, call: ping}
- {generate: Hi, attachments: [‸nothing]}
- {id: scanned_later, call: ping}`, `"nothing" is neither prompt nor the id of a step; expected one of: prompt, scanned`},
	{`- {generate: Hi, attachments: [prompt, ‸triage]}`, `only a call gives files, and "triage" is a generate step`},
	{`- {if: "${prompt == ''}", fail: "No ${‸ticket}"}`, `unknown variable "ticket"…`},
	{`- value: ${‸item}`, `unknown variable "item"…`},
	{`- value: ${‸index}`, `index exists only inside for_each and repeat`},
	{`- value: ${errors.‸triage}`, `the step "triage" has no on_error: continue, so it never leaves an error to read`},
	{`- value: ${‸env.COMPOSE_TEST_UNSET}`, `the variable COMPOSE_TEST_UNSET is not set…`},

	// Types that come from other steps.
	{`- {for_each: "${inputs.files}", steps: [{value: "${item.‸nam}"}]}`, `unknown field "nam" in item; did you mean "name"?`},
	{`
- {id: sizes, for_each: "${inputs.files}", as: file, steps: [{value: {size: "${len(file.name)}"}}]}
- value: ${steps.sizes[0].‸sise}`, `unknown field "sise"…; did you mean "size"?`},
	{`
- {id: both, parallel: [{id: left, value: 1}, {id: right, value: 2}]}
- value: ${steps.both.‸rigth}`, `unknown branch "rigth"; did you mean "right"?`},
	{`
- {id: said, call: ping}
- value: ${steps.said.‸status}`, `steps.said is a string, so it has no field "status"; if it holds JSON, give it a schema…`},
	{`
- {id: pong, call: ping, schema: {properties: {status: {type: string}}}}
- value: ${steps.pong.‸staus}`, `unknown field "staus" in steps.pong; did you mean "status"?`},
	{`
- repeat:
    - value: ${steps.review?.‸note}
    - {id: review, generate: Review., schema: {properties: {notes: {type: string}}}}
  until: ${index > 1}
  max: 3`, `unknown field "note"…; did you mean "notes"?`},

	// Steps that cannot be read from here.
	{`
- value: ${steps.‸later}
- {id: later, value: 1}`, `the step "later" cannot have run yet…`},
	{`- {id: self, value: "${steps.‸self}"}`, `the step "self" has no result yet…`},
	{`- {id: group, steps: [{value: "${steps.‸group}"}]}`, `the step "group" has no result yet…`},
	{`- parallel: [{id: a, value: 1}, {id: b, value: "${steps.‸a}"}]`, `the step "a" is in another branch of the same parallel…`},
	{`- parallel: [{id: c, value: "${steps.‸deep}"}, {id: d, steps: [{id: deep, value: 1}]}]`, `the step "deep" is in another branch…`},
	{`
- switch:
    - {when: "${inputs.amount > 1}", steps: [{id: large, value: 1}]}
    - steps: [{value: "${steps.‸large}"}]`, `the step "large" is in another case of the same switch…`},
	{`
- {for_each: [1], steps: [{id: each, value: 1}]}
- {for_each: [2], steps: [{value: "${steps.‸each}"}]}`, `the step "each" runs once for each item and is unseen outside its for_each…`},
	{`- {for_each: [1], steps: [{value: "${steps.‸next}"}, {id: next, value: 1}]}`, `the step "next" cannot have run yet…`},
	{`
- {generate: Hi, attachments: [‸scan]}
- {id: scan, call: ping}`, `the step "scan" cannot have run yet…`},

	// Values of the wrong type.
	{`- {if: "‸${inputs.amount}", value: 1}`, `the value must be a boolean, not a number`},
	{`- {‸if: inputs.amount > 3, value: 1}`, `expected a boolean, found text; an expression stands inside "${…}"`},
	{`- {‸if: "${inputs.amount} > 3", value: 1}`, `expected a boolean, found text; put all of the expression inside one "${…}"`},
	{`
- value: 1
  ‸if: |
    ${inputs.amount > 3}`, `expected a boolean, found text; remove the white space…`},
	{`
- {id: tried, call: ping, on_error: continue}
- {if: "‸${errors.tried}", value: 1}`, `the value must be a boolean, not a string; to test whether it is there, write != nil after it`},
	{`- {if: "${!‸errors.tried}", value: 1}`, `…; to test whether it is there, write != nil after it`},
	{`- switch: [{when: "‸${prompt}", steps: [{value: 1}]}]`, `the value must be a boolean, not a string`},
	{`- {repeat: [{value: 1}], until: "‸${index}", max: 2}`, `the value must be a boolean, not a number`},
	{`- {for_each: "‸${steps.triage}", steps: [{value: 1}]}`, `the value must be a list, not an object`},
	{`- value: ${inputs.amount ‸== '5'}`, `a number never equals a string…`},
	{`- value: ${steps.triage.team == ‸'spma'}`, `steps.triage.team is never "spma"; did you mean "spam"?`},
	{`- value: ${steps.triage.team in ['tech', ‸'biling']}`, `steps.triage.team is never "biling"; did you mean "billing"?`},

	// Arguments.
	{`- ‸call: send`, `…lacks the required key "text"`},
	{`- {call: send, with: {‸txt: Hi}}`, `…has the unknown key "txt"; did you mean "text"?`},
	{`- {call: send, with: {text: "‸${inputs.amount}"}}`, `text must be a string, not a number`},
	{`- {call: send, with: {text: Hi, by: ‸mial}}`, `by cannot be "mial"; did you mean "mail"?`},
	{`- {call: send, with: {text: Hi, ‸sender: me}}`, `the tool fixes the argument "sender", so a step cannot give it`},
	{`- {call: send, with: ‸[Hi]}`, `the value must be an object, not a list`},
	{`- {call: ping, with: {‸host: a}}`, `…has the unknown key "host"…`},

	// Returns, against the output layer.
	{`- {if: "${prompt == ''}", return: {‸snet: false}}`, `…has the unknown key "snet"; did you mean "sent"?`},
	{`- {if: "${prompt == ''}", return: {sent: "‸${prompt}"}}`, `sent must be a boolean, not a string`},
	{`- parallel: [{id: quit, if: "${prompt == ''}", ‸return: {sent: true}}]`, `return ends the whole flow, so it cannot stand inside parallel…`},
	{`- {for_each: [1], steps: [{steps: [{‸return: {sent: true}}]}]}`, `return ends the whole flow, so it cannot stand inside for_each…`},

	// The form of a step.
	{`- {‸id: triage, value: 1}`, `the id "triage" is already taken by …`},
	{`- {‸id: my-step, value: 1}`, `"my-step" is not an identifier…`},
	{`- {‸id: prompt, value: 1}`, `the id prompt is reserved…`},
	{`- parallel: [{id: named, value: 1}, ‸{value: 2}]`, `a branch of parallel needs an id…`},
	{`- ‸id: idle`, `the step does nothing; give it one of these keys: call, generate, …`},
	{`- {call: ping, ‸value: 1}`, `a step does one thing, and this one has call already…`},
	{`- {call: ping, ‸system: Hi}`, `a call step has no key system; it belongs to generate`},
	{`- {call: ping, ‸timeout: 5s}`, `a call step has no key timeout; set the tool's own timeout…`},
	{`- {value: 1, ‸retry: {max: 1}}`, `a value step has no key retry; it belongs to call and generate`},
	{`- {call: ping, retry: {max: 1, ‸wait: 61s}}`, `must be at most a minute…`},
	{`- {call: ping, ‸on_error: ignore}`, `unknown value "ignore"; expected one of: continue, fail`},
	{`- ‸call: ${inputs.amount}`, `the name of a tool is written out…`},
	{`- ‸for_each: [1]`, `a for_each step needs steps…`},
	{`- {for_each: [1], ‸as: steps, steps: [{value: 1}]}`, `the item would hide the variable steps…`},
	{`- {for_each: [1], ‸as: in, steps: [{value: 1}]}`, `"in" is a word of the expression language…`},
	{`- ‸{repeat: [{value: 1}], max: 2}`, `a repeat step needs until…`},
	{`- ‸{repeat: [{value: 1}], until: true}`, `a repeat step needs max…`},
	{`- switch: [‸{steps: [{value: 1}]}, {when: true, steps: [{value: 2}]}]`, `a case with no when always holds, so it must come last`},

	// Steps that wait.
	{`- ‸sleep: soon`, `"soon" is not a duration; write 90s, 5m, 2h, 7d or a number of seconds`},
	{`- ‸sleep: 1000000000`, `a number counts seconds, so this is over three years…`},
	{`- ‸sleep: -5`, `"-5" is not a duration…`},
	{`- ‸sleep: "${inputs.amount} days"`, `this never gives a duration…`},
	{`- sleep: ‸${inputs.files}`, `the value must be a string or a number, not a list`},
	{`- sleep: "${inputs.‸dais}d"`, `unknown input "dais"…`},
	{`- {sleep: 5m, ‸timeout: 1h}`, `a sleep step has no key timeout; it belongs to wait_for`},
	{`- {wait_for: paid, ‸timeout: 0}`, `it must be more than 0; to wait without an end, give no timeout`},
	{`- {wait_for: paid, ‸timeout: "${1 - 1}h"}`, `it must be more than 0…`},
	{`- {wait_for: paid, ‸retry: {max: 1}}`, `a wait_for step has no key retry…`},
	{`- ‸wait_for: " paid:${prompt}"`, `a signal's name is text of 1 to 200 bytes…`},
	{`- wait_for: "paid:${‸item.id}"`, `unknown variable "item"…`},
	{`
- {id: reply, wait_for: replied, timeout: 3d, schema: {properties: {text: {type: string}}}}
- value: ${steps.reply?.‸txet}`, `unknown field "txet"…; did you mean "text"?`},
	{`
- {id: nap, sleep: 1h}
- value: ${steps.nap.‸text}`, `…null…`},

	// The syntax of an expression, and its place in each of YAML's forms of text.
	{`- value: "${‸{ steps.triage }}"`, `one pair of braces is enough…`},
	{`- value: "Hi ${‸{prompt}}"`, `one pair of braces is enough…`},
	{`- value: "${1 ‸+}"`, `the expression ends too early`},
	{`- value: "‸${steps.triage"`, `this ${ is not closed…`},
	{`- value: ${‸now()}`, `there is no now(): an expression has no clock…`},
	{`- generate: "Größe \"\u00e9\"\n${‸größe}"`, `unknown variable "größe"…`},
	{`- generate: 'It''s ${prompt} and ${‸rest}'`, `unknown variable "rest"…`},
	{`
- generate: |
    Read ${prompt}.

      Then pay ${inputs.‸amout}.`, `unknown input "amout"…`},
	{`
- generate: >-
    Read ${prompt}.
    Then ask ${context.‸uesr}.`, `unknown context value "uesr"…`},
}

// yamlMistakes are those that Go's types rule out.
var yamlMistakes = []mistake{
	{`- {wait_for: paid, ‸timeout: null}`, `give a duration, such as 90s, 5m, 2h or 7d`},
	{`- ‸wait_for: null`, `a wait_for step needs the name of a signal`},
	{`- ‸genrate: Hi`, `unknown key; did you mean "generate"?`},
	{`- {call: send, ‸args: {text: Hi}}`, `unknown key; did you mean "with"?`},
	{`- {‸when: true, value: 1}`, `unknown key; did you mean "if"?`},
	{`- ‸tool: ping`, `unknown key; did you mean "call"?`},
	{`- ‸prompt: Hi`, `unknown key; did you mean "generate"?`},
	{`- {if: true, ‸then: [{value: 1}]}`, `unknown key; did you mean "steps"?`},
	{`- {for_each: [1], ‸do: [{value: 1}]}`, `unknown key; did you mean "steps"?`},
	{`- {if: true, value: 1, ‸else: [{value: 2}]}`, `unknown key; use switch, whose last case needs no when`},
	{`- switch: [{‸if: true, steps: [{value: 1}]}, {steps: [{value: 2}]}]`, `unknown key; did you mean "when"?`},
	{`- switch: [{when: true, ‸then: [{value: 1}]}]`, `unknown key; did you mean "steps"?`},
	{`- switch: [{when: true, steps: [{value: 1}]}, {‸else: [{value: 2}]}]`, `unknown key; write a last case that has steps and no when`},
	{`- ‸ping`, `expected a mapping, found a single value`},
	{`- ‸steps: []`, `give at least one step`},
	{`- ‸switch: []`, `give at least one case`},
	{`- ‸generate: ""`, `a generate step needs a text for the model`},
	{`- {for_each: [1], ‸concurrency: 0, steps: [{value: 1}]}`, `must be at least 1`},
	{`- {generate: Hi, schema: {‸type: strng}}`, `invalid schema…`},
}
