package compositor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
)

const exitTimeout = 30 * time.Second

// A StateChecker is a layer's value that vets a saved state before any layer is
// entered. A snapshot is data from outside, so a state may hold anything.
type StateChecker interface {
	// CheckState returns an error that wraps [ErrDrift] if the state is sound
	// but what it refers to is gone.
	CheckState(State) error
}

// An Enterer is a layer's value that makes an instance for each run. The value
// of any other layer is its own instance.
type Enterer interface {
	// Enter cleans up after itself if it fails.
	Enter(context.Context, *Entry) (instance any, err error)
}

// A Saver is an instance with state that outlasts its run.
type Saver interface {
	// State returns a value for encoding/json, or nil if there is nothing to
	// keep. It is called often, and while the layer's tools run.
	State() any
}

// An Exiter is an instance that holds something for the length of its run.
type Exiter interface {
	// Exit is called however the run ends, on a context of its own.
	Exit(context.Context) error
}

// A Deleter is an instance that keeps something outside its saved state.
type Deleter interface {
	// Delete is called after Exit, once the run's end is safely stored, if the
	// layer's state is to be destroyed.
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

// A Scope is what all the layers of one run are entered with.
type Scope struct {
	// What a layer keeps outside its state it files under both of these: a name
	// is unique only in its store.
	Session, SessionUID string

	Inputs map[string]any
	// Protected lists the files that no tool may change.
	Protected []string
	// Secrets must appear in nothing that a layer writes.
	Secrets []string
	// For a composition that runs inside another: the calls that led to it, and
	// the layer that started it.
	Path   []string
	Parent *Instance
}

// An Entry is what one layer is entered with.
type Entry struct {
	*Scope
	State State
	// Entered holds the layers entered before this one, so that those of one
	// type can share something for the length of a run.
	Entered *Composition

	instance *Instance
}

// Dep returns the instance of the layer bound to a slot, or nil.
func (e *Entry) Dep(slot string) any { return e.instance.Dep(slot) }

// An Instance is one layer in one run.
type Instance struct {
	Layer *Layer
	// Value is what Enter returned, or else the layer's own value.
	Value any

	composition *Composition
}

// Dep returns the instance of the layer bound to a slot, or nil.
func (i *Instance) Dep(slot string) any {
	if dep := i.composition.Instance(i.Layer.Deps[slot]); dep != nil {
		return dep.Value
	}
	return nil
}

// As returns an instance's value if that is a T, or else its layer's.
func As[T any](i *Instance) (T, bool) {
	if value, ok := i.Value.(T); ok {
		return value, true
	}
	value, ok := i.Layer.Value.(T)
	return value, ok
}

// A Composition is the entered layers of one run.
type Composition struct {
	plan    *Plan
	entered []*Instance
}

// Enter starts the layers for one run, dependencies first, each with what state
// returns for it. Beside an error the composition holds those that did start,
// so it must be exited in any case.
func (p *Plan) Enter(ctx context.Context, scope *Scope, state func(*Layer) State) (*Composition, error) {
	c := &Composition{plan: p, entered: make([]*Instance, 0, len(p.order))}
	for _, l := range p.order {
		instance := &Instance{Layer: l, Value: l.Value, composition: c}
		if enterer, ok := l.Value.(Enterer); ok {
			err := l.call(func() (err error) {
				instance.Value, err = enterer.Enter(ctx, &Entry{Scope: scope, State: state(l), Entered: c, instance: instance})
				return err
			})
			if err != nil {
				return c, err
			}
		}
		c.entered = append(c.entered, instance)
	}
	return c, nil
}

// Instance returns a layer's instance, or nil if it was not entered.
func (c *Composition) Instance(l *Layer) *Instance {
	for _, instance := range c.entered {
		if instance.Layer == l {
			return instance
		}
	}
	return nil
}

// All yields the instances that are a T, by [As], as the spec orders them.
func All[T any](c *Composition) iter.Seq2[*Instance, T] {
	return func(yield func(*Instance, T) bool) {
		for _, l := range c.plan.Layers {
			if instance := c.Instance(l); instance != nil {
				if value, ok := As[T](instance); ok && !yield(instance, value) {
					return
				}
			}
		}
	}
}

// Exit ends every entered layer, in reverse order, even if ctx is done.
func (c *Composition) Exit(ctx context.Context) error {
	return unwind(ctx, c, func(string) bool { return true }, Exiter.Exit)
}

// Delete destroys what the chosen layers keep outside their saved state.
func (c *Composition) Delete(ctx context.Context, chosen func(layer string) bool) error {
	return unwind(ctx, c, chosen, Deleter.Delete)
}

func unwind[T any](ctx context.Context, c *Composition, chosen func(string) bool, end func(T, context.Context) error) error {
	var errs []error
	for _, instance := range slices.Backward(c.entered) {
		if value, ok := As[T](instance); ok && chosen(instance.Layer.Name) {
			own, cancel := context.WithTimeout(context.WithoutCancel(ctx), exitTimeout)
			errs = append(errs, instance.Layer.call(func() error { return end(value, own) }))
			cancel()
		}
	}
	return errors.Join(errs...)
}
