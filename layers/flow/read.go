package flow

import (
	"fmt"
	"strings"
	"time"

	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/layers/flow/internal/tree"
	"github.com/compose/compose/layers/internal/shaper"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/spec"
)

const (
	maxRetryWait = time.Minute
	// shapeRetries is how many times an answer that does not fit a generate
	// step's schema goes back to the model.
	shapeRetries = 2
)

var identifier = lazy.Regexp(`^[A-Za-z_][A-Za-z0-9_]*$`)

// A reader makes a tree of a config. It reports the mistakes that can be seen
// without the rest of the spec, and goes on. So the tree of a wrong config can be
// checked further, though it cannot run: a step may have no Kind, and a loop
// no condition.
type reader struct {
	source *spec.Source
	ids    map[string]spec.Place
}

func read(source *spec.Source, config *Config) *tree.Flow {
	r := &reader{source: source, ids: map[string]spec.Place{}}
	flow := &tree.Flow{Steps: r.steps(&config.Steps), Output: r.compile(&config.Output)}
	assignNames("", flow.Steps, map[string]bool{})
	return flow
}

// steps reads a list of steps, which must not be empty.
func (r *reader) steps(list *[]Step) []*tree.Step {
	if r.isEmpty(list) {
		r.source.Errorf(list, "give at least one step")
	}
	steps := make([]*tree.Step, len(*list))
	for i := range *list {
		steps[i] = r.step(&(*list)[i])
	}
	return steps
}

// isEmpty reports whether a key is written with nothing in it.
func (r *reader) isEmpty(field any) bool {
	switch string(r.source.Written(field)) {
	case "null", "[]", `""`:
		return true
	}
	return false
}

func (r *reader) step(config *Step) *tree.Step {
	step := &tree.Step{
		Kind:     r.kindOf(config),
		ID:       r.id(&config.ID),
		At:       r.source.At(config),
		Field:    config,
		If:       r.compile(&config.If),
		Continue: config.OnError == "continue",
	}
	switch step.Kind {
	case tree.Call:
		r.call(step, config)
	case tree.Generate:
		r.generate(step, config)
	case tree.Value:
		step.Value = r.compile(&config.Value)
	case tree.Steps:
		step.Steps = r.steps(&config.Steps)
	case tree.Switch:
		step.Cases = r.cases(&config.Switch)
	case tree.Parallel:
		r.parallel(step, config)
	case tree.ForEach:
		r.forEach(step, config)
	case tree.Repeat:
		r.repeat(step, config)
	case tree.Sleep:
		step.Duration = r.compile(&config.Sleep)
	case tree.WaitFor:
		r.waitFor(step, config)
	case tree.Return:
		step.Value = r.compile(&config.Return)
	case tree.Fail:
		r.require(config, &config.Fail, "a fail step needs a message")
		step.Value = r.compileValue(&config.Fail, config.Fail)
	}
	step.Written = r.written(config, step.Kind)
	step.Digest = digest(step.Written)
	return step
}

// require reports a field that is left out or has nothing in it.
func (r *reader) require(step *Step, field any, message string) {
	if !r.source.IsWritten(field) {
		r.source.Errorf(step, "%s", message)
	} else if r.isEmpty(field) {
		r.source.Errorf(field, "%s", message)
	}
}

// id returns a step's id. One that repeats another is reported and dropped.
func (r *reader) id(field *string) string {
	id := *field
	if id == "" {
		return ""
	}
	if first, taken := r.ids[id]; taken {
		r.source.Errorf(field, "the id %q is already taken by %s", id, describePlace(first))
		return ""
	}
	r.ids[id] = r.source.At(field)
	if id == "prompt" {
		r.source.Errorf(field, "the id prompt is reserved for the flow's own prompt; choose another")
	}
	r.checkIdentifier(field)
	return id
}

func describePlace(at spec.Place) string {
	if at.Line == 0 {
		return strings.TrimSuffix(at.Path, ".id")
	}
	return fmt.Sprintf("the step on line %d", at.Line)
}

func (r *reader) checkIdentifier(field *string) {
	if !identifier().MatchString(*field) {
		r.source.Errorf(field, "%q is not an identifier; use letters, digits and _, and start with no digit", *field)
	}
}

