package inspect

import (
	"context"
	"encoding/json"

	"github.com/compose/compose/llm"
)

// Each interface here is for a layer's value, so its methods are called concurrently. The layer
// that implements one says so with a "var _" line, and a rename on either side does not compile.

// A Prompt is a prompt layer.
type Prompt interface {
	// HasUserMessage reports whether the layer has a message that can stand in for a run's prompt.
	HasUserMessage() bool
}

// An Output is an output layer.
type Output interface {
	// OutputSchema returns the JSON Schema of the value itself, which a tool's parameters may wrap.
	OutputSchema() json.RawMessage
}

// A Model is a model layer.
type Model interface {
	// Adapter returns false unless the provider is a built-in one, and the layer has an address.
	Adapter() (Adapter, bool)
	// StripsThinking reports whether text in think tags is moved to the reasoning.
	StripsThinking() bool
}

// An Adapter is the model that a built-in provider makes. It answers by the catalogue and the
// config. A session may learn better from a refusal.
type Adapter interface {
	// TakesImages reports whether images are sent to the model.
	TakesImages() bool
	// MostTools returns how many tools the model takes, or 0 if no limit is known.
	MostTools() int
	// GivesNativeOutput reports whether the model would be asked for a request's output in the
	// provider's own format, and not by a tool.
	GivesNativeOutput(*llm.Request) bool
}

// A Describer is an embedder that knows its model's name, as a model layer does.
type Describer interface {
	Info() llm.Info
}

// A Batcher is an embedder that wants its texts in batches, as a model layer does.
type Batcher interface {
	// BatchSize returns the most texts in one call, or 0 to leave that to the caller.
	BatchSize() int
}

// A History is a history layer.
type History interface {
	// Budget returns the most tokens that a request to a model should have, or 0 if nothing is
	// ever compacted.
	Budget(llm.Info) int
}

// A Policy is a policy layer.
type Policy interface {
	// MayConfirm reports whether the policy can make a call wait for an approval.
	MayConfirm() bool
}

// A Knowledge is a knowledge layer.
type Knowledge interface {
	// Documents lists the files that the layer would search now. It opens none of them.
	Documents(context.Context) ([]string, error)
}

// A Skills is a skills layer.
type Skills interface {
	// ReadableFolders returns the skills' folders, if a workspace lets tools read them.
	ReadableFolders() []string
}

// A FileImporter is a layer whose instance may be a runner.Importer, such as a workspace.
type FileImporter interface {
	// ImportsFiles reports whether it will be.
	ImportsFiles() bool
}

// A Flow is a flow layer.
type Flow interface {
	// Shapes returns the steps, in their order.
	Shapes() []Shape
	// Graph returns the flow as a Mermaid flowchart.
	Graph() string
	// EachStep calls visit for every step, at any depth, in the order of the spec. The id
	// and the tool are empty if the step has none, and loops counts the loops around it.
	// The digest is of the step as it is written, without the steps inside it.
	EachStep(visit func(id, kind, tool, digest string, loops int))
}

// A Shape is one step as a diagram shows it. Its texts have no variable's value.
type Shape struct {
	// Name is what events call the step, without its place in the loops around it.
	Name string `json:"name"`
	ID   string `json:"id,omitempty"`
	Kind string `json:"kind"`
	Does string `json:"does"` // in a few words
	If   string `json:"if,omitempty"`
	// Schema is that of a signal's value, for a step that waits for one.
	Schema json.RawMessage `json:"schema,omitempty"`

	Steps []Shape     `json:"steps,omitempty"`
	Cases []CaseShape `json:"cases,omitempty"`
}

// A CaseShape is one case of a switch. The default has no condition.
type CaseShape struct {
	When  string  `json:"when,omitempty"`
	Steps []Shape `json:"steps"`
}
