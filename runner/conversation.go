package runner

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/internal/optional"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/snapshot"
	"github.com/compose/compose/spec"
)

// A conversation is one agent at work: the run's own, or a sub-agent. It is its
// state together with what its entered layers provide. One goroutine drives it.
type conversation struct {
	*state
	run    *run
	plan   *compositor.Plan
	parent *conversation // nil for the run's own
	path   []string      // the calls that lead to it
	limits *spec.Limits
	// setup is what the layers are entered with. The run's own conversation is
	// entered before its first event puts the same into the state.
	setup setup

	// For a flow: the layer that chooses the calls, and its way through them.
	driver drive.Driver
	walk   drive.Walk
	// walkIsIdle says that the walk went as far as it could, so that another run can take it up.
	walkIsIdle bool
	// inSteps is the step that a sub-agent works for, as in [DeferredCall.Step].
	inSteps string

	// For taking arrivals; see mail.go.
	busy    map[string]bool // the calls whose sub-agents are queued or running
	changed <-chan struct{} // the mailbox's, from before the last look
	seen    pairing

	grounded *llm.Message // the last that passages were sought for

	layers     *compositor.Composition
	model      llm.Model // nil for a flow, whose steps name theirs
	tools      toolbox
	lastTarget digestedTarget // the next call often has the same
	guards     []Guard
	middleware []Middleware
	screens    screens
	shaper     Shaper
	keeper     Keeper
	request    llm.Request // kept from turn to turn
	cache      llm.Cache
	exited     atomic.Bool

	// For tools that change during the run; see refresh.go.
	refreshers   []Refresher
	removedTools map[string]*Tool // a guard may still name them
}

type setup struct {
	inputs    map[string]any
	records   []snapshot.Layer
	onlyTools []string // nil for all
}

// work enters the layers, calls ready, runs the loop and exits the layers. It
// calls ready also if they could not be entered, with that error. The starter is
// the layer whose call began a sub-agent.
func (c *conversation) work(ctx context.Context, starter *compositor.Instance, ready func(ctx context.Context, entryErr error) error) (output json.RawMessage, err error) {
	ctx = context.WithValue(ctx, conversationKey{}, c)
	defer c.exit(ctx)
	defer c.recoverWithStack(&err)
	if err := ready(ctx, c.enter(ctx, starter)); err != nil {
		return nil, err
	}
	c.saveLayers()

	for {
		output, err = c.timedLoop(ctx)
		if !errors.Is(err, errSuspended) {
			return output, err
		}
		goesOn, failure := c.idle(ctx)
		if !goesOn || failure != nil {
			return nil, cmp.Or(failure, err)
		}
	}
}

// timedLoop runs the loop for what is left of the conversation's timeout.
func (c *conversation) timedLoop(ctx context.Context) (json.RawMessage, error) {
	limited, cancel := c.withTimeout(ctx)
	defer cancel()
	began := time.Now()
	output, err := c.loop(limited)
	c.elapsed += time.Since(began)
	if err != nil && limited.Err() != nil {
		return nil, context.Cause(limited)
	}
	return output, err
}

// recoverAs, when it is deferred, makes an error of a panic in a layer's code.
func recoverAs(err *error) {
	if r := recover(); r != nil {
		*err = text.Panic(r)
	}
}

// enter starts the layers, and collects what they add to the run.
func (c *conversation) enter(ctx context.Context, starter *compositor.Instance) (err error) {
	defer recoverAs(&err)
	r := c.run
	scope := &compositor.Scope{
		Session: r.base.Session, SessionUID: r.base.UID, Tenant: r.req.Tenant, Inputs: c.setup.inputs, Path: c.path, Parent: starter,
		Protected: slices.Concat(r.root.plan.Files, r.req.Protected), Secrets: r.secrets.Fixed, Fetched: &r.secrets,
	}
	c.layers, err = c.plan.Enter(ctx, scope, func(l *compositor.Layer) compositor.State {
		return stateOf(findRecord(c.setup.records, l.Name))
	})
	c.gatherMiddleware() // the opening is screened even if a layer has failed
	if err != nil {
		return err
	}
	return c.gather()
}

