package flow

import (
	"encoding/json"

	"github.com/compose/compose/spec"
)

// Config is a flow layer's config.
//
// A field of the type any takes whatever encoding/json can write. Its strings,
// and those of Generate, System and Fail, may hold expressions in "${…}". Pass
// text that someone else wrote through [spec.Literal].
type Config struct {
	Steps  []Step `json:"steps" required:"true" partial:"true" doc:"The steps, which run in this order."`
	Output any    `json:"output,omitempty" verbatim:"true" doc:"The flow's output, with expressions. Default: the last step's result."`
}

// Null returns the value that stands for null in a field of the type any. A nil
// there leaves the key out, so a step that returns null is Step{Return: Null()}.
func Null() any { return json.RawMessage("null") }

// A Step is one step of a flow. Exactly one of its fields says what kind it is:
// Call, Generate, Value, Steps, Switch, Parallel, ForEach, Repeat, Sleep, WaitFor,
// Return or Fail.
type Step struct {
	ID      string `json:"id,omitempty" verbatim:"true" doc:"An identifier, unique in the flow. Later steps read the result as ${steps.ID}."`
	If      any    `json:"if,omitempty" mistaken:"when,condition" verbatim:"true" doc:"A condition. Unless it holds the step is skipped, and its result is null."`
	OnError string `json:"on_error,omitempty" default:"fail" enum:"fail,continue" doc:"With continue, a failed step's result is null, ${errors.ID} is its message, and the flow goes on."`

	Call string `json:"call,omitempty" mistaken:"tool,uses" verbatim:"true" doc:"Calls the tool or sub-agent of this name."`
	With any    `json:"with,omitempty" mistaken:"args,arguments,params,parameters,input,inputs" verbatim:"true" doc:"For call: the arguments, with expressions."`

	Generate    string   `json:"generate,omitempty" mistaken:"prompt" verbatim:"true" doc:"Asks a model once, with this text and no tools or history."`
	System      string   `json:"system,omitempty" verbatim:"true" doc:"For generate: the system prompt."`
	Model       string   `json:"model,omitempty" verbatim:"true" default:"llm" doc:"For generate: the name of a model layer."`
	Attachments []string `json:"attachments,omitempty" verbatim:"true" oneOrMany:"true" doc:"For generate: whose files the model gets. Each is prompt, or the id of a call."`

	Schema spec.Schema `json:"schema,omitempty" doc:"For call, generate and wait_for: the result is JSON that must fit this schema."`
	Retry  *Retry      `json:"retry,omitempty" doc:"For call and generate: tries a failed step again."`

	Value any `json:"value,omitempty" verbatim:"true" doc:"Gives this value, with expressions, as the step's result."`

	Steps    []Step `json:"steps,omitempty" mistaken:"then,do" doc:"Runs these steps in order, and gives the last one's result. For for_each: the steps of each item."`
	Switch   []Case `json:"switch,omitempty" advice:"else: use switch, whose last case needs no when" doc:"Runs the first case that holds, and gives its result, or else null."`
	Parallel []Step `json:"parallel,omitempty" doc:"Runs these steps at once. Each needs an id, and the result is an object by those."`

	ForEach     any    `json:"for_each,omitempty" verbatim:"true" doc:"Runs steps for each item of this list, and gives a list of their last results."`
	As          string `json:"as,omitempty" verbatim:"true" default:"item" doc:"For for_each: the name by which expressions read the item."`
	Concurrency int    `json:"concurrency,omitempty" min:"1" doc:"For for_each: the most items that run at once. Default: limits.parallel_tools."`

	Repeat []Step `json:"repeat,omitempty" doc:"Runs these steps again and again, and gives the last round's result."`
	Until  any    `json:"until,omitempty" verbatim:"true" doc:"For repeat, required: the condition that ends it, which is tested after each round."`
	Max    int    `json:"max,omitempty" min:"1" doc:"For repeat, required: the most rounds. If until does not hold by then, the step fails."`

	// Sleep and Timeout take text such as "3d", a [spec.Duration], or a number of seconds.
	// Convert a [time.Duration], which would be read as a number.
	Sleep   any `json:"sleep,omitempty" mistaken:"delay,pause" verbatim:"true" doc:"Waits for this long, such as 90s, 2h or 3d, and gives null. It may have expressions."`
	WaitFor any `json:"wait_for,omitempty" mistaken:"signal,await" verbatim:"true" doc:"Waits for the signal of this name, and gives its value. The name may have expressions."`
	Timeout any `json:"timeout,omitempty" verbatim:"true" doc:"For wait_for: after this long the step ends with null. It may have expressions. Default: none."`

	Return any    `json:"return,omitempty" verbatim:"true" doc:"Ends the flow with this output. It cannot stand inside parallel or for_each."`
	Fail   string `json:"fail,omitempty" verbatim:"true" doc:"Fails with this message."`
}

// A Case is one case of a switch.
type Case struct {
	When  any    `json:"when,omitempty" mistaken:"if,condition" verbatim:"true" doc:"A condition. A case without one always holds, and comes last."`
	Steps []Step `json:"steps" required:"true" mistaken:"then,do,else" advice:"else: write a last case that has steps and no when" doc:"The steps of the case."`
}

// Retry says how a failed step is tried again.
type Retry struct {
	Max  int           `json:"max" required:"true" min:"0" doc:"How many further tries are made."`
	Wait spec.Duration `json:"wait,omitempty" doc:"The time between two tries, at most a minute. Default: 0."`
}
