package walk

import (
	"encoding/json"
	"maps"
	"strconv"

	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/layers/flow/internal/tree"
	"github.com/compose/compose/runner"
)

// A scope is what the expressions of some steps can read.
type scope struct {
	position  string         // in the loops around it, as in "[3][0]"
	variables map[string]any // with steps and errors among them

	// All by id. A step that has not run is null. Rounds share these maps with the
	// scope around them, and items have copies.
	steps  map[string]any
	errors map[string]any
	names  map[string]string // of the entries that the results are from
}

func rootScope(flow *tree.Flow, start drive.Start) *scope {
	s := &scope{steps: map[string]any{}, errors: map[string]any{}, names: map[string]string{}}
	declared := maps.Clone(start.Inputs)
	delete(declared, runner.CallerInput)
	s.variables = map[string]any{
		"prompt":  start.Prompt,
		"inputs":  asObject(declared),
		"context": map[string]any{},
		"steps":   s.steps,
		"errors":  s.errors,
	}
	if flow.Context != nil {
		s.variables["context"] = asObject(flow.Context(start.Inputs))
	}
	s.clear(flow.Steps)
	return s
}

// asObject returns values as they are once they have been stored and read back.
func asObject(values map[string]any) any {
	if len(values) == 0 {
		return map[string]any{}
	}
	return decodeRecorded(encodeChecked(values))
}

// round returns the scope of one round of a repeat.
func (s *scope) round(index int) *scope {
	inner := *s
	inner.position += "[" + strconv.Itoa(index) + "]"
	inner.variables = maps.Clone(s.variables)
	inner.variables["index"] = json.Number(strconv.Itoa(index))
	return &inner
}

// forItem returns the scope of one item of a for_each.
func (s *scope) forItem(index int, name string, value any) *scope {
	inner := s.round(index)
	inner.steps = maps.Clone(s.steps)
	inner.errors = maps.Clone(s.errors)
	inner.names = maps.Clone(s.names)
	inner.variables["steps"] = inner.steps
	inner.variables["errors"] = inner.errors
	inner.variables[name] = value
	return inner
}

func (s *scope) setResult(f *frame, value any) {
	if id := f.step.ID; id != "" {
		s.steps[id] = value
		s.errors[id] = nil
		s.names[id] = f.name
	}
}

func (s *scope) setError(step *tree.Step, message string) {
	if id := step.ID; id != "" {
		s.steps[id] = nil
		s.errors[id] = message
		delete(s.names, id)
	}
}

// clear makes some steps null, with all that is inside them. In a repeat they would
// otherwise keep the results of an earlier round.
func (s *scope) clear(steps []*tree.Step) {
	for _, step := range steps {
		if id := step.ID; id != "" {
			s.steps[id] = nil
			s.errors[id] = nil
			delete(s.names, id)
		}
		s.clear(step.Children())
	}
}
