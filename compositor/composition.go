package compositor

import (
	"context"
	"errors"
	"iter"
	"reflect"
	"slices"
	"time"
)

// exitTimeout bounds each layer's Exit, and each layer's Delete.
const exitTimeout = 30 * time.Second

// A Scope is what all the layers of one run are entered with.
type Scope struct {
	// What a layer keeps outside its state it files under both of these: a name
	// is unique only in its store.
	Session, SessionUID string
	// Tenant is whose session it is, if anyone's. What a layer shares between sessions,
	// such as a connection or a keyed folder, it must not share between tenants.
	Tenant string

	Inputs map[string]any
	// Protected lists the files that no tool may change.
	Protected []string
	// Secrets must appear in nothing that a layer writes. It lacks those that are
	// fetched during the run; [Scope.AllSecrets] has both.
	Secrets []string
	// Fetched also has the secrets that are fetched during the run. It is nil outside one.
	Fetched FetchedSecrets
	// For a composition that runs inside another: the calls that led to it, and
	// the layer that started it.
	Path   []string
	Parent *Instance
}

// An Entry is what one layer is entered with.
type Entry struct {
	*Scope
	State State
	// Entered holds the layers entered before this one, and later all of the run's.
	// To share a value with some of them, use [Shared].
	Entered *Composition

	instance *Instance
}

// Dep returns the instance of the layer bound to a slot, or nil.
func (e *Entry) Dep(slot string) any { return e.instance.Dep(slot) }

// Shared returns the run's one value of the type T, through which several layers
// can work together. The first layer to ask gets what create returns, with first
// set. That layer is exited after the others that ask, so it is the one to release
// what the value holds. A sub-agent has values of its own.
//
// Call it only in [Enterer.Enter]. Make T a type that your package does not
// export, as with the key of a context's value.
func Shared[T any](e *Entry, create func() T) (value T, first bool) {
	c := e.Entered
	key := reflect.TypeFor[T]()
	if existing, ok := c.shared[key]; ok {
		value, _ = existing.(T) // fails only for a nil interface, which value then is
		return value, false
	}
	value = create()
	if c.shared == nil {
		c.shared = map[reflect.Type]any{}
	}
	c.shared[key] = value
	return value, true
}

// An Instance is one layer in one run.
type Instance struct {
	Layer *Layer
	// Value is what Enter returned, or else the layer's own value.
	Value any

	composition *Composition
}

// Dep returns the instance of the layer bound to a slot, or nil.
func (i *Instance) Dep(slot string) any {
	if i.composition == nil { // it is of no run
		return nil
	}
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
	entered []*Instance          // dependencies first
	shared  map[reflect.Type]any // see Shared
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
			instance := c.Instance(l)
			if instance == nil {
				continue
			}
			value, ok := As[T](instance)
			if !ok {
				continue
			}
			if !yield(instance, value) {
				return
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

// unwind calls end on each chosen instance that is a T, in the reverse order of entering.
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
