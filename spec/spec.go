// Package spec reads the files that declare compositions.
//
// [Load] turns YAML or JSON into a [Spec]; a Spec can also be written as a Go
// value, for which see [New] and [Literal]. Either way the compositor checks it, through a [Checker], and reports
// every [Problem] at once with its file, line and column.
package spec

import (
	"cmp"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/compose/compose/internal/yamltree"
)

// A Spec declares a composition.
type Spec struct {
	Name        string            `json:"name,omitempty" doc:"The composition's name. Default: the file's base name."`
	Description string            `json:"description,omitempty" doc:"What the composition is for."`
	Inputs      map[string]Schema `json:"inputs,omitempty" doc:"Values that are bound when a session starts, each with a JSON Schema. One with no default is required."`
	Layers      []Layer           `json:"layers,omitempty" doc:"The parts of the composition, in any order."`
	Limits      Limits            `json:"limits,omitzero" doc:"Bounds on each run, sub-agents and summaries included."`
	OnExit      OnExit            `json:"on_exit,omitzero" doc:"What happens to the layers' state when a run succeeds."`
	NotSecret   []string          `json:"not_secret,omitempty" oneOrMany:"true" doc:"Variables whose values are never masked, here or in a sub-agent, and that an approval always covers. A provider's key, and a variable that a layer's secrets names, is masked all the same."`

	// ModelChoice says which model was swapped in for the main one, or is empty. A
	// run that began under a choice does not go on without one.
	ModelChoice string `json:"-"`

	ownMaxTurns bool // the spec gives max_turns; set by [Check]

	origin  *origin  // nil for a spec written in Go
	options *options // of one written in Go, if it came through [New]
}

// A Layer declares one part of a composition.
type Layer struct {
	Name string            `json:"name,omitempty" doc:"The layer's name. Default: its type; llm for a model."`
	Type string            `json:"type" required:"true" doc:"The kind of layer."`
	Deps map[string]string `json:"deps,omitempty" doc:"Binds each slot of the type to the name of another layer."`
	// Config is the type's config struct, or any value with the same JSON form.
	// In a loaded spec it is opaque: use [Layer.Get] and [Layer.Set].
	Config any `json:"config,omitempty" doc:"The settings of the layer's type."`

	place
	depth int // of the include that declared it
}

// Limits bound a run. A zero field takes its default.
type Limits struct {
	MaxTurns        int              `json:"max_turns,omitempty" min:"1" doc:"The most model calls in a run. Default: 100, and for a flow no limit."`
	Timeout         Duration         `json:"timeout,omitempty" doc:"The longest that a run may take, not counting the start and end of its layers. Default: 0, no limit."`
	TurnTimeout     Duration         `json:"turn_timeout,omitempty" min:"0.001" doc:"The longest that one model call may take, to the end of its stream. Default: 10m."`
	MaxCallsPerTurn int              `json:"max_calls_per_turn,omitempty" min:"1" doc:"The most tool calls that run from one answer; the model is told about the rest. Default: 32."`
	ParallelTools   int              `json:"parallel_tools,omitempty" min:"1" doc:"The most tool calls that run at once. Default: 8."`
	MaxResultChars  int              `json:"max_result_chars,omitempty" min:"1" doc:"The length past which a tool's result is cut. Default: 20000."`
	MaxTotalTokens  int              `json:"max_total_tokens,omitempty" min:"1" doc:"Stops a run before its next model call once it has used this many tokens."`
	MaxCost         *decimal.Decimal `json:"max_cost,omitempty" min:"0" doc:"Stops a run before its next model call once it has cost this much."`
	OnLimit         string           `json:"on_limit,omitempty" enum:"fail,finish" doc:"At max_turns: fail, or finish with one last call for an answer. Default: fail."`
	MaxSteps        int              `json:"max_steps,omitempty" min:"1" doc:"The most steps that a flow takes from start to end, counting each item and round. Default: 100000."`
	PerPrompt       Budget           `json:"per_prompt,omitzero" doc:"Bounds on the work from a prompt to its answer, over all suspensions."`
	PerSession      Budget           `json:"per_session,omitzero" doc:"Bounds on all the work of a session."`
}

