package runner

import (
	"context"
	"encoding/json"

	"github.com/compose/compose/llm"
)

// MainModel is the name of the layer that the runner talks to. Its instance is an [llm.Model].
//
// What any other layer adds to a run it says by implementing the interfaces below, on its value
// or on its instance, and the runner calls them. A layer's value is shared by all the runs of
// its plan, so its methods are called concurrently. An instance that a [compositor.Enterer] has
// made belongs to one run.
const MainModel = "llm"

// An Instructor adds to the system prompt. It is asked when a run starts, and
// again whenever a layer's state has changed.
type Instructor interface {
	// Instructions must not change the inputs. On a layer's value it is called concurrently, and
	// also before any layer is entered, to find the user's message when a request has none.
	Instructions(inputs map[string]any) Instructions
}

// Instructions are one layer's part of the prompts. The system prompt is every
// layer's System in order, then every Suffix in reverse.
type Instructions struct {
	System, Suffix string
	User           string // part of the user's message when a request has none
}

// A Labeler knows who a run is for. Its labels go into the run's first event,
// and never to the model.
type Labeler interface {
	// Labels is called on a layer's value while a request is checked, before any layer is
	// entered. It is called concurrently, and also by [Validate], so it must have no side
	// effect. If two layers give the same key, the later layer's value is kept.
	Labels(inputs map[string]any) map[string]any
}

// A Toolset offers tools. Those of a layer's value are checked with the spec;
// an instance that is a Toolset too replaces them for its run.
type Toolset interface {
	// Tools is called several times, and must return the same pointers each time, unless the
	// instance is a [Refresher]. It may be called concurrently. The caller does not change the
	// slice.
	Tools() []*Tool
}

// A Grounder finds material for a prompt, before the model first sees it. The outcome of
// a call in the background counts as a prompt too.
type Grounder interface {
	// Ground returns nil if it has nothing to add. A conversation asks its grounders one at a
	// time, in the order of their layers, but several runs may call a layer's value at once. An
	// error fails the run, and a resume calls Ground again.
	Ground(ctx context.Context, prompt string) (*Retrieved, error)
}

// An Importer keeps the files that come with a prompt or an answer where tools can reach them.
// The model is told where. Only the first Importer among a run's layers is used, and none of a
// sub-agent's. To let the inbox page know before a run that files are kept, give the layer's
// value a method ImportsFiles() bool.
type Importer interface {
	// Import returns the file's path. Given the same file again, it makes no copy. It may be
	// called while the run's tools are running, and several runs may call a layer's value at
	// once.
	//
	// If the file came with the request, an error keeps the run from starting. If it came with a
	// message or from [Request.OnIdle], the error is only a warning, and the model still gets the file.
	Import(llm.Attachment) (path string, err error)
}

// A Reporter adds to the result of a run that succeeded.
type Reporter interface {
	// Report is called once the layers have exited, before the result is stored, and may change
	// the result. A run calls its reporters one at a time, in the order of their layers, but
	// several runs may call a layer's value at once. A sub-agent's reporters are not called.
	Report(*Result)
}

// A Shaper makes the output a JSON value. The errors of its methods go back to the model, as
// many times as it allows, and then the run fails with [CodeInvalidOutput]. Several runs may
// call a layer's value at once.
type Shaper interface {
	// Shape returns the tool by which the model gives its output, and how many times the model
	// may try again after an invalid one. It is called several times in a run, and should return
	// the same each time.
	Shape() (tool llm.Tool, retries int)
	// OutputOfCall is called when the model calls that tool. It checks the call's arguments, and
	// returns the output that they hold.
	OutputOfCall(args json.RawMessage) (json.RawMessage, error)
	// OutputOfText is called when the model answers with text and makes no call. It checks the
	// text, and returns the output that it holds. It is also given the output of a flow, as
	// JSON; an error then fails the run at once.
	OutputOfText(answer string) (json.RawMessage, error)
}

// A Keeper keeps the transcript from one run to the next. Without one it is
// dropped when a run succeeds.
type Keeper interface {
	// Compact is called before each turn, and may shorten the transcript with [Window.Apply]. It
	// is also called after the provider has refused a request as too long, and for a request
	// with [ModeCompact]. A conversation makes one call at a time, but several runs may call a
	// layer's value at once. An error fails the run; what was applied before it stays applied.
	Compact(ctx context.Context, w *Window) error
}
