// Package optional names the methods that the project's own models, layers and stores have
// beyond the public interfaces. Whoever implements one says so with a blank variable, so that
// a rename fails to compile instead of turning a feature off.
package optional

import "github.com/compose/compose/llm"

// A PerCallModel is a model whose Info changes when a fallback takes over.
type PerCallModel interface {
	// ForCall returns the model for one call. Its Info is of that call, whatever becomes of
	// others at the same time. It is called concurrently.
	ForCall() llm.Model
}

// A QuotaSharer is a model that knows which calls meet the same rate limits. Any other model
// shares them with all of its provider and name.
type QuotaSharer interface {
	// Quota is equal for the models that share their rate limits. It is called concurrently.
	Quota() string
}

// An OutputModeChooser is a runner.Shaper that says how the model is to give its output.
type OutputModeChooser interface {
	// OutputMode is called when a conversation starts, and for several runs at once.
	OutputMode() llm.OutputMode
}

// A CancelReporter is a runner.Journal that knows who has cancelled its run.
type CancelReporter interface {
	// CancelledBy is called once, as a cancelled run ends. It returns "" if it cannot tell.
	CancelledBy() string
}

// A FileStore is a session.Store that lives in files, which no tool may change. Users' own stores
// may have the method too, as session.Store documents, so its name must not change.
type FileStore interface {
	// Files returns their paths. It is called before each run.
	Files() []string
}
