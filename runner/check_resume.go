package runner

import (
	"context"
	"fmt"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/snapshot"
)

// CheckResume returns the error with which a plan would refuse to go on with a
// session, whatever answers it got. Events are those of the session's open run, if it
// has one. It has no side effect.
//
// It starts no layer, so it cannot always tell where a waiting call would go. It
// returns a doubt for each such call whose layers were edited.
func CheckResume(plan *compositor.Plan, saved *snapshot.Snapshot, tenant string, events []Event) (doubts []string, err error) {
	req := Request{Mode: ModeResume, Snapshot: saved}
	req.Tenant = tenant
	req.Recover = events
	r, err := newRun(context.Background(), func(error) {}, plan, req)
	if err != nil {
		return nil, err
	}
	r.root.spec.ModelChoice = "" // the resume would name that model again
	r.root.setup.inputs = r.root.inputs
	if r.recovered == nil {
		r.root.setup.inputs, err = r.bindInputs()
	}
	if err == nil {
		r.root.setup.inputs = r.withCaller(plan, r.root.setup.inputs)
		_, err = r.compareSpec()
	}
	if err == nil {
		doubts = append(r.root.forecastBackground(&r.drift), r.root.forecastTargets(&r.drift)...)
		err = r.refuseDrift(&r.drift)
	}
	if err == nil && (r.recovered != nil || r.unfinished()) {
		_, err = r.checkDriver()
	}
	if err != nil {
		return nil, r.redactError(err)
	}
	return doubts, nil
}

// forecastBackground compares the tools of the calls in the background with today's. A resume
// does that only for a call that it answers. A wait for a time or a signal ends all the
// same, so for that it returns a doubt.
func (c *conversation) forecastBackground(d *drift) (doubts []string) {
	for _, open := range c.background {
		if isDiscovered(open.waits.ToolDigest) {
			continue
		}
		tool := declaredTool(c.plan, open.Name)
		if open.waits.Kind.TakesAnswer() {
			d.compareTool(open, tool)
		} else if tool == nil {
			doubts = append(doubts, fmt.Sprintf("the tool %q was removed, so the call %s ends with an error once its wait is over", open.waits.Name, open.ID))
		}
	}
	return doubts
}

// An inspectable layer can tell its tools' targets outside a run, as long as the layers
// that it depends on need no entering.
type inspectable interface {
	// Inspect returns an instance that is good only for that.
	Inspect(secrets []string) any
}

// forecastTargets compares the targets of the waiting calls with today's, as far as they
// are known with no layer entered. It returns the doubts that remain.
func (c *conversation) forecastTargets(d *drift) (doubts []string) {
	for _, open := range c.ownCalls() {
		if open.closed || open.waits == nil || open.waits.TargetDigest == "" {
			continue
		}
		tool, known := c.inspectTool(open.Name)
		if known {
			d.compareTarget(open, c.effectOf(tool, open.ID, open.waits.Args))
		} else if len(d.edited) > 0 && (tool.Tool == nil || d.edited[tool.layer.Layer] || d.mayHaveMoved(tool)) {
			doubts = append(doubts, fmt.Sprintf("the call %s is for %s, and only a run can tell whether that has changed", open.ID, open.waits.Target))
		}
	}
	return doubts
}

// inspectTool returns a declared tool, and reports whether its Target may be called.
func (c *conversation) inspectTool(name string) (boundTool, bool) {
	for layer, tool := range DeclaredTools(c.plan) {
		if wireName(tool.Name) != name {
			continue
		}
		bound := boundTool{Tool: tool, layer: &compositor.Instance{Layer: layer}}
		source, ok := layer.Value.(inspectable)
		for _, dep := range layer.Deps {
			ok = ok && !compositor.Provides[compositor.Enterer](dep)
		}
		if ok {
			bound.layer.Value = source.Inspect(c.run.secrets.Fixed)
		}
		return bound, ok
	}
	return boundTool{}, false
}
