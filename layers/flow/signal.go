package flow

import (
	"encoding/json"
	"slices"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers/flow/internal/tree"
	"github.com/compose/compose/runner"
)

// CheckSignal refuses a value that no step which could take the signal would accept,
// in this flow or in a sub-agent's. A signal that nothing could take is let in, since
// the steps that lie ahead may still be edited.
func (l *layer) CheckSignal(name string, value json.RawMessage) error {
	s := &signalCheck{name: name, value: value, visited: map[*compositor.Plan]bool{}}
	s.visitFlow(l)
	if s.mayBeTaken {
		return nil
	}
	return s.refusal
}

// A signalCheck goes through all that could wait for one signal.
type signalCheck struct {
	name    string
	value   json.RawMessage
	visited map[*compositor.Plan]bool

	mayBeTaken bool
	refusal    error // of the first step that would refuse it
}

func (s *signalCheck) visitFlow(l *layer) {
	for step := range tree.All(l.flow.Steps) {
		if step.Kind == tree.Call {
			s.visitTool(l.setting.Tools[step.Tool])
		}
		if step.Kind == tree.WaitFor && step.Value.MayGive(s.name) {
			s.offerTo(step)
		}
	}
}

func (s *signalCheck) offerTo(step *tree.Step) {
	_, err := step.ValueAfterPause(s.value)
	if err == nil {
		s.mayBeTaken = true
	} else if s.refusal == nil {
		s.refusal = err
	}
}

// visitTool takes nil for a tool that is not known until a run.
func (s *signalCheck) visitTool(tool *runner.Tool) {
	if tool == nil || tool.MayWait {
		s.mayBeTaken = true
	} else if tool.Kind() == runner.KindAgent {
		s.visitAgent(tool.Agent)
	}
}

func (s *signalCheck) visitAgent(plan *compositor.Plan) {
	if s.visited[plan] {
		return
	}
	s.visited[plan] = true
	for _, declared := range plan.Layers {
		if l, ok := declared.Value.(*layer); ok {
			s.visitFlow(l)
			return
		}
	}

	// Its model may call any of its tools.
	if slices.ContainsFunc(plan.Layers, mayHaveMoreTools) {
		s.mayBeTaken = true
	}
	for _, tool := range runner.DeclaredTools(plan) {
		s.visitTool(tool)
	}
}
