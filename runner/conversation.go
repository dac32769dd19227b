package runner

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"sync/atomic"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
)

// A conversation is one agent at work: the run's own, or a sub-agent. It is its
// state together with what its entered layers provide.
type conversation struct {
	*state
	run    *run
	plan   *compositor.Plan
	parent *conversation
	path   []string

	layers  *compositor.Composition
	model   llm.Model
	tools   toolbox
	guards  []Guard
	shaper  Shaper
	keeper  Keeper
	request llm.Request // kept from turn to turn
	cache   llm.Cache
	exited  atomic.Bool
}

// work enters the layers, calls ready, runs the loop and exits the layers.
func (c *conversation) work(ctx context.Context, starter *compositor.Instance, ready func() error) (output json.RawMessage, err error) {
	ctx = context.WithValue(ctx, conversationKey{}, c)
	scope := &compositor.Scope{
		Session: c.run.base.Session, SessionUID: c.run.base.UID, Inputs: c.inputs, Path: c.path, Parent: starter,
		Protected: slices.Concat(c.run.root.plan.Files, c.run.req.Protected), Secrets: c.run.secrets,
	}
	c.layers, err = c.plan.Enter(ctx, scope, func(l *compositor.Layer) compositor.State { return stateOf(c.layer(l.Name)) })
	defer func() {
		if r := recover(); r != nil {
			err = text.Panic(r)
		}
		c.exit(ctx)
	}()
	if err == nil {
		err = c.gather()
	}
	if err == nil {
		err = ready()
	}
	if err != nil {
		return nil, err
	}
	c.saveLayers()
	limited, cancel := c.withTimeout(ctx)
	defer cancel()
	began := time.Now()
	output, err = c.loop(limited)
	if c.plan.Spec.Limits.Timeout > 0 {
		c.elapsed += time.Since(began)
	}
	if err != nil && limited.Err() != nil {
		err = context.Cause(limited)
	}
	return output, err
}

// checkEntered refuses to go on with guards that do not fit the tools, or with
// calls whose tools or targets have changed.
func (c *conversation) checkEntered(d *drift) error {
	if err := c.checkReach(); err != nil {
		return err
	}
	if err := c.compareEnteredCalls(d); err != nil {
		return err
	}
	return c.run.refuseDrift(d)
}

// gather collects what the entered layers add to the run.
func (c *conversation) gather() (err error) {
	c.model = c.run.req.Model
	if main := c.layers.Instance(c.plan.Layer(MainModel)); c.model == nil && main != nil {
		c.model, _ = compositor.As[llm.Model](main)
	}
	if c.model == nil {
		return Errorf(CodeInvalidSpec, "the plan has no model named %q", MainModel)
	}
	if c.guards = entered[Guard](c.layers); c.parent != nil {
		c.guards = append(c.guards, c.parent.guards...)
	} else if c.run.req.Guard != nil {
		c.guards = append(c.guards, c.run.req.Guard)
	}
	for _, shaper := range entered[Shaper](c.layers) {
		c.shaper = shaper
	}
	for _, keeper := range entered[Keeper](c.layers) {
		c.keeper = keeper
	}
	c.tools, err = newToolbox(c.layers, c.shaper)
	c.request = llm.Request{Tools: c.tools.offered, Output: outputOf(c.shaper), Cache: &c.cache}
	c.instruct()
	return err
}

// outputOf tells a model how it may give the output. The shaper may be nil.
func outputOf(shaper Shaper) llm.Output {
	if shaper == nil {
		return llm.Output{}
	}
	tool, _ := shaper.Shape()
	output := llm.Output{Tool: tool.Name}
	if chooser, ok := shaper.(interface{ OutputMode() llm.OutputMode }); ok {
		output.Mode = chooser.OutputMode()
	}
	return output
}

func (c *conversation) instruct() {
	c.request.System, _ = prompts(entered[Instructor](c.layers), c.inputs)
}

// exit ends the layers. A failure to do so cannot undo the run, so it is a warning.
func (c *conversation) exit(ctx context.Context) {
	if len(entered[compositor.Exiter](c.layers)) > 0 {
		_ = c.run.commit() // exiting may take a while; a failure shows at the next commit
	}
	if err := c.layers.Exit(ctx); err != nil {
		c.warn(err.Error())
	}
	c.saveLayers()
	c.exited.Store(true)
}

// saveLayers records each state that has changed. It comes before the event
// that caused the change, so that no commit holds that event alone.
func (c *conversation) saveLayers() {
	changed := false
	for instance, saver := range compositor.All[compositor.Saver](c.layers) {
		layer := instance.Layer
		data, err := encodeState(saver)
		if err != nil {
			c.run.stop(Errorf(CodeLayerError, "layer %q: its state cannot be saved: %w", layer.Name, err))
			return
		}
		data = c.run.secrets.RedactJSON(data)
		if saved := c.layer(layer.Name); !bytes.Equal(saved.State, data) && (saved.HoldsState() || string(data) != "null") {
			c.record(&LayerChanged{Layer: layer.Name, Type: layer.Type.Name, Version: layer.Type.StateVersion, State: data})
			changed = true
		}
	}
	if changed {
		c.instruct()
	}
}

// encodeState makes an error of a panic, since it also runs while a run unwinds.
func encodeState(saver compositor.Saver) (data json.RawMessage, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = text.Panic(r)
		}
	}()
	return schema.Encode(saver.State())
}

func (c *conversation) record(data ...EventData) { c.run.record(c.path, data...) }

func (c *conversation) warn(message string) { c.record(&Warning{Message: c.run.clean(message)}) }

// adapt records a warning whose adaptation the session does not have yet.
func (c *conversation) adapt(w *Warning) {
	r := c.run
	r.mu.Lock()
	defer r.mu.Unlock()
	masked := &Warning{Message: r.clean(w.Message), Adaptation: r.clean(w.Adaptation)}
	if !slices.Contains(r.root.adaptations, masked.Adaptation) {
		r.add(c.path, masked)
	}
}

// sessionAdaptations returns what the models of all conversations have learned.
func (r *run) sessionAdaptations() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clip(r.root.adaptations)
}

// halted returns why nothing new may start, or nil.
func (c *conversation) halted(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-c.run.req.Pause:
		return ErrPaused
	default:
		return nil
	}
}

// entered lists the instances of a composition that are a T.
func entered[T any](layers *compositor.Composition) []T {
	var values []T
	for _, value := range compositor.All[T](layers) {
		values = append(values, value)
	}
	return values
}
