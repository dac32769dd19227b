package check

import (
	"encoding/json"
	"fmt"
	"iter"
	"maps"

	"github.com/compose/compose/layers/flow/internal/expression"
	"github.com/compose/compose/layers/flow/internal/tree"
)

// Why a step's result cannot be read. Each has a place for the step's id.
const (
	notYet        = "the step %q cannot have run yet; only a step that comes earlier can be read"
	notEnded      = "the step %q has no result yet: it is this step, or this one is inside it"
	siblingBranch = "the step %q is in another branch of the same parallel, so it may not have run yet; read it after the parallel"
	otherCase     = "the step %q is in another case of the same switch, so it cannot have run"
	insideItem    = "the step %q runs once for each item and is unseen outside its for_each; read the for_each's own result, which is a list"
)

// A scope is what expressions can read at one point of a flow. It changes as the
// checker moves on.
type scope struct {
	// roots are the variables other than steps and errors.
	roots map[string]expression.Field

	// All by id, and with an entry for every step that has one.
	declared map[string]*tree.Step
	steps    map[string]expression.Field
	errors   map[string]expression.Field
}

func newScope(flow *tree.Flow, setting Setting) *scope {
	s := &scope{
		declared: map[string]*tree.Step{},
		steps:    map[string]expression.Field{},
		errors:   map[string]expression.Field{},
	}
	for step := range identified(flow.Steps...) {
		s.declared[step.ID] = step
		s.hide(step, notYet)
		if !step.Continue {
			message := fmt.Sprintf("the step %q has no on_error: continue, so it never leaves an error to read", step.ID)
			s.errors[step.ID] = expression.Field{Unreadable: message}
		}
	}

	inputs := map[string]expression.Field{}
	for name, raw := range setting.Plan.Spec.Inputs {
		inputs[name] = expression.Field{Type: expression.FromSchema(raw)}
	}
	s.roots = map[string]expression.Field{
		"prompt":  {Type: expression.String},
		"inputs":  {Type: expression.Object("input", inputs)},
		"context": {Unreadable: "context needs a layer of type context"},
		"index":   {Unreadable: "index exists only inside for_each and repeat"},
	}
	if setting.HasContext {
		s.roots["context"] = expression.Field{Type: contextType(flow, inputs)}
	}
	return s
}

// contextType fills in the context with each input's type in place of its value.
// So a context value that is an input comes back as that input's type.
func contextType(flow *tree.Flow, inputs map[string]expression.Field) *expression.Type {
	types := map[string]any{}
	for name, input := range inputs {
		types[name] = input.Type
	}
	return objectType("context value", flow.Context(types))
}

func objectType(noun string, values map[string]any) *expression.Type {
	fields := map[string]expression.Field{}
	for key, value := range values {
		fields[key] = expression.Field{Type: typeOf(value)}
	}
	return expression.Object(noun, fields)
}

func typeOf(value any) *expression.Type {
	switch value := value.(type) {
	case *expression.Type:
		return value
	case string:
		return expression.String
	case bool:
		return expression.Bool
	case json.Number:
		return expression.Number
	case map[string]any:
		return objectType("", value)
	case []any:
		items := make([]*expression.Type, len(value))
		for i, item := range value {
			items[i] = typeOf(item)
		}
		return expression.ListOf(expression.Union(items...))
	}
	return expression.Any // a null here may stand for a part of an input
}

// variablesFor returns the scope as a type, to check a value with. If the value's own
// type may come to hold steps or errors as a whole, it gets a copy that does not change.
func (s *scope) variablesFor(v *expression.Value) *expression.Type {
	fields := maps.Clone(s.roots)
	for name, byID := range map[string]map[string]expression.Field{"steps": s.steps, "errors": s.errors} {
		if v.UsesWhole(name) {
			byID = maps.Clone(byID)
		}
		fields[name] = expression.Field{Type: expression.Object("step", byID)}
	}
	return expression.Object("variable", fields)
}

// enterLoop makes the variable index readable. The function that it returns
// takes that back, and removes the variables that were added meanwhile.
func (s *scope) enterLoop() (leave func()) {
	outer := s.roots
	s.roots = maps.Clone(outer)
	s.roots["index"] = expression.Field{Type: expression.Number}
	return func() { s.roots = outer }
}

// set says what reading a step's result gives. Its error can be read when that can.
func (s *scope) set(step *tree.Step, result expression.Field) {
	s.steps[step.ID] = result
	if step.Continue {
		s.errors[step.ID] = expression.Field{Type: expression.Nullable(expression.String), Unreadable: result.Unreadable}
	}
}

func (s *scope) hide(step *tree.Step, reason string) {
	s.set(step, expression.Field{Unreadable: fmt.Sprintf(reason, step.ID)})
}

func (s *scope) isReadable(step *tree.Step) bool { return s.steps[step.ID].Unreadable == "" }

// hideAll hides some steps and all that is inside them.
func (s *scope) hideAll(steps []*tree.Step, reason string) {
	for step := range identified(steps...) {
		s.hide(step, reason)
	}
}

// makeNullable says that some steps, and all that is inside them, may not have run.
func (s *scope) makeNullable(steps []*tree.Step) {
	for step := range identified(steps...) {
		if s.isReadable(step) {
			s.set(step, expression.Field{Type: expression.Nullable(s.steps[step.ID].Type)})
		}
	}
}

// save returns a function that gives some steps, and all that is inside them, the
// state that they have now.
func (s *scope) save(steps ...*tree.Step) (restore func()) {
	saved := map[*tree.Step]expression.Field{}
	for step := range identified(steps...) {
		saved[step] = s.steps[step.ID]
	}
	return func() {
		for step, result := range saved {
			s.set(step, result)
		}
	}
}

// identified yields those that have an id among some steps and all inside them.
func identified(steps ...*tree.Step) iter.Seq[*tree.Step] {
	return func(yield func(*tree.Step) bool) {
		for step := range tree.All(steps) {
			if step.ID != "" && !yield(step) {
				return
			}
		}
	}
}
