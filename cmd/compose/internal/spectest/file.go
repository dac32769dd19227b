// Package spectest runs the cases in the NAME.test.yaml beside a spec.
package spectest

import (
	"encoding/json"
	"regexp"
	"time"

	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/spec"
)

// A File is a NAME.test.yaml.
type File struct {
	Env        map[string]string `json:"env,omitempty" doc:"Variables for the spec. Offline they replace those of the environment; with a real model they only fill in for unset ones."`
	StubLayers []string          `json:"stub_layers,omitempty" oneOrMany:"true" doc:"Layers that are not started offline, such as an MCP server. The stubs stand in for their tools."`
	Stubs      []Stub            `json:"stubs,omitempty" doc:"Stubs for every case. A case's own come first."`
	Cases      []Case            `json:"cases" required:"true" doc:"The cases. Each is a new session."`
}

// A Case is one prompt, and what should come of it.
type Case struct {
	Name     string                     `json:"name" required:"true" doc:"What the case shows. It is unique in the file."`
	Prompt   string                     `json:"prompt,omitempty" doc:"The user's message. Default: the spec's own."`
	Inputs   map[string]json.RawMessage `json:"inputs,omitempty" doc:"The spec's inputs."`
	Caller   Caller                     `json:"caller,omitzero" doc:"Who starts the session, for ${caller.name} and ${caller.tenant}."`
	Attach   []string                   `json:"attach,omitempty" oneOrMany:"true" doc:"Files to send with the prompt."`
	Memories []string                   `json:"memories,omitempty" oneOrMany:"true" doc:"The memories that a memory layer starts with, the oldest first. Their ids are m-1, m-2 and so on."`
	Script   []model.Turn               `json:"script,omitempty" doc:"The model's answers, one a turn. In a flow they go to the generate steps that have no stub, in the order in which those start. Default: the case's recording, or else the spec's own script."`
	Stubs    []Stub                     `json:"stubs,omitempty" doc:"What tools give instead of running. The first that matches a call is used."`
	Answers  []Answer                   `json:"answers,omitempty" doc:"For calls that wait, also in the background. Each is used once, as soon as a call that it matches waits."`
	Now      string                     `json:"now,omitempty" doc:"The date and time at which the case's clock starts, with its zone. Default: 2030-01-01T09:00:00Z."`
	Then     []Action                   `json:"then,omitempty" mistaken:"signals,signal,events,timeline,wait,advance" doc:"What happens after the prompt, in this order. The session goes as far as it can after each."`
	Verdicts []Verdict                  `json:"verdicts,omitempty" doc:"What the model of a guardrail's rubric says offline. The first that fits a text is used. Default: the recorded verdict, or else a pass."`
	Expect   Expect                     `json:"expect,omitzero" doc:"What must hold at the end. Default: the run succeeds."`

	start time.Time // Now, once it is checked
}

// A Caller is who starts a case's session.
type Caller struct {
	Name   string `json:"name,omitempty" doc:"The value of ${caller.name}."`
	Tenant string `json:"tenant,omitempty" doc:"The value of ${caller.tenant}."`
}

// An Action is one thing that happens to a case's session after its prompt, or a check
// between two such things.
type Action struct {
	Advance *spec.Duration  `json:"advance,omitempty" mistaken:"sleep,after,wait,pass" doc:"Lets this much time pass, at once. Sleeps, timeouts, expiries and timers end in their order."`
	Signal  string          `json:"signal,omitempty" doc:"Gives the signal of this name."`
	Value   json.RawMessage `json:"value,omitempty" doc:"For signal: its value. Default: true."`
	Answer  *Answer         `json:"answer,omitempty" doc:"Answers the first call that waits now and that it matches."`
	Prompt  string          `json:"prompt,omitempty" doc:"Sends another message from the user."`
	Expect  *Expect         `json:"expect,omitempty" doc:"What must hold at this point. Only what it lists is checked."`
}

// A Match picks calls.
type Match struct {
	Tool string                     `json:"tool,omitempty" doc:"The tool's name. Give this, step, or both."`
	Step string                     `json:"step,omitempty" doc:"A step of a flow: its id, one item of it as in pay[3], or a step of a sub-agent as in sub/pay."`
	Args map[string]json.RawMessage `json:"args,omitempty" doc:"Arguments that the call has, fixed ones too. It may have others."`
}

// A Stub stands in for a tool, or for the model of a generate step.
type Stub struct {
	Match
	Result json.RawMessage `json:"result,omitempty" doc:"The call's result: text, or any JSON value."`
	Error  string          `json:"error,omitempty" doc:"The call's error, which the model sees."`
	Run    bool            `json:"run,omitempty" doc:"Lets the real tool run."`
	Script []model.Turn    `json:"script,omitempty" doc:"For a sub-agent: lets it run, with these answers of its model. For a generate step: the answers, one each time that it asks."`
	Once   bool            `json:"once,omitempty" doc:"The stub serves one call, and later ones fall to the next that matches."`
}

// An Answer is for a call that waits.
type Answer struct {
	Match
	Result  json.RawMessage            `json:"result,omitempty" doc:"The call's result, or the answer to a question."`
	Error   string                     `json:"error,omitempty" doc:"The call's error."`
	Approve *bool                      `json:"approve,omitempty" doc:"Lets the call run, or denies it."`
	Message string                     `json:"message,omitempty" doc:"The reason for a denial, for the model."`
	Edit    map[string]json.RawMessage `json:"edit,omitempty" mistaken:"edited_args,new_args,with_args" doc:"With approve: true, the approval's args, which replace the call's. The fixed ones are left out, and stay."`
}

// A Verdict stands in for the model of a guardrail's rubric.
type Verdict struct {
	Contains string `json:"contains,omitempty" doc:"A part of the texts that this verdict is for. Default: every text."`
	Pass     bool   `json:"pass" required:"true" doc:"Whether the text meets the rubric."`
	Reason   string `json:"reason,omitempty" doc:"Why."`
}

// Expect is what a case checks.
type Expect struct {
	Status        string          `json:"status,omitempty" enum:"succeeded,suspended,failed" doc:"How the last run ends. Default: failed with error, suspended with waiting, else succeeded."`
	Error         string          `json:"error,omitempty" doc:"The code of the run's error, such as invalid_output."`
	Output        json.RawMessage `json:"output,omitempty" doc:"The whole output: text, or a JSON value."`
	OutputMatches []string        `json:"output_matches,omitempty" oneOrMany:"true" doc:"Regular expressions (RE2) that are found in the output."`
	OutputSchema  spec.Schema     `json:"output_schema,omitempty" strict:"true" doc:"A JSON Schema that the output fits."`
	Calls         []Match         `json:"calls,omitempty" doc:"Calls that are made, in this order. Others may come between."`
	NoCalls       []Match         `json:"no_calls,omitempty" doc:"Calls that are not made."`
	Steps         []string        `json:"steps,omitempty" oneOrMany:"true" doc:"Steps of a flow that run, in this order. Others may come between."`
	NoSteps       []string        `json:"no_steps,omitempty" oneOrMany:"true" doc:"Steps of a flow that do not run."`
	Waiting       []Match         `json:"waiting,omitempty" doc:"Calls that wait and hold up the run, and sleep and wait_for steps that wait."`
	Background    []Match         `json:"background,omitempty" doc:"All the calls that wait in the background, timers too. Default at the end of a case: none."`
	Retrieved     []string        `json:"retrieved,omitempty" oneOrMany:"true" doc:"Documents from which passages are retrieved, by the end of their path."`

	patterns []*regexp.Regexp
}
