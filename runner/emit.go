package runner

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/text"
)

type conversationKey struct{}

// Emit adds a [*Warning], a [*ModelRetried] or a [*Retrieved] to the run that
// ctx comes from. Every other event is the runner's own, and becomes a warning
// that says so. Outside a run, Emit does nothing.
func Emit(ctx context.Context, data EventData) {
	c, ok := ctx.Value(conversationKey{}).(*conversation)
	if !ok || c.exited.Load() {
		return
	}
	switch data := data.(type) {
	case *Warning:
		c.warnOnce(&Warning{Message: unquoted(ctx, data.Message), Adaptation: data.Adaptation})
	case *ModelRetried:
		told := *data
		told.Message = c.run.secrets.Redact(unquoted(ctx, data.Message))
		told.Feedback = "" // only the runner speaks to the model
		c.record(&told)
	case *Retrieved:
		found := *data
		found.Grounding = "" // only a Grounder's reaches the model
		c.record(c.screenRetrieved(ctx, &found))
	default:
		c.warn(fmt.Sprintf("a layer emitted a %T, which only the runner may; it was dropped", data))
	}
	_ = c.run.commit() // a failure cancels ctx, which the caller will notice
}

// Warnf emits a [Warning].
func Warnf(ctx context.Context, format string, args ...any) {
	Emit(ctx, &Warning{Message: fmt.Sprintf(format, args...)})
}

// warnOnce records a warning, unless the session has its adaptation already.
func (c *conversation) warnOnce(w *Warning) {
	r := c.run
	masked := &Warning{Message: r.clean(w.Message), Adaptation: r.clean(w.Adaptation)}
	r.mu.Lock()
	defer r.mu.Unlock()
	if masked.Adaptation == "" || !slices.Contains(r.root.adaptations, masked.Adaptation) {
		r.add(c.path, masked)
	}
}

// warnOfPanic leaves the stack for the operator. It is called while a panic is being
// recovered. The panic's value is left to the error that is made of it.
func (c *conversation) warnOfPanic(who string) {
	c.record(&Warning{Message: who + " panicked", Stack: c.run.clean(string(debug.Stack()))})
}

// recoverWithStack is [recoverAs] with a warning that has the stack.
func (c *conversation) recoverWithStack(err *error) {
	if r := recover(); r != nil {
		c.warnOfPanic("a guard or a layer")
		*err = text.Panic(r)
	}
}

// sessionAdaptations returns what the models of all conversations have learned.
func (r *run) sessionAdaptations() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clip(r.root.adaptations)
}

// InstanceOf returns the instance that a layer's value has in the run that ctx comes from.
// It serves a layer that is called through its value, as an embedding model is. The
// instance is nil if the layer has not been entered, or if there is no run.
func InstanceOf(ctx context.Context, value compositor.Enterer) (instance any, inRun bool) {
	c, inRun := ctx.Value(conversationKey{}).(*conversation)
	for ; c != nil; c = c.parent {
		for _, l := range c.plan.Layers {
			if l.Value != any(value) || c.layers == nil {
				continue
			}
			if entered := c.layers.Instance(l); entered != nil {
				return entered.Value, true
			}
		}
	}
	return nil, inRun
}
