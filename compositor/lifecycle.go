package compositor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
)

// A StateChecker is a layer's value that vets a saved state before any layer is
// entered. A snapshot is data from outside, so a state may hold anything.
type StateChecker interface {
	// CheckState is called only for a layer that has saved a state, and by several
	// runs at once. It must change nothing. An error keeps the run from starting,
	// and wraps [ErrDrift] if the state is sound but what it refers to is gone.
	CheckState(State) error
}

// An Enterer is a layer's value that makes an instance for each run. The value
// of any other layer is its own instance.
type Enterer interface {
	// Enter is called once for a run, after the layer's dependencies are entered.
	// The layers of a run are entered one at a time, but several runs may enter a
	// layer at once. An error fails the run. The layer is then not exited, so Enter
	// must clean up after itself.
	Enter(context.Context, *Entry) (instance any, err error)
}

// A Saver is an instance with state that outlasts its run.
type Saver interface {
	// State returns a value for encoding/json, or nil if there is nothing to
	// keep. It is called often, and while the layer's tools run, so it must be
	// quick and return nothing that they go on to change. A later run finds the
	// value in [Entry.State].
	State() any
}

// An Exiter is an instance that holds something for the length of its run.
type Exiter interface {
	// Exit is called once, however the run ends, and before the layer's
	// dependencies are exited. Its context is its own and ends after 30 seconds.
	// An error does not keep the other layers from being exited.
	Exit(context.Context) error
}

// A Deleter is an instance that keeps something outside its saved state.
type Deleter interface {
	// Delete is called after Exit, once the run's end is safely stored, if the
	// layer's state is to be destroyed. Its context and its error are treated as
	// those of Exit.
	Delete(context.Context) error
}

// ErrDrift marks a saved state that no longer fits the world.
var ErrDrift = errors.New("drift")

// A State is what a layer saved.
type State struct {
	Version int
	Data    json.RawMessage // nil if nothing was saved
}

// Decode reads the state into v, refusing unknown keys. With no state it does nothing.
func (s State) Decode(v any) error {
	if s.Data == nil {
		return nil
	}
	return schema.UnmarshalStrict(s.Data, v)
}

// CheckState reports whether the layer can be entered with a saved state.
func (l *Layer) CheckState(s State) error {
	return l.call(func() error {
		if s.Version > l.Type.StateVersion {
			return fmt.Errorf("its state has version %d and this program knows %d; upgrade it", s.Version, l.Type.StateVersion)
		}
		if checker, ok := l.Value.(StateChecker); ok && s.Data != nil {
			return checker.CheckState(s)
		}
		return nil
	})
}

// call runs a layer's code. It names the layer in an error, and makes one of a panic.
func (l *Layer) call(f func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = text.Panic(r)
		}
		if err != nil {
			err = fmt.Errorf("layer %q: %w", l.Name, err)
		}
	}()
	return f()
}
