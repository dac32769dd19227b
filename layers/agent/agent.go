// Package agent is the layer type "agent": another spec as a tool.
//
// Each call starts a conversation of its own, whose output is the call's result.
// It is part of its caller's run: it spends the same budgets, obeys the same
// guards, and a call that waits inside it suspends the whole run.
package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers/workspace"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// Config is an agent layer's config.
type Config struct {
	Spec        string `json:"spec" required:"true" doc:"The sub-agent's spec. Its inputs take the values of this spec's inputs of the same names."`
	Description string `json:"description,omitempty" prose:"true" doc:"What the sub-agent is for, for the model. Default: its spec's description."`
}

// Type returns the layer type.
func Type() compositor.Type {
	lent := workspace.Slot()
	lent.Doc = "The workspace whose folder the sub-agent's own workspace layer works in."
	return compositor.Define(compositor.Type{
		Name: "agent", Doc: "Another spec as a tool, which has this layer's name.", Check: check, Slots: []compositor.Slot{lent},
	}, build)
}

const parameters = `{"type":"object","required":["task"],"properties":{"task":{"type":"string",` +
	`"description":"What to do, with all that it takes to do it. The agent sees nothing else of this conversation."}}}`

type layer struct {
	spec  string
	tools []*runner.Tool // one, or none if the spec cannot be read

	// For the tool's target.
	portableSpec string
	summary      string
	inputs       []string // the names of the sub-agent's
}

func build(b *compositor.Build, config *Config) (*layer, error) {
	l := &layer{spec: config.Spec}
	if child := b.Plan(&config.Spec); child != nil {
		l.portableSpec = b.Portable(config.Spec)
		l.summary = summarize(child)
		l.inputs = child.Inputs.Names()
		l.tools = []*runner.Tool{{
			Name:        b.Name,
			Description: cmp.Or(config.Description, child.Spec.Description, "Hand a task to the agent "+b.Name+"."),
			Parameters:  json.RawMessage(parameters),
			Prepare:     refuseBlank,
			Agent:       child,
			Target:      l.target,
			At:          b.At(&config.Spec),
		}}
	}
	return l, nil
}

func refuseBlank(args json.RawMessage) (json.RawMessage, error) {
	if strings.TrimSpace(gjson.GetBytes(args, "task").Str) == "" {
		return nil, errors.New("the task is blank")
	}
	return args, nil
}

func (l *layer) Tools() []*runner.Tool { return l.tools }

func (l *layer) Explain() compositor.Explanation {
	return compositor.Explanation{Notes: []string{"runs " + l.spec}}
}

// check reports what a sub-agent needs of its caller and does not get.
func check(plan *compositor.Plan, c *spec.Checker) {
	for _, tool := range runner.DeclaredTools(plan) {
		if tool.Agent == nil {
			continue
		}
		for _, name := range tool.Agent.Inputs.Names() {
			if tool.Agent.Inputs.Required(name) && !slices.Contains(plan.Inputs.Names(), name) {
				c.Errorf(tool.At, "the sub-agent requires the input %q; declare it under inputs here too, or give it a default there", name)
			}
		}
		if waiter := firstToWait(tool.Agent); waiter != nil && !runner.HasHistory(plan) {
			c.Errorf(tool.At, "the sub-agent's calls of %q wait for an answer, which needs a layer of type history here too", waiter.Name)
		}
	}
}

// firstToWait returns a tool of the plan, at any depth, whose calls wait by design.
func firstToWait(plan *compositor.Plan) *runner.Tool {
	for _, tool := range runner.DeclaredTools(plan) {
		if tool.Agent != nil {
			tool = firstToWait(tool.Agent)
		}
		if tool != nil && (tool.Confirm || tool.Run == nil) {
			return tool
		}
	}
	return nil
}