// literal returns a name in which no expression may stand, or "" if one does.
func (r *reader) literal(field *string, what string) string {
	if strings.Contains(*field, "${") {
		r.source.Errorf(field, "the name of a %s is written out, with no ${…}; to choose one, use switch", what)
		return ""
	}
	return *field
}

func (r *reader) call(step *tree.Step, config *Step) {
	r.require(config, &config.Call, "a call step needs the name of a tool")
	step.Tool = r.literal(&config.Call, "tool")
	if config.With == nil {
		step.Value = r.compileValue(&config.With, map[string]any{})
	} else {
		step.Value = r.compile(&config.With)
	}
	r.retry(step, config.Retry)
	setSchema(step, config.Schema)
}

func (r *reader) waitFor(step *tree.Step, config *Step) {
	r.require(config, &config.WaitFor, "a wait_for step needs the name of a signal")
	if !r.isEmpty(&config.WaitFor) {
		step.Value = r.compile(&config.WaitFor)
	}
	step.Duration = r.compile(&config.Timeout)
	setSchema(step, config.Schema)
}

// setSchema holds a step's result to a schema, which may be nil.
func setSchema(step *tree.Step, written spec.Schema) {
	if written != nil {
		step.Returns = written
		step.Schema, _ = schema.Compile(written) // the decoder has checked it
	}
}

func (r *reader) generate(step *tree.Step, config *Step) {
	r.require(config, &config.Generate, "a generate step needs a text for the model")
	if config.Model == "" {
		r.require(config, &config.Model, "give the name of a model layer")
	}
	step.Value = r.compileValue(&config.Generate, config.Generate)
	if config.System != "" {
		step.System = r.compileValue(&config.System, config.System)
	}
	step.Model = r.literal(&config.Model, "model layer")
	step.Attachments = config.Attachments
	r.retry(step, config.Retry)
	if config.Schema != nil {
		step.Returns = config.Schema
		options := shaper.Options{Mode: llm.OutputAuto, Retries: shapeRetries}
		step.Shaper, _ = shaper.New(config.Schema, options) // the decoder has checked it
	}
}

func (r *reader) retry(step *tree.Step, retry *Retry) {
	if retry == nil {
		return
	}
	step.Retries = retry.Max
	step.RetryWait = time.Duration(retry.Wait)
	if step.RetryWait > maxRetryWait {
		r.source.Errorf(&retry.Wait, "must be at most a minute, since the run holds its worker while it waits")
	}
}

func (r *reader) cases(list *[]Case) []tree.Case {
	if r.isEmpty(list) {
		r.source.Errorf(list, "give at least one case")
	}
	cases := make([]tree.Case, len(*list))
	for i := range *list {
		config := &(*list)[i]
		isDefault := r.source.IsWritten(&config.Steps) && !r.source.IsWritten(&config.When)
		if isDefault && i < len(cases)-1 {
			r.source.Errorf(config, "a case with no when always holds, so it must come last")
		}
		written := r.valueOf(&config.When)
		cases[i] = tree.Case{
			When:    r.compile(&config.When),
			Written: written,
			Digest:  digest(written),
			Steps:   r.steps(&config.Steps),
		}
	}
	return cases
}

func (r *reader) parallel(step *tree.Step, config *Step) {
	step.Steps = r.steps(&config.Parallel)
	for i := range config.Parallel {
		if branch := &config.Parallel[i]; branch.ID == "" {
			r.source.Errorf(branch, "a branch of parallel needs an id, which is its key in the result")
		}
	}
}

func (r *reader) forEach(step *tree.Step, config *Step) {
	if !r.source.IsWritten(&config.Steps) {
		r.source.Errorf(config, "a for_each step needs steps, to run for each item")
	}
	r.checkIdentifier(&config.As)
	step.Value = r.compile(&config.ForEach)
	step.As = config.As
	step.Concurrency = config.Concurrency
	step.Steps = r.steps(&config.Steps)
}

func (r *reader) repeat(step *tree.Step, config *Step) {
	if !r.source.IsWritten(&config.Until) {
		r.source.Errorf(config, "a repeat step needs until, the condition that ends it")
	}
	r.require(config, &config.Max, "a repeat step needs max, the most rounds")
	step.Steps = r.steps(&config.Repeat)
	step.Until = r.compile(&config.Until)
	step.Max = config.Max
}