func (c *conversation) gather() (err error) {
	if c.driver == nil {
		c.model = c.modelNamed(MainModel)
	}
	if c.driver == nil && c.model == nil {
		return Errorf(CodeInvalidSpec, "the plan has no model named %q", MainModel)
	}
	c.guards = entered[Guard](c.layers)
	if c.parent != nil {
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
	c.refreshers = entered[Refresher](c.layers)
	c.tools, err = newToolbox(c.layers, c.shaper, c.setup.onlyTools)
	c.request = llm.Request{Tools: c.tools.offered, Output: outputOf(c.shaper), Cache: &c.cache}
	c.updateSystemPrompt()
	return err
}

// modelNamed returns the model of a layer, or what stands in for it, or nil.
func (c *conversation) modelNamed(name string) llm.Model {
	if name == MainModel && c.run.req.Model != nil {
		return c.run.req.Model
	}
	instance := c.layers.Instance(c.plan.Layer(name))
	if instance == nil {
		return nil
	}
	model, _ := compositor.As[llm.Model](instance)
	return model
}

// isStructured reports whether the conversation's output is a JSON value, and not text.
func (c *conversation) isStructured(output json.RawMessage) bool {
	return c.shaper != nil || len(output) > 0 && output[0] != '"'
}

// checkEntered refuses to go on with guards that do not fit the tools, or with
// calls whose tools or targets have changed.
func (c *conversation) checkEntered(d *drift) error {
	if c.parent == nil {
		if err := c.tools.checkNames(c.run.req.Tools); err != nil {
			return err
		}
	}
	if err := c.checkReach(); err != nil {
		return err
	}
	if err := c.compareEnteredCalls(d); err != nil {
		return err
	}
	return c.run.refuseDrift(d)
}

// outputOf tells a model how it may give the output. The shaper may be nil.
func outputOf(shaper Shaper) llm.Output {
	if shaper == nil {
		return llm.Output{}
	}
	tool, _ := shaper.Shape()
	output := llm.Output{Tool: tool.Name}
	if chooser, ok := shaper.(optional.OutputModeChooser); ok {
		output.Mode = chooser.OutputMode()
	}
	return output
}

func (c *conversation) updateSystemPrompt() {
	c.request.System, _ = prompts(entered[Instructor](c.layers), c.setup.inputs)
}

// exit ends the layers. A failure to do so cannot undo the run, so it is a warning.
func (c *conversation) exit(ctx context.Context) {
	defer c.exited.Store(true)
	if c.limits.Timeout == 0 {
		c.elapsed = 0 // there is nothing to count it against
	}
	if len(entered[compositor.Exiter](c.layers)) > 0 {
		_ = c.run.commit() // exiting may take a while; a failure shows at the next commit
	}
	if err := c.layers.Exit(ctx); err != nil {
		c.warn(err.Error())
	}
	if c.run.opened { // a request that was refused saves nothing
		c.saveLayers()
	}
}

// saveLayers records each layer's state that has changed. Call it before recording the
// event that caused the change. A commit that has that event then has the state too.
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
		saved := findRecord(c.records, layer.Name)
		stillEmpty := !saved.HoldsState() && string(data) == "null"
		if stillEmpty || bytes.Equal(saved.State, data) {
			continue
		}
		c.record(&LayerChanged{Layer: layer.Name, Type: layer.Type.Name, Version: layer.Type.StateVersion, State: data})
		changed = true
	}
	if changed {
		c.updateSystemPrompt()
	}
}

// encodeState makes an error of a panic, since it also runs while a run unwinds.
func encodeState(saver compositor.Saver) (data json.RawMessage, err error) {
	defer recoverAs(&err)
	return schema.Encode(saver.State())
}

func (c *conversation) record(data ...EventData) { c.run.record(c.path, data...) }

func (c *conversation) warn(message string) { c.record(&Warning{Message: c.run.clean(message)}) }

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
