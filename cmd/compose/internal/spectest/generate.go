package spectest

import (
	"context"
	"fmt"
	"slices"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

// flowAnswers are what a case has for the generate steps of one flow, apart from stubs.
type flowAnswers struct {
	script   *script                 // for all the steps; or nil
	recorded map[string][]model.Turn // by step
}

// A generation is one try of a generate step that the case answers.
type generation struct {
	stub   *Stub   // or nil
	script *script // nil if the stub has a result or an error
	// first is the turn that was set aside when the step began, until it is asked for.
	first llm.Model
}

// castGeneration chooses what answers a generate step that begins. Steps begin in a
// fixed order, but may reach their models in any, so the first turn is taken here.
func (t *trial) castGeneration(started *runner.StepStarted) {
	stub := t.takeStub(t.origins.describe(started.ID, "", started.Evaluated))
	t.mu.Lock()
	defer t.mu.Unlock()
	g := new(generation)
	switch {
	case stub.Result != nil || stub.Error != "":
		g.stub = stub
	case stub.Script != nil && t.suite.mode != Live:
		g.stub = stub
		g.script = t.scriptFor(stub, "the script of "+stub.Step, stub.Script)
	default:
		g.script = t.scriptOfFlow(t.origins.of(started.ID))
	}
	if g.script != nil {
		g.first = g.script.take()
	}
	if g.stub != nil || g.script != nil {
		t.generations[started.ID] = g
	}
}

// scriptOfFlow returns the turns for a step that has no stub, or nil.
func (t *trial) scriptOfFlow(from origin) *script {
	answers := t.flows[from.flow]
	if turns, ok := answers.recorded[from.ownStep]; ok {
		return t.scriptFor(from.firstTry, "the recording of "+from.step, turns)
	}
	return answers.script
}

// scriptFor returns the script that all the generations with one key share.
func (t *trial) scriptFor(key any, of string, turns []model.Turn) *script {
	i := slices.IndexFunc(t.scripts, func(s *script) bool { return s.key == key })
	if i >= 0 {
		return t.scripts[i]
	}
	s := &script{key: key, of: of, turns: turns}
	t.scripts = append(t.scripts, s)
	return s
}

// take returns a model that gives the script's next turn.
func (s *script) take() llm.Model {
	if s.taken == len(s.turns) {
		return failing(fmt.Sprintf("%s has %d turns, and none for this one", s.of, len(s.turns)))
	}
	s.taken++
	return saying(s.turns[s.taken-1])
}

func failing(message string) llm.Model {
	return llm.ModelFunc(func(context.Context, *llm.Request, func(llm.Delta)) (*llm.Response, error) {
		return nil, &llm.Error{Code: llm.CodeModelError, Message: message}
	})
}

// modelOfStep returns what answers a model call of a generate step.
func (t *trial) modelOfStep(call *runner.ModelCall) (llm.Model, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	id := callerOf(call.Path)
	g := t.generations[id]
	switch {
	case g == nil && (!t.offline || isScript(call.Model)):
		return call.Model, nil
	case g == nil:
		return nil, t.halt("the step %s has no stub, script or recording; add under stubs\n"+
			"  - {step: %[1]q, result: …}\nor capture the real model's answer with --record", t.origins.of(id).step)
	case g.first != nil:
		first := g.first
		g.first = nil
		return first, nil
	case g.script != nil:
		return g.script.take(), nil
	case g.stub.Error != "":
		return failing(g.stub.Error), nil
	case len(call.Request.Tools) > 0: // the step has a schema
		return saying(model.Turn{Text: string(g.stub.Result)}), nil
	}
	value, err := schema.Decode(g.stub.Result)
	return saying(model.Turn{Text: schema.Text(value)}), err
}

// isStubbed reports whether a stub answers the generation with the given call id.
func (t *trial) isStubbed(id string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	g := t.generations[id]
	return g != nil && g.stub != nil
}