// DefaultMaxSteps is the bound on a flow's steps when [Limits.MaxSteps] is zero.
const DefaultMaxSteps = 100_000

// A Budget bounds work that may span several runs. A zero field sets no bound.
type Budget struct {
	MaxTurns       int              `json:"max_turns,omitempty" min:"1" doc:"The most model calls."`
	MaxTotalTokens int              `json:"max_total_tokens,omitempty" min:"1" doc:"Stops a run before its next model call once this many tokens are used."`
	MaxCost        *decimal.Decimal `json:"max_cost,omitempty" min:"0" doc:"Stops a run before its next model call once this much is spent."`
}

func (l Limits) withDefaults() Limits {
	l.MaxTurns = cmp.Or(l.MaxTurns, 100)
	l.TurnTimeout = cmp.Or(l.TurnTimeout, Duration(10*time.Minute))
	l.MaxCallsPerTurn = cmp.Or(l.MaxCallsPerTurn, 32)
	l.ParallelTools = cmp.Or(l.ParallelTools, 8)
	l.MaxResultChars = cmp.Or(l.MaxResultChars, 20000)
	l.OnLimit = cmp.Or(l.OnLimit, "fail")
	return l
}

// OnExit says, for each layer, whether a successful run keeps its state
// ("suspend") or destroys it ("delete").
type OnExit struct {
	Default string            `json:"default,omitempty" enum:"suspend,delete" doc:"For layers that are not listed. Default: suspend."`
	Layers  map[string]string `json:"layers,omitempty" enum:"suspend,delete" doc:"By layer name."`
}

// Deletes reports whether the named layer is deleted.
func (o OnExit) Deletes(layer string) bool { return cmp.Or(o.Layers[layer], o.Default) == "delete" }

// HasMaxTurns reports whether the limit on turns in a checked spec is its own,
// and not the default.
func (s *Spec) HasMaxTurns() bool { return s.ownMaxTurns }

// File returns the path that s was loaded from, or "".
func (s *Spec) File() string {
	if s.origin == nil {
		return ""
	}
	return s.origin.files[0]
}

// Files returns the paths of the spec's own file and of those it includes.
func (s *Spec) Files() []string {
	if s.origin == nil {
		return nil
	}
	return slices.Clone(s.origin.files)
}

// Parent returns the spec that names s, such as for a sub-agent, or nil.
func (s *Spec) Parent() *Spec {
	if s.origin == nil {
		return nil
	}
	return s.origin.options.parent
}

// Overrides reports whether l takes the place of an included layer of its name.
func (l *Layer) Overrides(other *Layer) bool { return l.depth < other.depth }

// Get returns the text of one key of the config as it was written, or "".
func (l *Layer) Get(key string) string {
	config, _ := l.config()
	if value := config.Field(key).Value; value != nil {
		return value.Text
	}
	return ""
}

// Set replaces one key of the config with a value's JSON form. Nil removes it.
func (l *Layer) Set(key string, value any) error {
	config, err := l.config()
	if err != nil {
		return err
	}
	edited := &yamltree.Node{Kind: yamltree.Map, Pos: config.Pos}
	edited.Fields = slices.DeleteFunc(slices.Clone(config.Fields), func(f yamltree.Field) bool { return f.Key == key })
	if value != nil {
		node, err := yamltree.FromGo(value)
		if err != nil {
			return err
		}
		node.Pos = l.pos
		edited.Fields = append(edited.Fields, yamltree.Field{Key: key, Pos: l.pos, Value: node})
	}
	l.Config = edited
	return nil
}

func (l *Layer) config() (*yamltree.Node, error) {
	if node, ok := l.Config.(*yamltree.Node); ok {
		return node, nil
	}
	return yamltree.FromGo(l.Config)
}
