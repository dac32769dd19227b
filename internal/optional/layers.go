package optional

import (
	"context"
	"encoding/json"

	"github.com/compose/compose/llm"
)

// These interfaces are for asking about a plan before any run. They are on layers' values, so
// their methods are called concurrently.

// A PromptLayer is the value of a prompt layer.
type PromptLayer interface {
	// HasUserMessage reports whether the layer has a message that can stand in for a run's prompt.
	HasUserMessage() bool
}

// An OutputLayer is the value of an output layer.
type OutputLayer interface {
	// OutputSchema returns the JSON Schema of the value itself, which a tool's parameters may wrap.
	OutputSchema() json.RawMessage
}

// A ModelLayer is the value of a model layer.
type ModelLayer interface {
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

// A NamedEmbedder is an embedder that knows its model's name, as a model layer does.
type NamedEmbedder interface {
	Info() llm.Info
}

// A BatchEmbedder is an embedder that wants its texts in batches, as a model layer does.
type BatchEmbedder interface {
	// BatchSize returns the most texts in one call, or 0 to leave that to the caller.
	BatchSize() int
}

// A HistoryLayer is the value of a history layer.
type HistoryLayer interface {
	// Budget returns the most tokens that a request to a model should have, or 0 if nothing is
	// ever compacted.
	Budget(llm.Info) int
}

// A PolicyLayer is the value of a policy layer.
type PolicyLayer interface {
	// MayConfirm reports whether the policy can make a call wait for an approval.
	MayConfirm() bool
}

// A KnowledgeLayer is the value of a knowledge layer.
type KnowledgeLayer interface {
	// Documents lists the files that the layer would search now. It opens none of them.
	Documents(context.Context) ([]string, error)
}

// A SkillsLayer is the value of a skills layer.
type SkillsLayer interface {
	// ReadableFolders returns the skills' folders, if a workspace lets tools read them.
	ReadableFolders() []string
}

// A FileImporter is a layer whose instance may be a runner.Importer, such as a workspace.
type FileImporter interface {
	// ImportsFiles reports whether it will be.
	ImportsFiles() bool
}
