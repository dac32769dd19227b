package runner

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/snapshot"
	"github.com/compose/compose/spec"
)

// A flow's generate step is a conversation of its own, with no layers and no tools. So
// the one loop asks its model, checks the answer against its schema and asks again,
// and a recovery finds an answer that was stored.

// maxGenerationTurns bounds a model that keeps calling tools which it was not offered.
const maxGenerationTurns = 10

// generates reports whether the call is that of a generate step.
func (c *openCall) generates() bool { return c.step != nil && c.step.Kind == drive.KindGenerate }

// pauses reports whether the call is that of a sleep or a wait_for.
func (c *openCall) pauses() bool {
	return c.step != nil && (c.step.Kind == drive.KindSleep || c.step.Kind == drive.KindWaitFor)
}

func generationOf(decision json.RawMessage) (asked drive.Generation) {
	_ = json.Unmarshal(decision, &asked) // the provider refuses a blank one
	return asked
}

// flowPrompt returns the message that started the flow. It is blank if none did.
func (s *state) flowPrompt() *llm.Message {
	if last := s.last(); last.Role == llm.RoleUser {
		return last
	}
	return &llm.Message{}
}

// newGeneration returns the state that a generate step starts with.
func (s *state) newGeneration(decision json.RawMessage) *state {
	asked := generationOf(decision)
	prompt := &llm.Message{Role: llm.RoleUser, Text: asked.Prompt}
	for _, name := range asked.Attachments {
		if name == "" {
			prompt.Attachments = append(prompt.Attachments, s.flowPrompt().Attachments...)
		} else if source := s.flow.Step(name); source != nil {
			prompt.Attachments = append(prompt.Attachments, source.Attachments...)
		}
	}
	// Each generation has a turn's number of its own, also when several run at once.
	turn := s.generations[asked.Model]
	s.generations = with(s.generations, asked.Model, turn+1)
	return &state{messages: []*llm.Message{prompt}, turns: turn, callIDs: map[string]bool{}}
}

// countAnswer keeps later generations from taking the number of a second answer.
func (s *state) countAnswer(c *openCall) {
	model := generationOf(c.step.Evaluated).Model
	s.generations = with(s.generations, model, max(s.generations[model], c.agent.turns))
}

// runGeneration asks the model of a job's step, from wherever its state stands.
func (c *conversation) runGeneration(ctx context.Context, j *job) (result ToolResult, err error) {
	child, err := c.generationFor(ctx, j)
	if err != nil {
		return ToolResult{}, fatalError{err}
	}
	defer child.exited.Store(true)
	output, err := child.loop(context.WithValue(ctx, conversationKey{}, child))
	if err != nil && (ctx.Err() != nil || !failsStep(err)) {
		return ToolResult{}, fatalError{err}
	}
	return ToolResult{Content: string(output)}, err
}

func (c *conversation) generationFor(ctx context.Context, j *job) (*conversation, error) {
	limits := &spec.Limits{
		MaxTurns: maxGenerationTurns, TurnTimeout: c.limits.TurnTimeout,
		MaxCallsPerTurn: 1, ParallelTools: 1, MaxResultChars: maxFailureChars,
	}
	child := &conversation{
		state: j.open.agent, run: c.run, plan: c.plan, parent: c, path: append(slices.Clip(c.path), j.call.ID),
		limits: limits, middleware: c.middleware, screens: c.screens, model: c.modelNamed(j.released.Model),
	}
	if child.model == nil || child.state == nil {
		return nil, Errorf(CodeLayerError, "the step %s has no model %q, or no conversation", j.released.Step, j.released.Model)
	}
	child.shaper, _ = j.released.Shaper.(Shaper)
	child.layers, _ = new(compositor.Plan).Enter(ctx, nil, nil) // there are none to fail
	child.tools, _ = newToolbox(child.layers, child.shaper, nil)
	child.request = llm.Request{
		System: generationOf(j.open.Args).System,
		Tools:  child.tools.offered, Output: outputOf(child.shaper), Cache: &child.cache,
	}
	return child, nil
}

// generationOutcome returns how a generation has ended, given that the run goes on.
func (c *conversation) generationOutcome(o outcome) *snapshot.Outcome {
	if o.err == nil {
		return &snapshot.Outcome{Content: o.result.Content, Structured: true}
	}
	failure := stepError(c.run.redactError(o.err))
	return &snapshot.Outcome{Failure: &snapshot.StepFailure{Code: failure.Code, Reason: failure.Reason, Message: failure.Message}}
}
