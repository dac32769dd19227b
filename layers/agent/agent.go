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
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/inspect"
	"github.com/compose/compose/internal/optional"
	"github.com/compose/compose/layers/workspace"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// Config is an agent layer's config.
type Config struct {
	Spec        string `json:"spec" required:"true" doc:"The sub-agent's spec. Its inputs take the values of this spec's inputs of the same names."`
	Description string `json:"description,omitempty" prose:"true" doc:"What the sub-agent is for, for the model. Default: its spec's description."`
	// Arguments is a pointer so that a Config can be compared with ==.
	Arguments *[]string `json:"arguments,omitempty" doc:"Inputs of the sub-agent that each call gives as arguments, beside task. Those with no default are required."`
}

// Type returns the layer type.
func Type() compositor.Type {
	lent := workspace.Slot()
	lent.Doc = "The workspace whose folder the sub-agent's own workspace layer works in."
	return compositor.Define(compositor.Type{
		Name: "agent", Doc: "Another spec as a tool, which has this layer's name.", Check: check, Slots: []compositor.Slot{lent},
	}, build)
}

type layer struct {
	spec  string
	tools []*runner.Tool // one, or none if the spec cannot be read

	// For the tool's target.
	portableSpec string
	summary      string
	inputs       []string // those of the sub-agent's that take its caller's values
}

func build(b *compositor.Build, config *Config) (*layer, error) {
	l := &layer{spec: config.Spec}
	child := b.Plan(&config.Spec)
	if child == nil {
		return l, nil
	}
	arguments := checkArguments(b, config, child)
	l.portableSpec = b.PortablePath(config.Spec)
	l.summary = summarize(child)
	l.inputs = slices.DeleteFunc(child.Inputs.Names(), func(name string) bool { return slices.Contains(arguments, name) })
	tool := &runner.Tool{
		Name:        b.Name,
		Description: cmp.Or(config.Description, child.Spec.Description, "Hand a task to the agent "+b.Name+"."),
		Parameters:  parametersOf(child, arguments),
		Returns:     inspect.OutputSchema(child),
		Agent:       child,
		AgentInputs: arguments,
		Target:      l.target,
		At:          b.At(&config.Spec),
	}
	if needsTask(child, arguments) {
		tool.Prepare = refuseBlank
	}
	l.tools = []*runner.Tool{tool}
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
		if tool.Kind() != runner.KindAgent {
			continue
		}
		for _, name := range tool.Agent.Inputs.Names() {
			given := slices.Contains(tool.AgentInputs, name) || slices.Contains(plan.Inputs.Names(), name)
			if tool.Agent.Inputs.Required(name) && !given {
				c.Errorf(tool.At, "the sub-agent requires the input %q; list it under arguments, declare it under inputs here too, or give it a default there", name)
			}
		}
		if runner.HasHistory(plan) {
			continue
		}
		if waiting := whatWaits(tool.Agent, false); waiting != "" {
			c.Errorf(tool.At, "the sub-agent's %s wait for an answer, which needs a layer of type history here too", waiting)
		}
	}
}

// whatWaits names some calls of a plan, at any depth, that wait by design. It returns
// "" if none do. Those that a policy confirms count only in a flow or below one.
func whatWaits(plan *compositor.Plan, belowFlow bool) string {
	inFlow := belowFlow || runner.HasFlow(plan)
	for _, tool := range runner.DeclaredTools(plan) {
		if tool.Kind() == runner.KindAgent {
			if waiting := whatWaits(tool.Agent, inFlow); waiting != "" {
				return waiting
			}
		} else if tool.Confirm || tool.MayWait || tool.Kind() == runner.KindDeferred {
			return fmt.Sprintf("calls of %q", tool.Name)
		}
	}
	for _, l := range plan.Layers {
		policy, ok := l.Value.(optional.PolicyLayer)
		if ok && inFlow && policy.MayConfirm() {
			return fmt.Sprintf("calls that the layer %q confirms", l.Name)
		}
	}
	return ""
}
