package rig

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/runner"
)

// Step calls a tool of a plan as a flow's step would, but with no run around it. It
// returns the result's text, then " +" and the media type of each attachment. An error
// starts with "unknown: " if its outcome is unknown, and otherwise with "error: ".
func Step(t testing.TB, plan *compositor.Plan, tool, args string) string {
	t.Helper()
	scope := &compositor.Scope{Session: "s", SessionUID: "u", Secrets: plan.Secrets}
	entered, err := plan.Enter(t.Context(), scope, func(*compositor.Layer) compositor.State { return compositor.State{} })
	Must(t, err)
	defer func() { Must(t, entered.Exit(t.Context())) }()

	for _, layer := range plan.Layers {
		instance := entered.Instance(layer)
		found := toolOf(instance, tool)
		if found == nil {
			continue
		}
		call := &runner.Call{ID: "c1", Name: tool, Args: json.RawMessage(args), Step: "step", Layer: instance}
		return describeResult(found.Run(t.Context(), call))
	}
	t.Fatalf("the plan has no tool %q", tool)
	return ""
}

func toolOf(instance *compositor.Instance, name string) *runner.Tool {
	for _, value := range []any{instance.Value, instance.Layer.Value} {
		set, ok := value.(runner.Toolset)
		if !ok {
			continue
		}
		for _, tool := range set.Tools() {
			if tool.Name == name {
				return tool
			}
		}
	}
	return nil
}

func describeResult(result runner.ToolResult, err error) string {
	if errors.Is(err, runner.ErrOutcomeUnknown) {
		return "unknown: " + err.Error()
	}
	if err != nil {
		return "error: " + err.Error()
	}
	described := result.Content
	for _, attachment := range result.Attachments {
		described += " +" + attachment.MediaType
	}
	return described
}
